"""The attacks of CLEAR's appendix E.5, through Foolbox and AutoAttack, and everyday corruptions.

An in-distribution image is pushed out of its true class. A foreign image has none: gradient
attacks push it further into the class that it is taken for, which is what gets it accepted.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call

from uncertainty_core.analysis.attack import (
    enlarged,
    evasion_objective,
    misclassification_objective,
    projected_gradient_ascent,
)
from uncertainty_core.analysis.sweep import CHANGES, ChangeContext, ChangeName
from uncertainty_core.attribution.protocol import differentiable
from uncertainty_core.bundles.model import Model
from uncertainty_core.errors import InputError
from uncertainty_core.evaluation.plan import AttackName, Plan
from uncertainty_core.inputs.image import Image
from uncertainty_core.progress import Progress

EVASION_STEPS = 50
SALT_AND_PEPPER_STEPS = 100
AMOUNTS: dict[ChangeName, tuple[float, ...]] = {  # in the units of the sweeps
    "noise": (0.02, 0.05, 0.1, 0.18, 0.3),
    "blur": (1, 2, 3, 4.5, 6),
    "brightness": (0.1, 0.2, 0.3, 0.4, 0.5),
    "contrast": (0.75, 0.5, 0.35, 0.2, 0.1),
    "jpeg": (50, 30, 15, 10, 5),
}


class _AttackedNetwork(nn.Module):
    """Pictures in [0, 1] → logits or log α, whose softmax is the model's probability."""

    def __init__(self, model: Model, progress: Progress) -> None:
        super().__init__()
        self.model, self.progress, self.training = model, progress, False
        # Detached, or Foolbox would compute the weights' gradients and leave them there.
        self.weights = {name: each.detach() for name, each in model.module.named_parameters()}

    def forward(self, pictures: Tensor) -> Tensor:
        self.progress("Attacking", 0)
        inputs = self.model.network_input(enlarged(self.model, pictures))
        scores = functional_call(self.model.module, self.weights, inputs)
        return self.model.spec.readout.logits(scores).to(pictures.device)


@dataclass(frozen=True)
class _AttackJob:
    network: _AttackedNetwork
    pictures: Tensor
    labels: Tensor
    foreign: bool
    epsilon: float


def _foolbox(name: str, targeted: bool = True, **options: Any) -> Callable[[_AttackJob], Tensor]:
    def attack(job: _AttackJob) -> Tensor:
        # Foolbox imports GitPython for its model zoo, and that fails without the git program.
        os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")
        import foolbox

        aims = foolbox.TargetedMisclassification, foolbox.Misclassification
        aim = aims[not (job.foreign and targeted)](job.labels)
        model = foolbox.PyTorchModel(job.network, (0, 1), device=job.pictures.device)
        found = getattr(foolbox.attacks, name)(**options)
        return found(model, job.pictures, aim, epsilons=job.epsilon)[1]

    return attack


def _autoattack(job: _AttackJob) -> Tensor:
    from pyautoattack import AutoAttack

    classes = len(job.network.model.classes)
    # Its targeted attacks need ten classes. Without them, it is no longer the standard version.
    untargeted: dict[str, Any] = {"version": "custom", "attacks": ["apgd-ce", "fab", "square"]}
    options = {} if classes >= 10 else untargeted
    attack = AutoAttack(job.network, norm="L2", eps=job.epsilon, seed=0, **options)
    return attack.run_standard_evaluation(job.pictures, job.labels)[0]


def _evasion(job: _AttackJob) -> Tensor:
    model = job.network.model
    if job.foreign:
        gain = evasion_objective(model)
    else:
        gain = misclassification_objective(model, job.labels, evade=True)
    return projected_gradient_ascent(
        model, gain, job.pictures, job.epsilon, EVASION_STEPS, job.network.progress
    )


@dataclass(frozen=True)
class Attack:
    title: str
    usual_epsilon: float
    library: str
    apply: Callable[[_AttackJob], Tensor]


ATTACKS: dict[AttackName, Attack] = {
    "l2-pgd": Attack("L2 PGD", 1, "foolbox", _foolbox("L2PGD")),
    "linf-pgd": Attack("L∞ PGD", 0.1, "foolbox", _foolbox("LinfPGD")),
    # Foolbox's FGSM is this, but refuses a target.
    "fgsm": Attack(
        "FGSM", 0.1, "foolbox", _foolbox("LinfPGD", steps=1, rel_stepsize=1, random_start=False)
    ),
    "salt-pepper": Attack(
        "Salt and pepper",
        1,
        "foolbox",
        _foolbox("SaltAndPepperNoiseAttack", False, steps=SALT_AND_PEPPER_STEPS),
    ),
    "autoattack": Attack("AutoAttack L2", 1, "pyautoattack", _autoattack),
    "evasion": Attack("L2 PGD on CLEAR", 1, "torch", _evasion),
}


def is_installed(name: AttackName) -> bool:
    return find_spec(ATTACKS[name].library) is not None


def check_installed(plan: Plan) -> None:
    for name, _ in plan.attacks:
        if not is_installed(name):
            raise InputError(
                f"The attack {name} needs {ATTACKS[name].library}. In the checkout, run: "
                'pip install ".[attacks]"'
            )


def planned_attacks(plan: Plan) -> dict[str, tuple[AttackName, float]]:
    """Each with its ε, by title."""
    sized = ((name, given or ATTACKS[name].usual_epsilon) for name, given in plan.attacks)
    return {f"{ATTACKS[name].title} (ε = {size:g})": (name, size) for name, size in sized}


def attack(
    model: Model,
    pictures: Tensor,
    labels: Tensor | None,
    name: AttackName,
    epsilon: float,
    seed: int,
    progress: Progress,
) -> Tensor:
    """``pictures``, each changed by at most ``epsilon``. Foreign ones have no ``labels``."""
    network = _AttackedNetwork(model, progress)
    with differentiable(model.module), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        known = network(pictures).argmax(1) if labels is None else labels
        job = _AttackJob(network, pictures, known, labels is None, epsilon)
        return ATTACKS[name].apply(job).detach().clamp(0, 1)


def corrupted(image: Image, name: ChangeName, severity: int) -> Image:
    """``severity`` runs from 1 to 5."""
    apply = CHANGES[name].apply
    assert apply
    setting = ChangeContext(None, image.pixels, seed=int(image.digest[:8], 16))
    pixels = apply(image.pixels, AMOUNTS[name][severity - 1], setting)
    return Image(pixels.clip(0, 1).astype(np.float32), crop=image.crop)

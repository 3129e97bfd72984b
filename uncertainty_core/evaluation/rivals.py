"""The methods that an evaluation compares: post-hoc baselines, CLEAR and its ablations.

Every score rises with doubt.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from typing import TypeVar, cast

import numpy as np
import torch
from torch import Tensor

from uncertainty_core.analysis.measure import true_classes
from uncertainty_core.analysis.metrics import Arrays
from uncertainty_core.analysis.score import evidence_of, fitted_batches, observe_batch
from uncertainty_core.analysis.sweep import ChangeContext, rotate
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import Calibration, Observations, Settings
from uncertainty_core.clear.fit import fit_as_printed
from uncertainty_core.errors import InputError
from uncertainty_core.evaluation.baselines import BASELINES, Baseline
from uncertainty_core.evaluation.plan import Ablation, Plan, RivalName
from uncertainty_core.evaluation.sets import Outcomes, RivalOutcome, as_arrays, join_batches
from uncertainty_core.evidence import opinion
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.inputs.image import Image, Pixels
from uncertainty_core.networks.layers import layer_name
from uncertainty_core.preprocessing.fitting import runs_of_one_size, stack
from uncertainty_core.progress import Progress, Run, silent

NOISE = 0.01  # S-EDL's, and C-EDL's too
SAMPLES = 50
VIEWS = 5  # the image itself is the first
SHARPNESS, PENALTY, DELTA = 1.5, 0.5, 1.0
# C-EDL's transformations and constants are those that its authors published with their code.
MAX_DEGREES, MAX_SHIFT = 15, 2
_TINY = 1e-8
PAPER = Settings(preset="paper")
ABLATIONS: dict[Ablation, tuple[str, Sequence[float]]] = {
    "views": ("V", (2, 3, 5, 10)),
    "tau": ("τ", (0.01, 0.05, 0.2, 1)),
    "delta": ("δ", (1, 5, 10, 20, 50)),
    "quantile": ("quantile", (0.1, 0.25, 0.5, 0.75, 0.95)),
}
COLLAPSED_CONFLICT = 0.5  # as printed, under 1% of the evidence is then kept
ENOUGH_PER_FEATURE = 3  # cases of a group, for a covariance that holds for new cases too
TITLES: dict[RivalName, str] = {
    "edl": "EDL",
    "s-edl": "S-EDL",
    "c-edl": "C-EDL",
    "clear-paper": "CLEAR paper",
    "clear-default": "CLEAR default",
    **{cast(RivalName, name): each.title for name, each in BASELINES.items()},
}
OUTPUT = ""  # as a layer, the whole network


@dataclass(frozen=True, eq=False)
class SharedPass:
    """Fitted images, and the one forward pass that all methods share.

    Attributes:
        originals: The images as they were read.
        tick: Call between further passes, to let other jobs by.
    """

    model: Model
    images: Sequence[Image]
    originals: Sequence[Image]
    seen: Observations
    tick: Callable[[], None]

    def generators(self) -> list[torch.Generator]:
        """One per image, seeded by its pixels, so that no score depends on the batch."""
        return [torch.Generator().manual_seed(seed) for seed in self.seen.seeds.tolist()]


@dataclass(frozen=True, eq=False)
class RivalScores:
    """Probabilities or predictions, and ``(N,)`` scores by name. The first is the method's own."""

    answers: Tensor
    scores: Mapping[str, Tensor]
    used_shared_pass: bool = True


Rival = Callable[[SharedPass], RivalScores]
Labelled = tuple[Observations, Tensor]


def uncertainty_scores(model: Model, evidence: Tensor, scale: Tensor | float = 1) -> RivalScores:
    """Those of CLEAR's appendix E.3. The two that measure confidence are negated."""
    shares, kept = model.spec.readout.probability(evidence, scale), evidence * scale
    doubts = {
        "differential entropy": opinion.differential_entropy(kept),
        "predictive entropy": opinion.entropy(shares),
        "mutual information": opinion.mutual_information(kept),
        "maximum probability": -shares.amax(-1),
        "total evidence": -opinion.total_evidence(kept),
    }
    return RivalScores(shares, doubts)


def plain_network(batch: SharedPass) -> RivalScores:
    return plain_scores(batch.model, batch.seen.evidence)


def plain_scores(model: Model, evidence: Tensor) -> RivalScores:
    """EDL's; a softmax network's maximum probability; or an ensemble's vacuity."""
    found, own = uncertainty_scores(model, evidence), model.spec.readout.usual_score
    first = opinion.vacuity(evidence) if own == "vacuity" else found.scores[own]
    return RivalScores(found.answers, {own: first, **found.scores})


def baseline_rival(model: Model, baseline: Baseline, fitted_on: Callable[[], Labelled]) -> Rival:
    def read(seen: Observations) -> tuple[Tensor, Tensor]:
        scores, features = (seen.latents[layer] for layer in _baseline_layers(model))
        has_members = model.spec.architecture.has_members
        return model.spec.readout.logits(scores) if has_members else scores, features

    detector = baseline.detector
    if baseline.fit:
        seen, labels = fitted_on()
        detector = baseline.fit(*read(seen), labels)

    def rival(batch: SharedPass) -> RivalScores:
        assert detector
        shares, score = detector(*read(batch.seen))
        return RivalScores(shares, {baseline.score: score})

    return rival


def _baseline_layers(model: Model) -> list[str]:
    return [OUTPUT, *(model.survey.latents[-1:] or [OUTPUT])]


def smoothed_edl(batch: SharedPass) -> RivalScores:
    pictures, generators, samples = stack(batch.images), batch.generators(), []
    for _ in range(SAMPLES):
        batch.tick()
        noise = torch.stack([torch.randn(pictures.shape[1:], generator=x) for x in generators])
        samples.append(evidence_of(batch.model, (pictures + NOISE * noise).clamp(0, 1)))
    evidence = torch.stack(samples)
    doubts = uncertainty_scores(batch.model, evidence).scores
    medians = {name: values.quantile(0.5, dim=0) for name, values in doubts.items()}
    return RivalScores(batch.model.spec.readout.probability(evidence.quantile(0.5, dim=0)), medians)


def conflict_aware_edl(batch: SharedPass) -> RivalScores:
    randoms = [np.random.default_rng(seed) for seed in batch.seen.seeds.tolist()]
    views = [batch.seen.evidence]
    for _ in range(VIEWS - 1):
        batch.tick()
        pairs = zip(batch.images, randoms, strict=True)
        pictures = stack([Image(_view(image.pixels, random)) for image, random in pairs])
        views.append(evidence_of(batch.model, pictures))
    evidence = torch.stack(views)
    scale = torch.exp(-DELTA * disagreement(evidence))
    return uncertainty_scores(batch.model, evidence.mean(0), scale[:, None])


def disagreement(evidence: Tensor) -> Tensor:
    """``(N,)`` in [0, 1], from ``(views, N, K)`` evidence: within each class, and between them."""
    within = (evidence.std(0, correction=0) / (evidence.mean(0) + _TINY)).mean(-1)
    # With the classes in rising order, the lesser of a pair is the earlier: no K x K matrix.
    ranked = evidence.sort(-1).values + _TINY
    pairs = ((ranked**4).cumsum(-1)[..., :-1] / ranked[..., 1:] ** 2).sum(-1)
    between = (1 - torch.exp(-SHARPNESS * 2 * pairs.sqrt() / ranked.sum(-1))).mean(0)
    return (within + between - within * between - PENALTY * (within - between) ** 2).clamp(0, 1)


def _view(pixels: Pixels, random: np.random.Generator) -> Pixels:
    """A random rotation, shift or noise."""
    kind = random.integers(3)
    if kind == 0:
        degrees = random.uniform(-MAX_DEGREES, MAX_DEGREES)
        return rotate(pixels, degrees, ChangeContext(None, pixels, 0))
    if kind == 1:
        return np.roll(pixels, int(random.integers(-MAX_SHIFT, MAX_SHIFT + 1)), axis=0)
    return (pixels + NOISE * random.standard_normal(pixels.shape, np.float32)).clip(0, 1)


T = TypeVar("T")
_EVIDENTIAL: dict[RivalName, Rival] = {
    "edl": plain_network,
    "s-edl": smoothed_edl,
    "c-edl": conflict_aware_edl,
}


@dataclass(frozen=True, eq=False)
class Clear:
    calibration: Calibration
    every_score: bool = True

    def __call__(self, batch: SharedPass) -> RivalScores:
        ood = self.calibration.score(batch.seen)
        found = uncertainty_scores(batch.model, batch.seen.evidence, ood.scale[:, None])
        paper = self.calibration.settings.preset == "paper"
        own = {"differential entropy" if paper else "ood_score": ood.ood_score}
        return RivalScores(found.answers, {**own, **found.scores} if self.every_score else own)


def why_collapsed(printed: Calibration, count: int, ordinary: Observations) -> str | None:
    """Why CLEAR as printed says nothing, if the ``count`` cases that it was fitted on are too few.

    With fewer per group than features, the covariances are singular. With not many more, they may
    still put new, ``ordinary`` cases in conflict.
    """
    (geometry,) = printed.geometries.values()
    least = geometry.means.numel()
    if count >= ENOUGH_PER_FEATURE * least:
        return None
    if count > least and printed.score(ordinary).conflict.median() <= COLLAPSED_CONFLICT:
        return None
    groups, width = geometry.means.shape
    return (
        f"{count:,} calibration cases are too few for {groups:,} covariances of {width:,} "
        f"features. Calibrate on more; {ENOUGH_PER_FEATURE * least:,} are enough."
    )


def ablations(
    names: Sequence[Ablation],
    seen: Observations,
    labels: Tensor,
    ordinary: Observations,
    notes: list[str],
    progress: Progress,
) -> dict[str, Rival]:
    """The printed algorithm with one thing changed at a time (appendices C.3 and C.8)."""
    last, changes = list(seen.latents)[-1], dict[str, tuple[str, Settings, float]]()
    for name in names:
        if name == "layer":
            for layer in seen.latents:
                changes[f"layer = {layer_name(layer)}"] = layer, PAPER, PAPER.quantile
            continue
        symbol, values = ABLATIONS[name]
        for value in values:
            settings = PAPER if name == "quantile" else PAPER.model_copy(update={name: value})
            quantile = value if name == "quantile" else PAPER.quantile
            changes[f"{symbol} = {value:g}"] = last, settings, quantile
    for layer in dict.fromkeys(layer for layer, *_ in changes.values()):
        printed = fit_as_printed(seen, labels, layer, PAPER, PAPER.quantile)
        if why := why_collapsed(printed, len(labels), ordinary):
            notes.append(f"The ablations in the layer {layer_name(layer)} are left out: {why}")
            changes = {title: x for title, x in changes.items() if x[0] != layer}
    rivals: dict[str, Rival] = {}
    for title, change in changes.items():
        progress("Calibrating the ablations", len(rivals) / len(changes))
        rivals[title] = Clear(fit_as_printed(seen, labels, *change), every_score=False)
    return rivals


@dataclass(frozen=True, eq=False)
class RivalSet:
    """Methods by title, and the layers that any of them reads."""

    rivals: Mapping[str, Rival]
    layers: Sequence[str]


def title_of(model: Model, name: RivalName) -> str:
    return model.spec.readout.title if name == "edl" else TITLES[name]


def needs_calibration(model: Model, plan: Plan) -> bool:
    is_missing = "clear-paper" in plan.rivals and "paper" not in model.calibrations
    return is_missing or bool(plan.ablations)


def fitted_baselines(plan: Plan) -> list[Baseline]:
    return [BASELINES[name] for name in plan.rivals if name in BASELINES and BASELINES[name].fit]


def assemble(
    model: Model,
    plan: Plan,
    data: Dataset,
    held_out: Dataset,
    ordinary: Dataset,
    notes: list[str],
    run: Run,
    progress: Progress,
) -> RivalSet:
    """What must be fitted is fitted on ``data``, but a temperature on images that are ``held_out``.

    What then collapses on the other, ``ordinary`` images is left out, and ``notes`` says why.
    """
    calibrations = [*model.calibrations.values()]
    if plan.ablations or any(name.startswith("clear") for name in plan.rivals):
        calibrations.insert(0, model.calibrations.get("default") or model.calibration())
    watched = list(dict.fromkeys(x for each in calibrations for x in each.geometries))
    read = _baseline_layers(model) if BASELINES.keys() & plan.rivals else []
    layers = list(dict.fromkeys([*watched, *read]))

    @cache
    def labelled(images: Dataset) -> Labelled:
        parts: list[Observations] = []
        for batch in fitted_batches(model, (item.read() for item in images.items)):
            progress("Fitting the rivals", len(parts) * model.batch_size / len(images))
            parts.append(run(observe_batch, model, batch, layers))
        return Observations.join(parts), torch.from_numpy(true_classes(model.spec, images))

    def observed(images: Dataset) -> Observations:
        seen = labelled(images)[0]
        return replace(seen, latents={layer: seen.latents[layer] for layer in watched})

    names, unseen = list(plan.rivals), partial(observed, ordinary)
    paper, varied = model.calibrations.get("paper"), dict[str, Rival]()
    count = len(paper.held_out if paper else data)
    if needs_calibration(model, plan):
        labels = torch.from_numpy(true_classes(model.spec, data))
        if labels.bincount(minlength=len(model.classes)).min() < 2:
            raise InputError(
                f"Calibrating CLEAR as printed needs 2 images of every class from {data.name}. "
                "Take more images, or leave out that rival and the ablations."
            )
        seen = observed(data)
        paper = paper or fit_as_printed(seen, labels, watched[-1], PAPER, PAPER.quantile)
        varied = ablations(plan.ablations, seen, labels, unseen(), notes, progress)
    if paper and "clear-paper" in names and (why := why_collapsed(paper, count, unseen())):
        names.remove("clear-paper")
        if not names:
            raise InputError(f"CLEAR as printed cannot be evaluated: {why}")
        notes.append(f"CLEAR as printed is left out: {why}")

    def rival(name: RivalName) -> Rival:
        if name in _EVIDENTIAL:
            return _EVIDENTIAL[name]
        if baseline := BASELINES.get(name):
            own = held_out if baseline.held_out else data
            return baseline_rival(model, baseline, partial(labelled, own))
        return Clear(paper if paper and name == "clear-paper" else model.calibration("default"))

    return RivalSet({title_of(model, name): rival(name) for name in names} | varied, layers)


def judge(
    model: Model, images: Sequence[Image], rival_set: RivalSet, progress: Progress = silent
) -> Outcomes:
    def forward(fitted: Sequence[Image]) -> SharedPass:
        seen, own = observe_batch(model, fitted, rival_set.layers), islice(originals, len(fitted))
        return SharedPass(model, fitted, list(own), seen, tick=lambda: progress("Scoring", 0))

    originals = iter(images)
    runs = runs_of_one_size([model.spec.preprocessing.fit(image) for image in images])
    return join_batches([timed(partial(forward, fitted), rival_set.rivals) for fitted in runs])


def timed(forward: Callable[[], T], rivals: Mapping[str, Callable[[T], RivalScores]]) -> Arrays:
    """A batch's outcomes. A method's time is its own work plus the shared ``forward`` pass."""
    start, batch = time.perf_counter(), forward()
    shared, outcomes = time.perf_counter() - start, {}
    for title, rival in rivals.items():
        start, found = time.perf_counter(), rival(batch)
        count = len(found.answers)
        each = (shared * found.used_shared_pass + time.perf_counter() - start) / count
        scores = {name: values.numpy() for name, values in found.scores.items()}
        outcomes[title] = RivalOutcome(scores, found.answers.numpy(), np.full(count, each))
    return as_arrays(outcomes)

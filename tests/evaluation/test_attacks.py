import sys

import torch

from uncertainty_core.evaluation.attacks import attack
from uncertainty_core.progress import silent


def test_foolbox_attacks_without_the_git_program(mnist, seven, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("GIT_PYTHON_REFRESH", raising=False)
    for name in [name for name in sys.modules if name.partition(".")[0] in ("git", "foolbox")]:
        monkeypatch.delitem(sys.modules, name)
    pictures = torch.tensor(seven.pixels)[None, None]
    attacked = attack(mnist, pictures, torch.tensor([7]), "fgsm", 0.1, 0, silent)
    assert 0.09 < (attacked - pictures).abs().max() < 0.11

"""Run images through a model in batches, for opinions and OOD scores without maps."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, Self, TypeVar

import pandas as pd
import torch
from torch import Tensor

from uncertainty_core.attribution.protocol import Tick
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import Spec
from uncertainty_core.chunks import in_chunks
from uncertainty_core.clear.calibration import Observations, OodScores, Preset
from uncertainty_core.evidence import opinion
from uncertainty_core.inputs.datasets.dataset import Dataset, Item
from uncertainty_core.inputs.image import Image
from uncertainty_core.networks.layers import capture_layers
from uncertainty_core.preprocessing.fitting import Fit, runs_of_one_size, stack
from uncertainty_core.progress import Progress, Run, directly, silent

T = TypeVar("T")
_BELIEFS_AT_ONCE = 2**13  # dissonance compares each with several others


def fitted_batches(
    model: Model, images: Iterable[Image], fit: Fit = "resize"
) -> Iterator[list[Image]]:
    """``images`` fitted to the model, as many of one size at a time as it should run at once."""
    fitted = (model.spec.preprocessing.fit(image, fit) for image in images)
    while batch := list(islice(fitted, model.batch_size)):
        yield from runs_of_one_size(batch)


def in_batches(
    work: Callable[[Sequence[Image]], T], fitted: Sequence[Image], size: int
) -> Iterator[T]:
    """``work`` on up to ``size`` images of one shape at a time, or fewer if memory runs out."""

    def on_rows(run: Sequence[Image], rows: slice) -> T:
        return work(run[rows])

    for run in runs_of_one_size(fitted):
        yield from in_chunks(partial(on_rows, run), len(run), size)


def observe(
    model: Model, images: Iterable[Image], layers: Sequence[str], fit: Fit = "resize"
) -> Iterator[Observations]:
    """Observations, a batch at a time. Only one batch of images is in memory."""
    for batch in fitted_batches(model, images, fit):
        yield observe_batch(model, batch, layers)


def observe_batch(
    model: Model, fitted: Sequence[Image], layers: Sequence[str], progress: Progress = silent
) -> Observations:
    network = model.fast_network(layers)

    def run(images: Sequence[Image]) -> Observations:
        with torch.no_grad(), capture_layers(network, layers) as latents:
            scores = network(model.network_input(stack(images)))
        return observations(model, images, scores, latents)

    return Observations.join(list(in_batches(run, fitted, model.batch_size)))


def evidence_of(model: Model, pictures: Tensor) -> Tensor:
    """``(N, K)`` evidence for pictures in [0, 1], without CLEAR."""
    network = model.fast_network()

    def run(rows: slice) -> Tensor:
        with torch.no_grad():
            return model.evidence(network(model.network_input(pictures[rows])))

    return torch.cat(list(in_chunks(run, len(pictures), model.batch_size)))


def occluded_evidence(model: Model, image: Image, masks: Tensor, tick: Tick) -> Tensor:
    """``(N, K)``, with each of the ``(N, 1, H, W)`` masks painted in the model's fill colour."""
    picture, blank, parts = stack([image]), model.spec.preprocessing.blank(image.size), []
    for done, batch in enumerate(masks.split(model.batch_size)):
        tick(done * model.batch_size / len(masks))
        parts.append(evidence_of(model, torch.where(batch, blank, picture)))
    return torch.cat(parts)


def observations(
    model: Model, fitted: Sequence[Image], scores: Tensor, latents: Mapping[str, Tensor]
) -> Observations:
    """What a forward pass gave, in the form that CLEAR takes."""
    return Observations(
        model.evidence(scores),
        {layer: values.detach().cpu().double() for layer, values in latents.items()},
        torch.tensor([int(image.digest[:15], 16) for image in fitted]),
    )


@dataclass(frozen=True)
class Scores:
    """The ``(N, K)`` evidence of N images, and their OOD scores."""

    evidence: Tensor
    ood: OodScores

    @classmethod
    def join(cls, parts: Iterable[Self], classes: int) -> Self:
        # Plain lists: thousands of small tensors kept among the batches' large ones would
        # fragment the heap, and memory would grow with the number of images.
        evidence: list[list[float]] = []
        columns: dict[str, list[float]] = {name: [] for name in OodScores.__annotations__}
        for part in parts:
            evidence += part.evidence.tolist()
            for name, values in columns.items():
                values += getattr(part.ood, name).tolist()
        ood = OodScores(**{name: _tensor(values) for name, values in columns.items()})
        return cls(_tensor(evidence).reshape(-1, classes), ood)

    def table(self, spec: Spec) -> pd.DataFrame:
        """A row per image."""
        classes, contest = spec.classes, spec.readout.contest(self.evidence)
        chunks = contest.split(max(1, _BELIEFS_AT_ONCE // len(classes)))
        columns = {
            "belief": spec.readout.beliefs(self.evidence).amax(-1),
            "vacuity": opinion.vacuity(contest),
            "dissonance": torch.cat([opinion.dissonance(chunk) for chunk in chunks]),
            "adjusted_vacuity": opinion.vacuity(contest * self.ood.scale[:, None]),
            "conflict": self.ood.conflict,
            "ood_score": self.ood.ood_score,
            "p_value": self.ood.p_value,
        }
        labels = [classes[index] for index in self.evidence.argmax(-1).tolist()]
        table = pd.DataFrame({"label": labels} | {k: v.numpy() for k, v in columns.items()})
        return table.assign(unfamiliar=unfamiliar_column(self.ood))

    def by_class(self, spec: Spec) -> pd.DataFrame:
        """A row per image, with each class's evidence and probability."""
        parts = {"evidence": self.evidence, "probability": spec.readout.probability(self.evidence)}
        if not spec.readout.has_rivals:
            own = [spec.readout.contest(self.evidence, k) for k in range(len(spec.classes))]
            parts["belief"] = spec.readout.beliefs(self.evidence)
            parts["vacuity"] = opinion.vacuity(torch.stack(own, 1))
            parts["dissonance"] = opinion.dissonance(torch.stack(own, 1))
        columns = [f"{kind}_{name}" for kind in parts for name in spec.classes]
        return pd.DataFrame(torch.cat([*parts.values()], 1).numpy(), columns=columns)


def unfamiliar_column(ood: OodScores) -> Any:
    """Plain booleans; or pandas' own, which can be missing, if familiarity cannot be judged."""
    is_judged = not ood.p_value.isnan().any()
    return ood.unfamiliar.numpy() if is_judged else pd.array(ood.verdicts, dtype="boolean")


def flagged(table: pd.DataFrame) -> pd.Series:
    """The rows that are known to be unfamiliar."""
    return table["unfamiliar"].fillna(False).astype(bool)


def share_unfamiliar(table: pd.DataFrame) -> str:
    """As in "4.2% unfamiliar"."""
    if table["p_value"].isna().any():
        return "familiarity not judged"
    return f"{table['unfamiliar'].mean():.1%} unfamiliar"


def score_batch(
    model: Model, fitted: Sequence[Image], preset: Preset | None, progress: Progress = silent
) -> Scores:
    calibration = model.calibration_if_any(preset)
    seen = observe_batch(model, fitted, list(calibration.geometries))
    return Scores(seen.evidence, calibration.score(seen))


def score_images(
    model: Model,
    images: Iterable[Image],
    *,
    fit: Fit = "resize",
    preset: Preset | None = None,
    count: int | None = None,
    progress: Progress = silent,
    run: Run = directly,
) -> Scores:
    """Score images in batches. ``count``, if known, is only for the progress reports."""
    model.calibration_if_any(preset)  # refused before any image is read

    def batches() -> Iterator[Scores]:
        done = 0
        for batch in fitted_batches(model, images, fit):
            yield run(score_batch, model, batch, preset)
            done += len(batch)
            progress("Scoring", done / count if count else 0)

    return Scores.join(batches(), len(model.classes))


def score_dataset(
    model: Model,
    data: Dataset,
    *,
    fit: Fit = "resize",
    preset: Preset | None = None,
    skip: Callable[[str], None] | None = None,
    progress: Progress = silent,
    run: Run = directly,
) -> tuple[Dataset, Scores]:
    """The images of ``data`` that could be read, and their scores."""
    readable: list[Item] = []

    def images() -> Iterator[Image]:
        for item, image in data.images(skip, as_heads=model.spec.about.reads == "heads"):
            readable.append(item)
            yield image

    scores = score_images(
        model, images(), fit=fit, preset=preset, count=len(data), progress=progress, run=run
    )
    return data.of(readable), scores


def _tensor(values: list[float] | list[list[float]]) -> Tensor:
    return torch.tensor(values, dtype=torch.float64)

"""A model with an opinion at every position, and so at every voxel of a volume."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from uncertainty_core.analysis.score import Scores, fitted_batches, observations
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import Spec
from uncertainty_core.chunks import in_chunks
from uncertainty_core.inputs.image import Crop, Image
from uncertainty_core.inputs.volumes.volume import Volume
from uncertainty_core.maps.uam import Map
from uncertainty_core.networks.layers import capture_layers
from uncertainty_core.networks.positions import Positions
from uncertainty_core.networks.unet import LesionNetwork, log_masses, pooled
from uncertainty_core.preprocessing.fitting import stack
from uncertainty_core.progress import Progress, Run, directly, silent

POSSIBLE, LIKELY, SURE = 0.1, 0.5, 0.9
"""The beliefs in a lesion at which the three outlines are drawn."""

NEIGHBOURS_MM = 4.0
NEARBY = 9  # positions across; on a head, about 3 cm
FREE_LEAD = 4  # a lesion's lead may be this many times the best that the slices agree on nearby
HEAD_MM = 140  # from the chin or the skull's base to the top, in a usual scan
LEAST_HEAD_MM = 80


class SegmentationSpec(Spec):
    gives = frozenset({"opinion", "outline"})

    task: str = "segmentation"


class Segmenter(Model):
    """An image's scores are pooled from the positions that least believe in the first class."""

    all_clear = "The model sees no lesion on this one slice. That does not mean healthy."
    pooling = None

    @property
    def ground(self) -> int:
        return 0

    @property
    def has_local_opinions(self) -> bool:
        return True

    def positions(self, network: nn.Module, x: Tensor) -> Positions:
        assert isinstance(network, LesionNetwork)
        by_position = network.positions(x)
        return Positions(pooled(by_position), by_position)


@dataclass(frozen=True, eq=False)
class LesionMaps:
    """Masses on the network's ``(slices, h, w)`` grid, which ``crop`` lays on the slices."""

    belief: Map
    vacuity: Map
    crop: Crop

    @cached_property
    def dissonance(self) -> Map:
        return maps_from(self.belief, self.vacuity)["dissonance"]

    @cached_property
    def by_slice(self) -> Map:
        """Each slice's highest belief in a lesion."""
        return np.asarray(self.belief.max((1, 2)))

    def laid(self, index: int) -> dict[str, Map]:
        """One slice's maps on its own grid. They are 0 outside the box around the head."""
        belief, vacuity = (self.crop.lay(x[index], outside=0) for x in (self.belief, self.vacuity))
        return maps_from(belief, vacuity)

    def outline(self, level: float = LIKELY) -> NDArray[np.bool_]:
        """``(slices, H, W)``."""
        inside = np.zeros((len(self.belief), *self.crop.size), bool)
        for index in np.flatnonzero(self.by_slice > level):
            inside[index] = self.crop.lay(self.belief[index], outside=0) > level
        return inside


def find_lesions(
    model: Model, volume: Volume, progress: Progress = silent, run: Run = directly
) -> tuple[Scores, LesionMaps]:
    """Each slice's scores by itself, and the maps that it has among its neighbours."""
    scores, grids, done = [], [], 0
    for batch in fitted_batches(model, volume.slices):
        for part, grid in run(read_slices, model, batch):
            scores.append(part)
            grids.append(grid)
        done += len(batch)
        progress("Looking for lesions", done / len(volume))
    masses = log_masses(with_neighbours(torch.cat(grids), volume)).exp().numpy()
    assert batch[0].crop
    maps = LesionMaps(masses[..., 1].copy(), masses[..., 2].copy(), batch[0].crop)
    return Scores.join(scores, len(model.classes)), maps


def read_slices(
    model: Model, fitted: Sequence[Image], progress: Progress = silent
) -> list[tuple[Scores, Tensor]]:
    """In parts: the slices' scores, and their positions'."""
    calibration = model.calibration()
    network = model.fast_network(list(calibration.geometries))

    @torch.no_grad()
    def read(rows: slice) -> tuple[Scores, Tensor]:
        x = model.network_input(stack(fitted[rows]))
        with capture_layers(network, list(calibration.geometries)) as latents:
            scores, grid, _ = model.positions(network, x)
        seen = observations(model, fitted[rows], scores, latents)
        return Scores(seen.evidence, calibration.score(seen)), grid.cpu().float()

    return list(in_chunks(read, len(fitted), model.batch_size))


def with_neighbours(scores: Tensor, volume: Volume) -> Tensor:
    """``(slices, h, w, 2)`` scores in which neighbouring slices fill gaps and overrule specks.

    A plain mean across slices would also wear away a lesion's true edge. How much evidence there
    is stays each slice's own, so a flaw on one keeps its vacuity.
    """
    places = torch.arange(len(scores)) * slice_step(volume)
    weights = (-((places[:, None] - places) ** 2) / (2 * NEIGHBOURS_MM**2)).softmax(1)
    weights[weights < 1e-9] = 0  # denormal numbers are a hundred times as slow
    own = scores[..., 1] - scores[..., 0]
    mean = torch.einsum("ij,jhw->ihw", weights, own)
    window = np.ones((NEARBY, NEARBY), np.uint8)
    support = torch.from_numpy(np.stack([cv2.dilate(each, window) for each in mean.numpy()]))
    lead = own.maximum(mean).minimum(torch.where(support > 0, FREE_LEAD * support, support))
    shares = torch.nn.functional.logsigmoid(torch.stack([-lead, lead], -1))
    return shares + scores.logsumexp(-1, keepdim=True)


def slice_step(volume: Volume) -> float:
    """Millimetres between slices. Without a header that a head fits into, they share one out."""
    if volume.geometry and len(volume) * volume.spacing[0] >= LEAST_HEAD_MM:
        return volume.spacing[0]
    return HEAD_MM / len(volume)


def maps_from(belief: Map, vacuity: Map) -> dict[str, Map]:
    """All three by name. With two classes, dissonance is twice the smaller belief."""
    dissonance = np.asarray(2 * np.minimum(belief, 1 - belief - vacuity).clip(0), np.float32)
    return {"belief": belief, "vacuity": vacuity, "dissonance": dissonance}

"""A lesion model on a whole volume: its slices' opinions, joined into lesions in 3-D."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from uncertainty_core.analysis.score import Scores, fitted_batches, observations
from uncertainty_core.bundles.model import Model
from uncertainty_core.chunks import in_chunks
from uncertainty_core.inputs.image import Image
from uncertainty_core.inputs.volumes.spacing import head_spacing
from uncertainty_core.inputs.volumes.volume import Volume
from uncertainty_core.maps.uam import Map
from uncertainty_core.networks.layers import capture_layers
from uncertainty_core.networks.unet import log_masses
from uncertainty_core.preprocessing.fitting import stack
from uncertainty_core.progress import Progress, Run, directly, silent
from uncertainty_core.tasks.segmentation.model import LesionMaps, SegmentationSpec, sequences_of
from uncertainty_core.tasks.segmentation.outlines import (
    Outline,
    components,
    grades_of,
    is_speck,
    parts_of,
)

NEIGHBOURS_MM = 4.0
NEARBY = 9  # positions across; on a head, about 3 cm
FREE_LEAD = 4  # a lesion's lead may be this many times the best that the slices agree on nearby
TEMPERATURE = 1.5  # on that lead, so that the range of sizes holds nine experts' sizes in ten
WIDEST_BRIDGE_MM = 20
UNFAMILIAR_BELIEF, SPECK_BELIEF = 0.8, 0.4  # the most that each keeps
APART = 5  # a second lesion is sure of so many times the least size
BRAIN_AREA = 0.4  # of the largest cross-section; smaller ones are scalp or neck


@dataclass(frozen=True, eq=False)
class Examination:
    """Each slice's ``scores`` by itself, and the whole scan's maps, outline and sequence."""

    scores: Scores
    maps: LesionMaps
    outline: Outline
    sequence: str


class _Pass(NamedTuple):
    scores: Scores
    grids: Tensor  # (N, 2, h, w, 2): as they are, and mirrored
    features: Tensor


def examine(
    model: Model, volume: Volume, progress: Progress = silent, run: Run = directly
) -> Examination:
    passes, done, spec = list[_Pass](), 0, model.spec
    for batch in fitted_batches(model, volume.slices):
        passes += run(read_slices, model, batch)
        done += len(batch)
        progress("Looking for lesions", done / len(volume))
    crop = batch[0].crop
    assert crop
    assert isinstance(spec, SegmentationSpec)
    scores = Scores.join((each.scores for each in passes), len(model.classes))
    is_shown = np.array([not place.blank for place in volume.places])
    familiar = is_shown & ~scores.ood.unfamiliar.numpy()
    step, pixel = head_spacing(volume)
    views = torch.cat([each.grids for each in passes]).unbind(1)
    masses = torch.stack([log_masses(with_neighbours(x, step, familiar)).exp() for x in views])
    belief, vacuity = (masses[..., index].mean(0).numpy() for index in (1, 2))
    belief[~(familiar | brain_slices(volume))] = 0
    bridge_gaps(belief, vacuity, familiar, step)

    least = 1000 * spec.least_lesion_ml / (min(step, 2 * NEIGHBOURS_MM) * pixel**2)  # voxels
    per_position = np.prod(np.diff(np.reshape(crop.box, (2, 2)), axis=0)) / belief[0].size
    doubt_specks(belief, (least if len(volume) > 1 else 0) / per_position)
    maps, sequence = LesionMaps(belief, vacuity, crop), ""
    if spec.sequences and (inside := brain_slices(volume)).any():
        sequence = spec.sequences.name_of(
            torch.cat([each.features for each in passes])[inside.tolist()]
        )
    outline = Outline.of(model.classes[1], maps.grades(), APART * least)
    return Examination(scores, maps, outline, sequence)


def brain_slices(volume: Volume) -> NDArray[np.bool_]:
    return np.array([place.area >= BRAIN_AREA for place in volume.places])


def read_slices(model: Model, fitted: Sequence[Image], progress: Progress = silent) -> list[_Pass]:
    """In parts. Each slice is also read in a mirror, and where the two differ there is doubt."""
    calibration, probe = model.calibration(), sequences_of(model)
    layers = list(dict.fromkeys([*calibration.geometries, *([probe.layer] if probe else [])]))
    network = model.fast_network(layers)

    @torch.no_grad()
    def read(rows: slice) -> _Pass:
        x = model.network_input(stack(fitted[rows]))
        with capture_layers(network, layers) as latents:
            scores, grid, _ = model.positions(network, x)
        grids = torch.stack([grid, model.positions(network, x.flip(3)).grid.flip(2)], 1)
        seen = observations(model, fitted[rows], scores, latents)
        features = seen.latents[probe.layer] if probe else torch.empty(0)
        return _Pass(Scores(seen.evidence, calibration.score(seen)), grids.cpu().float(), features)

    return list(in_chunks(read, len(fitted), model.batch_size))


def with_neighbours(scores: Tensor, step: float, familiar: NDArray[np.bool_]) -> Tensor:
    """``(slices, h, w, 2)`` scores in which familiar neighbours fill gaps and overrule specks.

    A plain mean across slices would also wear away a lesion's true edge. How much evidence there
    is stays each slice's own, so a flaw on one keeps its vacuity.
    """
    places = torch.arange(len(scores)) * step
    has_say = torch.from_numpy(familiar) | torch.eye(len(scores), dtype=torch.bool)
    nearness = -((places[:, None] - places) ** 2) / (2 * NEIGHBOURS_MM**2)
    weights = nearness.masked_fill(~has_say, -torch.inf).softmax(1)
    weights[weights < 1e-9] = 0  # denormal numbers are a hundred times as slow
    own = scores[..., 1] - scores[..., 0]
    mean = torch.einsum("ij,jhw->ihw", weights, own)
    window = np.ones((NEARBY, NEARBY), np.uint8)
    support = torch.from_numpy(np.stack([cv2.dilate(each, window) for each in mean.numpy()]))
    lead = own.maximum(mean).minimum(torch.where(support > 0, FREE_LEAD * support, support))
    shares = torch.nn.functional.logsigmoid(torch.stack([-lead, lead], -1) / TEMPERATURE)
    return shares + scores.logsumexp(-1, keepdim=True)


def bridge_gaps(belief: Map, vacuity: Map, familiar: NDArray[np.bool_], step: float) -> None:
    """In place. A lesion goes on through unfamiliar slices, but nothing on them is sure."""
    known = np.flatnonzero(familiar)
    for index in np.flatnonzero(~familiar):
        if 0 < (after := np.searchsorted(known, index)) < len(known):
            low, high = known[after - 1 : after + 1]
            if (high - low - 2) * step <= WIDEST_BRIDGE_MM:
                between = belief[low] + (index - low) / (high - low) * (belief[high] - belief[low])
                belief[index] = np.maximum(belief[index], between)
        belief[index] = np.minimum(belief[index], UNFAMILIAR_BELIEF)
        least = belief[index] * (1 / UNFAMILIAR_BELIEF - 1)
        vacuity[index] = np.minimum(np.maximum(vacuity[index], least), 1 - belief[index])


def doubt_specks(belief: Map, least: float) -> None:
    """In place. What has under ``least`` positions, or is a speck, becomes only possible."""
    grades = grades_of(belief)
    parts = parts_of(grades)
    specks = [x.number for x in parts if x.size < least or is_speck(x, parts[0], APART * least)]
    np.minimum(belief, SPECK_BELIEF, out=belief, where=np.isin(components(grades), specks))

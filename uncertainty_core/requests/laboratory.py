"""Views of experiments on one image."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from uncertainty_core.analysis.deletion import Deletion, MapName, deletion_test
from uncertainty_core.analysis.inversion import Aim, Inversion, invert
from uncertainty_core.analysis.latent import Dials, Inside, latents_for, look_inside
from uncertainty_core.analysis.options import Options
from uncertainty_core.analysis.regions import Regions, region_map
from uncertainty_core.analysis.sweep import Course, Sweep, sweep
from uncertainty_core.backend.shared import BACKEND
from uncertainty_core.bundles.model import Model
from uncertainty_core.figures.content.deletions import deletion_exhibit
from uncertainty_core.figures.content.latents import inversion_exhibit, latent_exhibit
from uncertainty_core.figures.content.regions import region_exhibit
from uncertainty_core.figures.content.result import Exhibit, Input
from uncertainty_core.figures.content.sweeps import sweep_exhibit
from uncertainty_core.progress import Progress
from uncertainty_core.requests.base import View
from uncertainty_core.requests.maps import Shown


class SweepView(View[Sweep]):
    """A second input is what a blend goes towards."""

    kind: Literal["sweep"] = "sweep"
    course: Course = Course()
    options: Options = Options()
    shown: Shown = Shown()

    def exhibit(
        self, models: Sequence[Model], inputs: Sequence[Input], progress: Progress
    ) -> Exhibit[Sweep]:
        image, other = inputs[0].image, inputs[1].image if inputs[1:] else None
        found = BACKEND.compute(
            sweep, models[0], image, self.course, self.options, other, progress=progress
        )
        return sweep_exhibit(replace(found, frames=[*map(self.shown.applied_to, found.frames)]))


class DeletionView(View[Deletion]):
    kind: Literal["deletion"] = "deletion"
    options: tuple[Options, ...] = (Options(),)
    headline: MapName = "belief"

    def exhibit(
        self, models: Sequence[Model], inputs: Sequence[Input], progress: Progress
    ) -> Exhibit[Deletion]:
        image = inputs[0].image
        found = BACKEND.compute(deletion_test, models[0], image, self.options, progress=progress)
        return deletion_exhibit(found, self.headline)


class LatentView(View[Inside]):
    kind: Literal["latent"] = "latent"
    dials: Dials = Dials()

    def exhibit(
        self, models: Sequence[Model], inputs: Sequence[Input], progress: Progress
    ) -> Exhibit[Inside]:
        model, image = models[0], inputs[0].image
        seen = BACKEND.compute(latents_for, model, image, self.dials.preset, progress=progress)
        return latent_exhibit(model, look_inside(model, seen, self.dials))


class InversionView(View[Inversion]):
    kind: Literal["inversion"] = "inversion"
    aim: Aim = Aim()

    def exhibit(
        self, models: Sequence[Model], inputs: Sequence[Input], progress: Progress
    ) -> Exhibit[Inversion]:
        found = BACKEND.compute(invert, models[0], inputs[0].image, self.aim, progress=progress)
        return inversion_exhibit(models[0], found)


class RegionView(View[Regions]):
    kind: Literal["regions"] = "regions"

    def exhibit(
        self, models: Sequence[Model], inputs: Sequence[Input], progress: Progress
    ) -> Exhibit[Regions]:
        found = BACKEND.compute(region_map, models[0], inputs[0].image, progress=progress)
        return region_exhibit(models[0], found)

"""Requests for experiments on one image. An alias is the name that archives store."""

from dataclasses import replace
from typing import Literal

from pydantic import Field

from uncertainty_core.analysis.deletion import Deletion, MapName, deletion_test
from uncertainty_core.analysis.inversion import Inversion, InversionSettings, invert
from uncertainty_core.analysis.latent import LatentSettings, LatentSteps, latent_steps, latents_for
from uncertainty_core.analysis.options import Options
from uncertainty_core.analysis.regions import Regions, region_map
from uncertainty_core.analysis.sweep import Sweep, SweepSettings, sweep
from uncertainty_core.backend.shared import BACKEND
from uncertainty_core.figures.content.deletions import deletion_figure
from uncertainty_core.figures.content.latents import inversion_figure, latent_figure
from uncertainty_core.figures.content.regions import region_figure
from uncertainty_core.figures.content.result import ResultFigure
from uncertainty_core.figures.content.sweeps import sweep_figure
from uncertainty_core.progress import Progress
from uncertainty_core.requests.base import FigureRequest, Inputs, Models
from uncertainty_core.requests.maps import MapSettings


class SweepRequest(FigureRequest[Sweep]):
    """A second input is what a blend goes towards."""

    kind: Literal["sweep"] = "sweep"
    settings: SweepSettings = Field(SweepSettings(), alias="course")
    options: Options = Options()
    shown: MapSettings = MapSettings()

    def build(self, models: Models, inputs: Inputs, progress: Progress) -> ResultFigure[Sweep]:
        image, other = inputs[0].image, inputs[1].image if inputs[1:] else None
        found = BACKEND.compute(
            sweep, models[0], image, self.settings, self.options, other, progress=progress
        )
        return sweep_figure(replace(found, frames=[*map(self.shown.applied_to, found.frames)]))


class DeletionRequest(FigureRequest[Deletion]):
    kind: Literal["deletion"] = "deletion"
    options: tuple[Options, ...] = (Options(),)
    headline: MapName = "belief"

    def build(self, models: Models, inputs: Inputs, progress: Progress) -> ResultFigure[Deletion]:
        image = inputs[0].image
        found = BACKEND.compute(deletion_test, models[0], image, self.options, progress=progress)
        return deletion_figure(found, self.headline)


class LatentRequest(FigureRequest[LatentSteps]):
    kind: Literal["latent"] = "latent"
    settings: LatentSettings = Field(LatentSettings(), alias="dials")

    def build(
        self, models: Models, inputs: Inputs, progress: Progress
    ) -> ResultFigure[LatentSteps]:
        model, image = models[0], inputs[0].image
        seen = BACKEND.compute(latents_for, model, image, self.settings.preset, progress=progress)
        return latent_figure(model, latent_steps(model, seen, self.settings))


class InversionRequest(FigureRequest[Inversion]):
    kind: Literal["inversion"] = "inversion"
    settings: InversionSettings = Field(InversionSettings(), alias="aim")

    def build(self, models: Models, inputs: Inputs, progress: Progress) -> ResultFigure[Inversion]:
        found = BACKEND.compute(
            invert, models[0], inputs[0].image, self.settings, progress=progress
        )
        return inversion_figure(models[0], found)


class RegionRequest(FigureRequest[Regions]):
    kind: Literal["regions"] = "regions"

    def build(self, models: Models, inputs: Inputs, progress: Progress) -> ResultFigure[Regions]:
        found = BACKEND.compute(region_map, models[0], inputs[0].image, progress=progress)
        return region_figure(models[0], found)

"""A run of ``doubtmap review``. Its worklist is saved after each patient, and says who is done."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import cast

import pandas as pd

from uncertainty_core.bundles.model import Model
from uncertainty_core.cli.console import progress_display, say
from uncertainty_core.cli.outputs import ResultFiles, numbered
from uncertainty_core.cli.review_inputs import Failures, FoundScan
from uncertainty_core.errors import InputError, warn
from uncertainty_core.figures.storage.tables import to_csv
from uncertainty_core.inputs.outlines.read import read_outline
from uncertainty_core.maps.uam import Map
from uncertainty_core.progress import Progress
from uncertainty_core.review.case import Case, priority_of, read_case
from uncertainty_core.review.dicom_export import why_no_dicom
from uncertainty_core.review.map_volumes import (
    NIFTI_FILES,
    exported_maps,
    exported_planes,
    maps_as_dicom,
    nifti_files,
)
from uncertainty_core.review.own_outline import OwnOutline
from uncertainty_core.review.prediction import combine_folds, read_predicted
from uncertainty_core.review.report import case_report
from uncertainty_core.review.store import Review, saved_reviews
from uncertainty_core.review.studies import as_study, by_patient
from uncertainty_core.review.tables import slices_table, worklist_table
from uncertainty_core.training.checkpoints import fingerprint

WORKLIST, REPORT = "worklist.csv", "-report.pdf"
Studies = Sequence[Sequence[str]]


@dataclass(frozen=True)
class ReviewRun:
    """Without a ``model``, each scan has a prediction. ``known_as`` is as for ``ResultFiles``."""

    scans: dict[str, FoundScan]
    model: Model | None
    classes: Sequence[str] | None
    known_as: Collection[str]
    out: Path
    force: bool
    dicom: bool
    include_input: bool
    failures: Failures

    def run(self) -> None:
        worklist = ResultFiles(
            self.out, "", [WORKLIST], self.scans, self.force, model=self.known_as
        )
        patients = by_patient({key: scan.filing for key, scan in self.scans.items()})
        marks = [self._fingerprint(each) for each in patients]
        tables = list[pd.DataFrame]()
        if not self.force and (path := worklist.path(WORKLIST)).is_file():
            before = pd.read_csv(path, dtype=str, keep_default_na=False)
            tables += [before[before["fingerprint"].isin(marks)]] if "fingerprint" in before else []
        done = tables[0].groupby("fingerprint").indices if tables else {}
        for studies, mark in zip(patients, marks, strict=True):
            if mark in done:
                sources = {
                    self._results[key].path(REPORT).name: self.scans[key].source
                    for keys in studies
                    for key in keys
                }
                for row in tables[0].iloc[done[mark]].itertuples():
                    report = self.out / str(row.report)
                    print(f"{sources[report.name]}: {row.finding} ({report}, from before)")
                continue
            failed, lines = len(self.failures.messages), list[str]()
            rows = list(self._review(studies, lines))
            mark = self._fingerprint(studies) if failed == len(self.failures.messages) else ""
            tables += [row.assign(fingerprint=mark) for row in rows]
            _save(worklist, tables)
            print(*lines, sep="\n", end="\n" * bool(lines), flush=True)
        _save(worklist, tables)

    @cached_property
    def _results(self) -> dict[str, ResultFiles]:
        """Making them checks that all may be written."""
        names = [REPORT, "-slices.csv", *(f"-{name}" for name in NIFTI_FILES)]
        names += ["-dicom.zip"] if self.dicom else []
        stems = numbered(f"case-{scan.code}" for scan in self.scans.values())
        return {
            key: ResultFiles(self.out, stem, names, [key], self.force, model=self.known_as)
            for stem, key in zip(stems, self.scans, strict=True)
        }

    @cached_property
    def _saved(self) -> list[Review]:
        return saved_reviews()

    def _reviews(self, digest: str) -> list[Review]:
        return [each for each in self._saved if each.case_digest == digest]

    def _fingerprint(self, studies: Studies) -> str:
        """Of all that a patient's files depend on, and of which of them are there."""
        facts: list[object] = [version("doubtmap"), self.model and self.model.digest, self.classes]
        facts += [self.dicom, self.include_input, studies]
        for key in (key for keys in studies for key in keys):
            scan, files = self.scans[key], self._results[key]
            paths = (
                x.content for x in (*scan.mask, *scan.prediction) if isinstance(x.content, Path)
            )
            facts += [(str(x), x.stat().st_size, x.stat().st_mtime_ns) for x in paths]
            facts += [repr(self._reviews(scan.digest)), files.stem]
            facts += [files.path(name).is_file() for name in files.names]
        return f"f{fingerprint(*facts)[:15]}"  # with a letter, or a spreadsheet may see a number

    def _review(self, studies: Studies, lines: list[str]) -> Iterator[pd.DataFrame]:
        """Write each series' files, add its line for stdout, and give each study's row."""
        earlier = None
        for keys in studies:
            cases = {key: case for key in keys if (case := self._case(self.scans[key]))}
            if not cases:
                continue
            study = as_study(cases, earlier)
            for key, case in study.items():
                source, report = self.scans[key].source, self._results[key].path(REPORT)
                reviews = self._reviews(case.volume.digest)
                with progress_display(announce=False) as progress:
                    self._results[key].write(self._files(case, reviews, progress))
                why, digest = case.reading.no_answer, case.reading.model_digest
                notes = [
                    *case.notes,
                    why and f"{why.reason} {why.step}",
                    case.second_opinions,
                    case.change,
                ]
                for note in filter(None, [*notes, *(each.summary(digest) for each in reviews)]):
                    say(f"{source}: {note}")
                lines.append(f"{source}: {case.reading.headline()} ({report})")
            key, earlier = next(iter(study.items()))
            row = worklist_table([earlier], self._reviews(earlier.volume.digest))
            yield row.assign(
                report=self._results[key].path(REPORT).name, priority=priority_of(earlier)
            )

    def _case(self, scan: FoundScan) -> Case | None:
        try:
            volume = scan.load()
            with progress_display(announce=False) as progress:
                if self.model:
                    case = Case(volume, read_case(self.model, volume, progress))
                else:
                    prediction = combine_folds(scan.prediction, self.classes, progress, volume)
                    case = Case(volume, read_predicted(prediction, volume))
        except InputError as error:
            self.failures.add(error, scan.source)
            return None
        try:
            own = OwnOutline.of(*read_outline(scan.mask, volume)) if scan.mask else None
        except InputError as error:
            own = None
            warn(f"{scan.source} is not compared with the mask beside it. {error}")
        return replace(case, include_input=self.include_input, own_outline=own)

    def _files(self, case: Case, reviews: Sequence[Review], progress: Progress) -> dict[str, bytes]:
        files = {REPORT: case_report(self.model, case, reviews)}
        files["-slices.csv"] = to_csv(slices_table(case))
        if case.reading.is_scan:
            maps = (exported_maps if self.dicom else exported_planes)(self.model, case, progress)
            files |= {f"-{name}": content for name, content in nifti_files(case, maps).items()}
            if self.dicom and (why := why_no_dicom(case.volume)):
                warn(f"{case.title} gets no DICOM. {why}")
            elif self.dicom:
                warn("The DICOM files carry the patient's name, ID and birth date.")
                files["-dicom.zip"] = maps_as_dicom(case, cast(dict[str, Map], maps))
        return files


def _save(worklist: ResultFiles, tables: Sequence[pd.DataFrame]) -> None:
    rows = [row for table in tables for row in table.to_dict("records")]
    if rows:
        table = pd.DataFrame(sorted(rows, key=lambda row: float(row["priority"])))
        worklist.write({WORKLIST: to_csv(table.assign(rank=range(1, len(table) + 1)))})

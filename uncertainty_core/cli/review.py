"""``doubtmap review``."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from typer import Argument, Exit, Option

from uncertainty_core.cli import options, outputs
from uncertainty_core.cli.console import complain, progress_display, say
from uncertainty_core.errors import InputError, warn
from uncertainty_core.files import real, same_file

if TYPE_CHECKING:
    from uncertainty_core.bundles.model import Model
    from uncertainty_core.inputs.file import File
    from uncertainty_core.inputs.volumes.volume import Volume
    from uncertainty_core.progress import Progress
    from uncertainty_core.review.case import Case
    from uncertainty_core.review.store import Review

_OWN_OUTPUT = re.compile(r"(case-[0-9A-F]{6}-.+|worklist(-[0-9]+)?\.csv.*)")
WORKLIST = "worklist.csv"


class _Scan(NamedTuple):
    """A scan that could be read, and is read again in its turn: not all fit in memory."""

    source: str
    code: str
    load: "Callable[[], Volume]"


def review(
    scans: Annotated[
        list[Path],
        Argument(help="NIfTI files, DICOM series as folders or zips, or folders of them."),
    ],
    model_name: options.ModelName,
    out: Annotated[
        Path, options.out_option("A folder for the worklist, and each case's report and maps.")
    ],
    force: options.Force = False,
    dicom: Annotated[
        bool,
        Option("--dicom", help="Write DICOM too. Those files carry the patient's identifiers."),
    ] = False,
    include_input: options.IncludeInput = False,
    model_factory: options.ModelFactory = None,
    device: options.Device = "auto",
) -> None:
    """Read every scan, and write its report and maps, and a worklist of all."""
    import pandas as pd

    from uncertainty_core.bundles.spec import NOTICE
    from uncertainty_core.figures.storage.tables import to_csv
    from uncertainty_core.review.case import Case, priority_of, read_case
    from uncertainty_core.review.map_volumes import NIFTI_FILES
    from uncertainty_core.review.store import reviews_of
    from uncertainty_core.review.tables import worklist_table

    model = options.load_classifier(model_name, device, model_factory)
    rows, failures = [], list[str]()
    found = _find_scans([Path(each) for each in options.expanded(scans)], out, failures)
    if not found:
        if failures:
            raise Exit(2)
        raise InputError("No scan was found. Give NIfTI files, DICOM series or exported slices.")
    known_as = outputs.identities(model_name, model.digest)
    worklist = outputs.ResultFiles(out, "", [WORKLIST], found, force, model=known_as)
    names = ["-report.pdf", "-slices.csv", *(f"-{name}" for name in NIFTI_FILES)]
    names += ["-dicom.zip"] if dicom else []
    stems = outputs.numbered(f"case-{scan.code}" for scan in found.values())
    results = [
        outputs.ResultFiles(out, stem, names, [key], force, model=known_as)
        for stem, key in zip(stems, found, strict=True)
    ]
    for (source, _, load), saved in zip(found.values(), results, strict=True):
        volume, report = load(), saved.path("-report.pdf")
        with progress_display(announce=False) as progress:
            case = Case(volume, read_case(model, volume, progress), include_input=include_input)
            reviews = reviews_of(case)
            saved.write(_files(model, case, reviews, dicom, progress))
        rows.append((priority_of(case), worklist_table([case], reviews).assign(report=report.name)))
        why = case.reading.no_answer
        notes = [*case.notes, *([f"{why.reason} {why.step}"] if why else [])]
        for note in (*notes, *(each.summary(model.digest) for each in reviews)):
            say(f"{source}: {note}")
        print(f"{source}: {case.reading.headline()} ({report})", flush=True)
    table = pd.concat([row for _, row in sorted(rows, key=lambda each: each[0])])
    table["rank"] = range(1, len(table) + 1)
    worklist.write({WORKLIST: to_csv(table)})
    say(f"The worklist is {worklist.path(WORKLIST)}. {NOTICE}")
    if failures:
        raise Exit(2)


def _find_scans(given: list[Path], out: Path, failures: list[str]) -> dict[str, _Scan]:
    """By ``volume_key``. One that fails is named, and the others still get their answer."""
    from uncertainty_core.inputs.file import DAMAGED
    from uncertainty_core.inputs.volumes.read import load_volume, survey
    from uncertainty_core.review.case import code_of
    from uncertainty_core.server.intake import stack_source
    from uncertainty_core.server.uploads import volume_key

    def fail(message: str) -> None:
        failures.append(message)
        complain(message)

    def is_output(path: Path) -> bool:
        return bool(_OWN_OUTPUT.fullmatch(path.name)) and same_file(path.parent, out)

    found: dict[str, _Scan] = {}
    named = tuple(each.expanduser().as_posix() for each in given if not each.expanduser().is_dir())
    for group in _scan_groups(given, out):
        if not (files := [each for each in group if not is_output(Path(each.name))]):
            continue
        try:
            contents = survey(files)
        except InputError as error:
            fail(str(error))
            continue
        for why in contents.skipped:
            if DAMAGED in why or any(name in why for name in named):
                fail(why)
            else:
                warn(f"Skipped: {why}")
        for index in range(len(contents.stacks)):
            source = stack_source(contents.stacks, index, 0)
            load = partial(load_volume, files, index, 0)
            try:
                volume = load()
            except InputError as error:
                fail(str(error) if str(error).startswith(source) else f"{source}: {error}")
                continue
            scan = _Scan(source, code_of(volume.digest), load)
            if (first := found.setdefault(volume_key(volume), scan)) is not scan:
                say(f"{source}: the same scan as {first.source}.")
    return found


def _scan_groups(given: list[Path], out: Path) -> "list[list[File]]":
    """Each NIfTI file and zip alone, and each folder's other files together; none in ``out``."""
    from uncertainty_core.inputs.file import File
    from uncertainty_core.inputs.folders import natural_order, open_folder

    groups: dict[Path, dict[Path, File]] = defaultdict(dict)
    for top in (each.expanduser() for each in given):
        paths, is_above_out = [top], real(top) in real(out).parents
        if top.is_dir():
            files = open_folder(File(top.name, top)).by_path().values()
            paths = [each.content for each in files if isinstance(each.content, Path)]
        for path in sorted(paths, key=lambda path: natural_order(str(path))):
            file = File(path.as_posix(), path.absolute(), f"{path.as_posix()}/")
            if not (is_above_out and real(out) in real(path).parents):
                key = path if file.kind_if_any in ("nifti", "zip") else path.parent
                groups[real(key)].setdefault(real(path), file)
    return [list(group.values()) for group in groups.values()]


def _files(
    model: "Model", case: "Case", reviews: "list[Review]", dicom: bool, progress: "Progress"
) -> dict[str, bytes]:
    from uncertainty_core.figures.storage.tables import to_csv
    from uncertainty_core.review.dicom_export import why_no_dicom
    from uncertainty_core.review.map_volumes import exported_maps, maps_as_dicom, nifti_files
    from uncertainty_core.review.report import case_report
    from uncertainty_core.review.tables import slices_table

    files = {"-report.pdf": case_report(model, case, reviews)}
    files["-slices.csv"] = to_csv(slices_table(case))
    if case.reading.is_scan:
        maps = exported_maps(model, case, progress)
        files |= {f"-{name}": content for name, content in nifti_files(case, maps).items()}
        if dicom and (why := why_no_dicom(case.volume)):
            warn(f"{case.title} gets no DICOM. {why}")
        elif dicom:
            warn("The DICOM files carry the patient's name, ID and birth date.")
            files["-dicom.zip"] = maps_as_dicom(case, maps)
    return files

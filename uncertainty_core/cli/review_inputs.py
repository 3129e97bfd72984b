"""What ``doubtmap review`` is given: scans, their masks and their predictions, filed by study."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePosixPath

from uncertainty_core.cli.console import complain, say
from uncertainty_core.errors import InputError, warn
from uncertainty_core.files import real, same_file
from uncertainty_core.inputs.file import DAMAGED, File
from uncertainty_core.inputs.folders import natural_order, open_folder
from uncertainty_core.inputs.volumes.names import case_of, is_mask_of, stem_of
from uncertainty_core.inputs.volumes.read import load_volume, survey
from uncertainty_core.inputs.volumes.stacks import files_of, is_mask
from uncertainty_core.inputs.volumes.volume import Volume
from uncertainty_core.review.case import code_of
from uncertainty_core.review.prediction import with_description
from uncertainty_core.review.studies import Filing
from uncertainty_core.server.intake import stack_source
from uncertainty_core.server.uploads import volume_key

_OWN_OUTPUT = re.compile(r"(case-[0-9A-F]{6}-.+|worklist(-[0-9]+)?\.csv.*)")
_PREDICTIONS = (".npz", ".nii.gz", ".nii")  # of one case in one folder, the first is taken
_FOLDS = ("fold_*", "fold_*/validation")


@dataclass(frozen=True)
class FoundScan:
    """A scan that could be read, and is read again in its turn: not all fit in memory.

    Attributes:
        name: That of its first file.
    """

    source: str
    name: str
    digest: str
    filing: Filing
    load: Callable[[], Volume]
    mask: Sequence[File] = ()
    prediction: Sequence[File] = ()

    @property
    def code(self) -> str:
        return code_of(self.digest)


@dataclass
class Failures:
    """One scan that fails is named, and the others still get their answer."""

    messages: list[str] = field(default_factory=list)

    def add(self, error: object, source: str = "") -> None:
        message = str(error) if str(error).startswith(source) else f"{source}: {error}"
        self.messages.append(message)
        complain(message)


def find_scans(
    given: Sequence[Path], out: Path, by_folder: bool, apart: Sequence[Path], failures: Failures
) -> dict[str, FoundScan]:
    """By ``volume_key``. Nothing in ``out`` or in the paths ``apart`` is one."""
    found, masks = dict[str, FoundScan](), dict[str, list[File]]()
    named = tuple(each.as_posix() for each in given if not each.is_dir())
    for top, files in _groups(given, out, apart):
        try:
            contents = survey(files)
        except InputError as error:
            failures.add(error)
            continue
        for why in contents.skipped:
            if DAMAGED in why or any(name in why for name in named):
                failures.add(why)
            else:
                warn(f"Skipped: {why}")
        for index, stack in enumerate(contents.stacks):
            source, load = (
                stack_source(contents.stacks, index, 0),
                partial(load_volume, files, index, 0),
            )
            try:
                volume = load()
            except InputError as error:
                failures.add(error, source)
                continue
            if is_mask(stack, volume):
                masks[source] = files_of(stack, files)
                continue
            key, name = volume_key(volume), stack.files[0]
            filing = Filing.of(volume, key)
            filing = _by_folder(filing, volume, top, name) if by_folder else filing
            scan = FoundScan(source, name, volume.digest, filing, load)
            if (first := found.setdefault(key, scan)) is not scan:
                say(f"{source}: the same scan as {first.source}.")
    return _with_masks(found, masks)


def _by_folder(filing: Filing, volume: Volume, top: Path, name: str) -> Filing:
    """The first folder under ``top`` is the patient's. DICOM headers still say which study."""
    folders = Path(name).relative_to(top).parent.parts if top.is_dir() else ()
    patient = str(real(top.joinpath(*folders[:1]) if top.is_dir() else top.parent))
    if volume._origin:
        return replace(filing, patient=patient)
    when = re.sub("[0-9]+", lambda number: number[0].zfill(12), "".join(folders[1:2]))
    return Filing(patient, f"{patient}/{when}", when)


def _with_masks(found: dict[str, FoundScan], masks: dict[str, list[File]]) -> dict[str, FoundScan]:
    """A mask is compared with the scans beside it that its name fits, unless a second one does."""
    unused = dict.fromkeys(masks)
    for key, scan in found.items():
        fitting = [
            source
            for source, (first, *_) in masks.items()
            if PurePosixPath(first.name).parent == PurePosixPath(scan.name).parent
            and is_mask_of(first.name, scan.name)
        ]
        if len(fitting) == 1:
            found[key] = replace(scan, mask=masks[fitting[0]])
            unused.pop(fitting[0], None)
    for source in unused:
        warn(
            f"{source} is a mask, and no case. To be compared, it needs its scan's name and _mask."
        )
    return found


def _groups(
    given: Sequence[Path], out: Path, apart: Sequence[Path]
) -> Iterator[tuple[Path, list[File]]]:
    """Each NIfTI file and zip alone, and each folder's other files together."""
    groups: dict[Path, tuple[Path, dict[Path, File]]] = {}
    for top in given:
        paths = [top]
        left_out = {real(each) for each in (out, *apart) if real(top) in real(each).parents}
        if top.is_dir():
            files = open_folder(File(top.name, top)).by_path().values()
            paths = [each.content for each in files if isinstance(each.content, Path)]
        for path in sorted(paths, key=lambda path: natural_order(str(path))):
            is_output = _OWN_OUTPUT.fullmatch(path.name) and same_file(path.parent, out)
            is_predicted = apart and path.suffix in (".npz", ".pkl", ".json")
            if not (is_output or is_predicted or left_out & {real(path), *real(path).parents}):
                file = File(path.as_posix(), path.absolute(), f"{path.as_posix()}/")
                key = path if file.kind_if_any in ("nifti", "zip") else path.parent
                groups.setdefault(real(key), (top, {}))[1].setdefault(real(path), file)
    return ((top, list(files.values())) for top, files in groups.values())


def with_predictions(
    found: dict[str, FoundScan], given: Sequence[Path], failures: Failures
) -> dict[str, FoundScan]:
    """The scans that have one, by nnU-Net's names. Files that are named for a lone scan are its."""
    by_case: dict[str, list[Path]] = defaultdict(list)
    for path in given:
        if not path.exists():
            raise InputError(f"There is no {path}. Check the path after --prediction.")
        for each in _folds_in(path) if path.is_dir() else [path]:
            by_case[stem_of(each.name)].append(each)
    firsts = {case_of(x.name)[0] for x in found.values() if not case_of(x.name)[1]}
    matched = {}
    for key, scan in found.items():
        case, channel = case_of(scan.name)
        paths = by_case.get(stem_of(scan.name)) or by_case.get(case, [])
        if len(found) == 1 and not any(path.is_dir() for path in given):
            paths = list(given)
        if channel and case in firsts and stem_of(scan.name) not in by_case:
            say(f"{scan.source}: another channel of {case}, which is shown on its first.")
        elif not paths:
            failures.add(f"no prediction is called {case}.npz or {case}.nii.gz.", scan.source)
        else:
            files = [File(path.as_posix(), path.absolute()) for path in dict.fromkeys(paths)]
            matched[key] = replace(scan, prediction=with_description(files))
    return matched


def _folds_in(folder: Path) -> Iterator[Path]:
    """Its ``fold_N`` folders' files, if it has any, and else its own."""
    folds = sorted(x for pattern in _FOLDS for x in folder.glob(pattern) if x.is_dir())
    for each in folds or [folder]:
        names = (path for suffix in reversed(_PREDICTIONS) for path in each.glob(f"*{suffix}"))
        yield from {stem_of(path.name): path for path in names}.values()

"""From a visitor's files to their volumes, with a message on each file that gives no new one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Literal

from uncertainty_core.errors import InputError
from uncertainty_core.inputs.file import File
from uncertainty_core.inputs.volumes.names import case_of, stem_of
from uncertainty_core.inputs.volumes.read import load_volume, survey
from uncertainty_core.inputs.volumes.stacks import Contents, Stack, files_of, is_mask
from uncertainty_core.inputs.volumes.volume import Volume
from uncertainty_core.progress import Progress
from uncertainty_core.review.lesion_reading import LesionReading
from uncertainty_core.review.prediction import combine_folds, read_predicted
from uncertainty_core.server.uploads import Attachment, Upload, UploadBatch, Uploads, volume_key

MAX_OFFERED = 60
PREVIEW_ABOVE_BYTES = 2**23


@dataclass(frozen=True)
class IntakeMessage:
    """A sentence that names files, so it is for the screen only."""

    kind: Literal["problem", "note"]
    text: str


@dataclass(eq=False)
class Intake:
    """Each step leaves its batch ready for the next, so a page may be interrupted between any two.

    Attributes:
        messages: They pile up until the visitor dismisses them.
    """

    uploads: Uploads
    messages: Sequence[IntakeMessage] = field(default=(), init=False)

    def receive(self, files: Sequence[Upload]) -> None:
        """An .npz is the prediction of the scan with its name, or of the only other file."""
        described = [each for each in files if PurePosixPath(each.name).name == "dataset.json"]
        folds = [each for each in files if each.name.lower().endswith(".npz")]
        scans = [each for each in files if each not in (*folds, *described)] if folds else files
        by_scan = defaultdict(list)
        for fold in folds:
            named = [x.name for x in scans if case_of(x.name) == (stem_of(fold.name), 0)]
            scan = scans[0].name if len(scans) == 1 else "".join(named[:1])
            by_scan[scan, "" if scan else stem_of(fold.name)].append(fold)
        for (scan, _), own in by_scan.items():
            self.offer([each.file for each in (*own, *described[:1])], scan)
        try:
            if scans:
                self.uploads.hold(scans)
        except InputError as error:
            self._not_opened(_name_range([each.name for each in scans]), error)

    def offer(self, files: Sequence[File], scan: str = "", is_mask: bool = False) -> None:
        source = _name_range([each.name for each in files])
        try:
            self.uploads.attach(Attachment(source, files, is_mask, scan))
        except InputError as error:
            self._not_opened(source, error)

    def key_of(self, source: str) -> str | None:
        """The open volume's that came from there."""
        return next((key for key, each in self.uploads.sources.items() if each == source), None)

    def predict(self, attachment: Attachment, key: str, progress: Progress) -> None:
        """Make it that volume's prediction. If it is refused, it stays on offer for another."""
        volume = self.uploads.volumes[key]

        def read() -> LesionReading:
            return read_predicted(combine_folds(attachment.files, None, progress, volume), volume)

        try:
            self.uploads.add_prediction(key, read)
        except InputError as error:
            attachment.scan = ""
            self._not_opened(attachment.source, error)
        else:
            self.uploads.detach(attachment)

    def preview(self, batch: UploadBatch) -> Volume | None:
        """One plane of a large NIfTI file, to be on the screen while the rest is decoded."""
        from uncertainty_core.inputs.volumes.nifti import middle_plane

        (first, *others), is_large = (
            batch.files,
            len(batch.uploads[0].content) > PREVIEW_ABOVE_BYTES,
        )
        with suppress(InputError):  # which is said when it is opened
            if is_large and not others and first.kind == "nifti":
                return middle_plane(first)
        return None

    def read_headers(self, batch: UploadBatch) -> None:
        try:
            contents = survey(batch.files)
        except InputError as error:
            self._not_opened(_name_range([each.name for each in batch.uploads]), error)
            batch.contents = Contents((), ())
        else:
            self._report_unused_files(batch, contents)
            if _needs_choosing(contents.stacks):
                batch.undecided = range(len(contents.stacks))
            else:
                batch.wanted = dict.fromkeys(range(len(contents.stacks)), 0)
            batch.contents = contents
        self._release_if_done(batch)

    def decide(self, batch: UploadBatch, offered: Sequence[int], frames: Mapping[int, int]) -> None:
        """Of the stacks that were ``offered``, open those in ``frames``."""
        offered = [index for index in offered if index in batch.undecided]  # a tab may be behind
        batch.wanted = batch.wanted | {index: frames[index] for index in offered if index in frames}
        batch.undecided = [index for index in batch.undecided if index not in offered]
        for index in offered:
            if index not in frames:
                self._report("note", f"Not chosen: {source_of(batch, index)}.")
        self._release_if_done(batch)

    def open(self, batch: UploadBatch, index: int, frame: int) -> str | None:
        """Decode a stack that is wanted. Returns the volume's key, if it could be opened."""
        assert batch.contents
        source, key = source_of(batch, index, frame), None
        try:
            volume = load_volume(batch.files, index, frame)
            before, sources = self.uploads.volumes, self.uploads.sources
            if is_mask(stack := batch.contents.stacks[index], volume):
                self.offer(files_of(stack, batch.files), is_mask=True)
                if not (before or batch.wanted.keys() - {index}):
                    self._report("note", f"{source} is a mask. Add the scan that it outlines.")
            else:
                key = self.uploads.add_volume(volume, source)
        except InputError as error:
            self._not_opened(source, error)
        else:
            twin = next((each for each in before.values() if each.digest == volume.digest), None)
            if key in before:
                self._report("note", f"{source} is open already, as {sources[key]}.")
            elif key and twin is not None:
                self._report(
                    "note",
                    f"{source} has the voxels of {sources[volume_key(twin)]} under another header. "
                    "Each gets maps on its own grid; they share their code, label and reviews.",
                )
        batch.wanted = {other: each for other, each in batch.wanted.items() if other != index}
        self._release_if_done(batch)
        return key

    def _report_unused_files(self, batch: UploadBatch, contents: Contents) -> None:
        self._report("problem", *contents.skipped)
        if contents.hidden:
            self._report("note", f"Passed over as hidden files: {', '.join(contents.hidden)}.")
        if contents.spare:
            self._report(
                "note", f"Left out as repeats of other images: {', '.join(contents.spare)}."
            )
        names = [*contents.hidden, *contents.spare, *contents.skipped]
        names += [name for stack in contents.stacks for name in stack.files]
        for upload in batch.uploads:
            is_zip = upload.content.startswith(b"PK")
            if is_zip and not any(name.startswith(upload.name) for name in names):
                self._report("problem", f"{upload.name} is an empty zip. Pack the scan again.")

    def _not_opened(self, source: str, error: InputError) -> None:
        is_named = str(error).startswith(source)
        self._report("problem", str(error) if is_named else f"{source} was not opened. {error}")

    def _report(self, kind: Literal["problem", "note"], *texts: str) -> None:
        added = (IntakeMessage(kind, text) for text in texts)
        self.messages = tuple(dict.fromkeys([*self.messages, *added]))

    def _release_if_done(self, batch: UploadBatch) -> None:
        if not batch.undecided and not batch.wanted:
            self.uploads.release(batch)


def source_of(batch: UploadBatch, index: int, frame: int | None = None) -> str:
    assert batch.contents
    return stack_source(batch.contents.stacks, index, frame)


def stack_source(stacks: Sequence[Stack], index: int, frame: int | None = None) -> str:
    """Where a stack comes from, in words that tell it from the others."""
    stack, patients = stacks[index], _patients(stacks)
    is_named_by_title = stack.uid is None and len(stack.files) == 1  # with its part of a TIFF
    parts = [stack.title if is_named_by_title else _name_range(stack.files)]
    if stack.patient and patients > 1:
        parts.append(f"patient {stack.patient} of {patients}")
    if stack.uid is not None:
        parts.append(stack.title)
    if frame is not None and stack.frames > 1:
        parts.append(f"frame {frame}")
    return " · ".join(parts)


def suggested(stacks: Sequence[Stack]) -> set[int]:
    """The series that a lesion model reads, and all that is neither DICOM nor perhaps a preview."""
    ranked = sorted(range(len(stacks)), key=lambda index: (_preference(stacks[index]), -index))
    best = {stacks[index].patient: index for index in ranked if stacks[index].patient}
    others = {index for index, stack in enumerate(stacks) if not stack.patient}
    if best:
        others = {index for index in others if not stacks[index].beside_scans}
    read = {index for index, x in enumerate(stacks) if x.patient and any(_preference(x)[:2])}
    return {*best.values(), *read, *others}


def _preference(stack: Stack) -> tuple[int, ...]:
    """FLAIR, then T1, as the lesion model reads those; then the largest. Never a localiser."""
    title = stack.title.lower() if stack.slices >= 8 else ""
    return "flair" in title, "t1" in title or "mprage" in title, stack.slices


def _needs_choosing(stacks: Sequence[Stack]) -> bool:
    return (
        len(stacks) > MAX_OFFERED
        or sum(stack.uid is not None for stack in stacks) > 1
        or any(stack.frames > 1 for stack in stacks)
        or len(suggested(stacks)) < len(stacks)
    )


def _patients(stacks: Sequence[Stack]) -> int:
    return len({stack.patient for stack in stacks if stack.patient})


def _name_range(names: Sequence[str]) -> str:
    if len(names) == 1:
        return names[0]
    first, last = PurePosixPath(names[0]), PurePosixPath(names[-1])
    return f"{first} to {last.name if last.parent == first.parent else last} ({len(names):,} files)"

"""A file on disk, in memory or in a zip, and what kind of file its content says it is."""

import gzip
import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO, Any, Literal, Self, cast

from uncertainty_core.errors import InputError, reason
from uncertainty_core.inputs import limits
from uncertainty_core.inputs.trees import Within, folder_files, is_stray, natural_order, zip_name

FileKind = Literal["common picture", "picture", "dicom", "nifti", "zip"]

_FOREIGN = "Convert it to DICOM or to a single .nii file."
_REPACK = "Unpack it, or pack it as a zip."
_NO_SCAN = "If it holds a picture that you need, export that as PNG."
# By offset and signature: a kind, or what the file is and what to do about it. The first one wins.
_SIGNATURES: tuple[tuple[int, bytes, FileKind | tuple[str, str]], ...] = (
    (128, rb"DICM", "dicom"),  # before TIFF, which its preamble may imitate
    (0, rb"\x89PNG|\xff\xd8\xff", "common picture"),
    (0, rb"RIFF....WEBP|II[*+]\0|MM\0[*+]|GIF8|BM....\0\0\0\0|P[1-6f]\s", "picture"),
    (4, rb"ftyp(hei[cxms]|hev[cx]|mif1|msf1|avi[fs])", "picture"),
    (0, rb"PK\x03\x04|PK\x05\x06", "zip"),
    (344, rb"n\+1\0", "nifti"),
    (4, rb"n\+2\0", "nifti"),
    (0, rb".{344}ni1\0|....ni2\0", ("the header of a two-file NIfTI", _FOREIGN)),
    (0, rb"\x5c\x01\0\0|\0\0\x01\x5c", ("an Analyze header, or a NIfTI file cut short", _FOREIGN)),
    (0, rb"CDF[\x01\x02]|\x89HDF", ("a MINC or HDF file", _FOREIGN)),
    (0, rb"NRRD", ("an NRRD file", _FOREIGN)),
    (0, rb"%PDF", ("a PDF document", "Export the picture in it as PNG.")),
    (0, rb"(<\?xml.*)?<svg", ("an SVG drawing", "Export it as PNG.")),
    (4, rb"ftyp", ("a video", "Save one frame of it as PNG.")),
    (0, rb"\xd0\xcf\x11\xe0|\{\\rtf", ("an office document, not a picture or scan", _NO_SCAN)),
    (257, rb"ustar", ("a tar archive", _REPACK)),
    (0, rb"7z\xbc\xaf|Rar!\x1a", ("a 7z or RAR archive", _REPACK)),
    # Without a preamble, DICOM starts with an early element of group 2 or 8, in either byte order.
    (0, rb"(DICM)?([\x02\x08]\0.\0|\0\x08\0.)([A-Z]{2}|.\0\0\0)", "dicom"),
)
# Documents that are zips inside, by a member that tells them. The first one wins.
_ZIPPED_DOCUMENTS = {
    "word/document.xml": "a Word document",
    "xl/workbook.xml": "an Excel workbook",
    "ppt/presentation.xml": "a PowerPoint presentation",
    "[Content_Types].xml": "an office document",
    "META-INF/container.xml": "an e-book",
    "mimetype": "an office document",
    "Index/Document.iwa": "a Pages, Numbers or Keynote document",
}
DAMAGED = "is cut short or damaged"
UNKNOWN = "is not a picture or scan that Doubtmap reads"
FORMATS = "a PNG, JPEG, HEIC, AVIF, WebP, BMP or TIFF picture, DICOM or NIfTI"


@dataclass(frozen=True, eq=False)
class File:
    """Content under the ``name`` that messages call it by. Gzip is undone on the way.

    If it is a zip, ``prefix`` goes before its members' names, and keeps them apart from another's.
    """

    name: str
    content: bytes | Path | tuple[zipfile.ZipFile, zipfile.ZipInfo] = field(repr=False)
    prefix: str = ""

    @classmethod
    def of(cls, source: Any) -> Self:
        """From a path, bytes or an open binary file."""
        if isinstance(source, bytes | bytearray | memoryview):
            return cls("The file", bytes(source))
        if not hasattr(source, "read"):
            path = Path(source).expanduser().absolute()
            return cls(path.name, path)
        named = isinstance(getattr(source, "name", None), str)
        name = Path(source.name).name if named else "The file"
        try:
            # A buffer that was just written, or read once already, stands at its end.
            if getattr(source, "seekable", lambda: False)():
                source.seek(0)
            content = source.read()
        except (OSError, ValueError) as error:
            raise InputError(f'Cannot read {name}: {reason(error)}. Open it with "rb".') from error
        if not isinstance(content, bytes):
            raise InputError(f'{name} was opened as text. Open it with "rb".')
        return cls(name, content)

    @property
    def is_folder(self) -> bool:
        return isinstance(self.content, Path) and self.content.is_dir()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The content. Whatever goes wrong inside the block is reported as damage to it."""
        with ExitStack() as stack, reading(self.name):
            stream = stack.enter_context(self._raw())
            packed = stream.read(3) == b"\x1f\x8b\x08"
            stream.seek(0)
            yield cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if packed else stream

    @cached_property
    def kind(self) -> FileKind:
        """Raises an ``InputError`` for anything that Doubtmap does not read."""
        with self.open() as stream:
            head = stream.read(544)
        if not head:
            raise InputError(f"{self.name} is empty. Use {FORMATS}.")
        for offset, signature, kind in _SIGNATURES:
            if re.match(signature, head[offset:], re.DOTALL):
                if isinstance(kind, tuple):
                    raise InputError(f"{self.name} is {kind[0]}. {kind[1]}")
                if kind == "zip" and (document := self._zipped_document()):
                    raise InputError(
                        f"{self.name} is {document}, not a picture or scan. {_NO_SCAN}"
                    )
                return kind
        raise InputError(f"{self.name} {UNKNOWN}. Use {FORMATS}.")

    def _zipped_document(self) -> str | None:
        with suppress(InputError), self.open() as stream:  # damage is reported on unpacking
            names = set(zipfile.ZipFile(stream).namelist())
            return next((what for name, what in _ZIPPED_DOCUMENTS.items() if name in names), None)
        return None

    def _raw(self) -> IO[bytes]:
        if isinstance(self.content, bytes):
            return io.BytesIO(self.content)
        if isinstance(self.content, tuple):
            if self.content[1].flag_bits & 1:
                raise InputError(f"{self.name} is protected by a password. Zip it without one.")
            return self.content[0].open(self.content[1])
        try:
            limits.check_bytes(self.name, self.content.stat().st_size)
            return self.content.open("rb")
        except InputError:
            raise
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot read {self.name}: {reason(error)}. Check the path."
            ) from error


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Report any failure as damage: a decoder raises whatever the damage happens to trip."""
    try:
        yield
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(f"{name} does not fit in memory. Shrink or crop it.") from error
    except Exception as error:
        raise damaged(name, reason(error)) from error


def damaged(name: str, cause: str) -> InputError:
    return InputError(f"{name} {DAMAGED} ({cause}). Save or copy it again.")


def unpacked(
    files: Sequence[File], within: Within = None
) -> tuple[list[File], list[str], list[str]]:
    """Replace each folder and zip by what it holds. Nothing is written.

    Returns:
        The files; why any zip could not be opened; and the names of hidden and system files.
    """
    found, failed, hidden = list[File](), list[str](), list[str]()
    for file in files:
        if isinstance(file.content, Path) and file.is_folder:
            paths, _ = folder_files(file.content, within)
            found += [File(path.relative_to(file.content).as_posix(), path) for path in paths]
        elif _kind_if_any(file) == "zip":
            try:
                members = _members(file)
            except InputError as error:
                failed.append(str(error))
                continue
            for member in members:
                if _is_hidden(member.name.removeprefix(file.prefix)):
                    hidden.append(member.name)
                else:
                    found.append(member)
        elif len(files) > 1 and _is_hidden(file.name) and not _kind_if_any(file):
            hidden.append(file.name)
        else:
            found.append(file)
        limits.check_files(file.name, len(found))
    return sorted(found, key=lambda file: natural_order(file.name)), failed, hidden


def _kind_if_any(file: File) -> FileKind | None:
    try:
        return file.kind
    except InputError:
        return None


def _is_hidden(name: str) -> bool:
    return any(is_stray(part) for part in PurePosixPath(name).parts if part != "..")


def _members(file: File) -> list[File]:
    with reading(file.name):
        try:
            archive = zipfile.ZipFile(file._raw())
        except zipfile.BadZipFile as error:  # which says, of a zip, that it "is not a zip file"
            raise damaged(file.name, "its list of files cannot be read") from error
    limits.check_files(file.name, len(archive.infolist()))
    # zipfile never gives more of a member than the size declared here.
    limits.check_bytes(file.name, sum(member.file_size for member in archive.infolist()))
    return [
        File(file.prefix + zip_name(member), (archive, member))
        for member in archive.infolist()
        if not member.is_dir()
    ]

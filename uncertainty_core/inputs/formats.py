"""The formats of pictures and scans, by their first bytes. A new picture format is one line."""

from typing import Literal, NamedTuple

FileKind = Literal["common picture", "picture", "dicom", "nifti", "zip"]
"""A common picture's decoder is trusted with a user's own file, outside a worker."""


class FileFormat(NamedTuple):
    """``signature`` is a pattern for a file's start. A data set's images are found by ``suffixes``.

    Only the decoders that are named under ``pillow`` are used: others (EPS) start other programs.
    """

    kind: FileKind
    signature: bytes
    suffixes: str = ""
    pillow: str = ""


# Canon, Phase One, Olympus, Panasonic, Fujifilm, Minolta and Sigma. The others are told by tags.
_RAW_FILES = (
    rb"II\*\0....CR\x02\0|....ftypcrx |II....HEAPCCDR|.{8}(IIII.waR|MMMMRaw)|IIR[OS]|MMOR|IIU\0"
    rb"|FUJIFILMCCD-RAW|\0MRM|FOVb"
)

FILE_FORMATS = (  # the first that matches wins
    FileFormat("dicom", rb".{128}DICM", ".dcm .dicom .ima"),  # its preamble may imitate a TIFF
    FileFormat("common picture", rb"\x89PNG", ".png", "PNG"),
    FileFormat("common picture", rb"\xff\xd8\xff", ".jpg .jpeg .jfif", "JPEG"),
    FileFormat("picture", rb"RIFF....WEBP", ".webp", "WEBP"),
    FileFormat("picture", rb"BM....\0\0\0\0", ".bmp", "BMP"),
    FileFormat("picture", b"(?!%b)(II[*+]\0|MM\0[*+])" % _RAW_FILES, ".tif .tiff", "TIFF"),
    FileFormat("picture", rb"GIF8", ".gif", "GIF"),
    FileFormat("picture", rb"P[1-6f]\s", ".ppm .pgm", "PPM"),
    FileFormat(
        "picture", rb"....ftyp(hei[cxms]|hev[cx]|mif1|msf1|avi[fs])", ".heic .heif .avif", "AVIF"
    ),
    FileFormat("zip", rb"PK\x03\x04|PK\x05\x06"),
    FileFormat("nifti", rb".{344}n\+1\0|....n\+2\0"),
    # Without a preamble, DICOM starts with an early element of group 2 or 8, in either byte order.
    FileFormat("dicom", rb"(DICM)?([\x02\x08]\0.\0|\0\x08\0.)([A-Z]{2}|.\0\0\0)"),
)
SUFFIXES = {suffix for each in FILE_FORMATS for suffix in each.suffixes.split()}
FORMATS = "a PNG, JPEG, HEIC, AVIF, WebP, BMP or TIFF picture, DICOM or NIfTI"

_CONVERT = "Convert it to DICOM or to a single .nii file."
_REPACK = "Unpack it, or pack it as a zip."
NO_SCAN = "not a picture or scan. If it holds a picture that you need, export that as PNG."
RAW = (
    "a camera raw file (DNG, NEF, CR2, ARW or the like), which is not yet a picture. "
    "Develop it in a photo editor, and export it as JPEG."
)


def hdr(kind: str) -> str:
    return (
        f"an HDR picture ({kind}), and models take only ordinary (SDR) ones. "
        "Export it from a photo editor as JPEG or PNG in sRGB."
    )


# What other files are, and what to do about it.
REFUSED = {
    _RAW_FILES: RAW,
    rb"#\?(RADIANCE|RGBE)": hdr("Radiance"),
    rb"v/1\x01": hdr("OpenEXR"),
    rb"PF\s": hdr("PFM"),
    rb"\xff\x0a|\0\0\0\x0cJXL |II\xbc": "a JPEG XL or JPEG XR picture. Export it as JPEG or PNG.",
    rb".{344}ni1\0|....ni2\0": f"the header of a two-file NIfTI. {_CONVERT}",
    rb"\x5c\x01\0\0|\0\0\x01\x5c": f"an Analyze header, or a NIfTI file cut short. {_CONVERT}",
    rb"CDF[\x01\x02]|\x89HDF": f"a MINC or HDF file. {_CONVERT}",
    rb"NRRD": f"an NRRD file. {_CONVERT}",
    rb"%PDF": "a PDF document. Export the picture in it as PNG.",
    rb"(<\?xml.*)?<svg": "an SVG drawing. Export it as PNG.",
    rb"....ftyp": "a video. Save one frame of it as PNG.",
    rb"\xd0\xcf\x11\xe0|\{\\rtf": f"an office document, {NO_SCAN}",
    rb".{257}ustar": f"a tar archive. {_REPACK}",
    rb"7z\xbc\xaf|Rar!\x1a": f"a 7z or RAR archive. {_REPACK}",
}
# Documents that are zips inside, by a member that tells them. The first one wins.
ZIPPED_DOCUMENTS = {
    "word/document.xml": "a Word document",
    "xl/workbook.xml": "an Excel workbook",
    "ppt/presentation.xml": "a PowerPoint presentation",
    "[Content_Types].xml": "an office document",
    "META-INF/container.xml": "an e-book",
    "mimetype": "an office document",
    "Index/Document.iwa": "a Pages, Numbers or Keynote document",
}

"""How large an input may be. Each check needs only a header, and comes before any decoding."""

from uncertainty_core.errors import InputError

MAX_PIXELS = 80_000_000
MAX_JPEG_PIXELS = 250_000_000  # since it can be decoded at reduced size
MAX_VOXELS = 250_000_000  # counting each colour of a voxel
MAX_SIDE = 8192  # of a volume, in any direction
MAX_FILES = 20_000
MAX_BYTES = 2 * 2**30  # of a file, or of all in an archive, once unpacked
MAX_MEMBER_BYTES = 2**29  # of one image in a data set's archive
MAX_ROWS = 1_000_000  # of a table, below its header
MAX_TITLE_ROWS = 20


def check_picture(name: str, height: int, width: int, most: int = MAX_PIXELS) -> None:
    if height * width > most:
        raise too_many_pixels(name, most)


def too_many_pixels(name: str, most: int = MAX_PIXELS) -> InputError:
    return InputError(f"{name} has over {most // 10**6} megapixels. Shrink or crop it.")


def check_volume(name: str, slices: int, height: int, width: int, colours: int = 1) -> None:
    if slices * height * width * colours > MAX_VOXELS or max(slices, height, width) > MAX_SIDE:
        raise InputError(
            f"{name} is too large, at {width:,} x {height:,} x {slices:,} voxels: the limit is "
            f"{MAX_VOXELS // 10**6} million, and {MAX_SIDE:,} a side. Crop or resample it."
        )


def check_bytes(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{name} is too large: it holds or unpacks to over the limit of {MAX_BYTES >> 30} GB. "
            "Take out the one image or volume that you need."
        )


def check_rows(name: str, count: int) -> None:
    if count > MAX_ROWS:
        raise InputError(f"{name} has over the limit of {MAX_ROWS:,} rows. Split it into parts.")


def check_files(name: str, count: int) -> None:
    if count > MAX_FILES:
        raise InputError(f"{name} holds over {MAX_FILES:,} files. Give one study at a time.")

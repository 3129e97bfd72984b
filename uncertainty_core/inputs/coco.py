"""Images and their true boxes, from a COCO annotation file."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic import BaseModel, FiniteFloat, ValidationError

from uncertainty_core.errors import InputError, reason
from uncertainty_core.inputs.datasets.dataset import Dataset, Item
from uncertainty_core.inputs.image import Image
from uncertainty_core.inputs.read import decode_image, read_file
from uncertainty_core.inputs.source import File

Corners = tuple[float, float, float, float]
"""Left, top, right and bottom, in pixels."""
Id = int | str


class _Image(BaseModel):
    id: Id
    file_name: str
    width: int | None = None
    height: int | None = None


class _Annotation(BaseModel):
    image_id: Id
    category_id: Id
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    iscrowd: bool = False


class _Category(BaseModel):
    id: Id
    name: str


class _File(BaseModel):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


@dataclass(frozen=True, eq=False)
class Scenes:
    """``boxes`` has each image's category names and corners. There are no crowds or empty boxes."""

    images: Dataset
    boxes: dict[Item, list[tuple[str, Corners]]]


def read_coco(path: Path) -> Scenes:
    """The images are looked for beside the file, in ``images``, and where COCO itself has them."""
    try:
        content = _File.model_validate_json(read_file(path).removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        raise InputError(
            f"{path.name} is not COCO JSON ({reason(error)}). It needs images, categories, and "
            "annotations with a bbox."
        ) from error
    names, found = {x.id: x.name for x in content.categories}, defaultdict(list)
    known = {image.id for image in content.images}
    for number, each in enumerate(content.annotations):
        if each.category_id not in names or each.image_id not in known:
            raise InputError(
                f"{path.name}, annotation {number + 1}, names an image or a category that the "
                "file does not list. Correct it."
            )
        left, top, width, height = each.bbox
        if width > 0 and height > 0 and not each.iscrowd:
            found[each.image_id].append(
                (names[each.category_id], (left, top, left + width, top + height))
            )
    folder = _image_folder(path, [image.file_name for image in content.images])
    boxes = {
        Item(x.file_name, partial(_read, folder / x.file_name, x)): found[x.id]
        for x in content.images
    }
    return Scenes(Dataset(path.resolve().parent.name, tuple(boxes)), boxes)


def _read(path: Path, listed: _Image) -> Image:
    image = decode_image(File(listed.file_name, path))
    if listed.height and listed.width and image.size != (listed.height, listed.width):
        raise InputError(
            f"{listed.file_name} is not the size that its boxes were drawn for, perhaps because it "
            "was resized or is turned by its EXIF tag. Export it again."
        )
    return image


def _image_folder(path: Path, names: list[str]) -> Path:
    here = path.resolve().parent
    for folder in (
        here,
        here / "images",
        here.parent / "images",
        here.parent / path.stem.rpartition("_")[2],
    ):
        if any((folder / name).is_file() for name in names[:20]):
            return folder
    raise InputError(
        f"None of the images that {path.name} lists was found. Put them beside it, or in a folder "
        'called "images".'
    )

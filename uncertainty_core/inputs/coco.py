"""Images and their true boxes, from a COCO annotation file."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, ValidationError

from uncertainty_core.errors import InputError, counted, reason, some, warn
from uncertainty_core.inputs.datasets.dataset import Dataset, Item
from uncertainty_core.inputs.datasets.manifest import exists, located
from uncertainty_core.inputs.file import File
from uncertainty_core.inputs.image import Image
from uncertainty_core.inputs.read import decode_image, read_file
from uncertainty_core.inputs.spelling import normalise_text, whole_number
from uncertainty_core.text import text_of

Corners = tuple[float, float, float, float]
"""Left, top, right and bottom, in pixels."""
Id = Annotated[int | str, AfterValidator(lambda id: whole_number(str(id).strip()))]
"""Tools write the same id as 7 in one list and as "7" in another."""
Coordinate = Annotated[float, Field(gt=-1e9, lt=1e9)]
_MISFIT = (
    "Kept {} of {}, though under a pixel or over the image's edge: {}. A bbox is left, top, "
    "width and height, in pixels."
)


class _CocoImage(BaseModel):
    id: Id
    file_name: str
    width: int | None = None
    height: int | None = None


class _Annotation(BaseModel):
    image_id: Id
    category_id: Id
    bbox: tuple[Coordinate, Coordinate, Coordinate, Coordinate]
    iscrowd: bool = False


class _Category(BaseModel):
    id: Id
    name: str


class _CocoFile(BaseModel):
    images: list[_CocoImage]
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
        content = _CocoFile.model_validate_json(text_of(read_file(path))[0])
    except ValidationError as error:
        raise InputError(
            f"{path.name} is not COCO JSON ({reason(error)}). It needs images, categories, and "
            "annotations with a bbox."
        ) from error
    _check_distinct(path, "image", ((x.id, x.file_name) for x in content.images))
    _check_distinct(path, "category", ((x.id, x.name) for x in content.categories))
    names, found = {x.id: normalise_text(x.name) for x in content.categories}, defaultdict(list)
    known, doubts = {image.id: image for image in content.images}, defaultdict(list)
    for number, each in enumerate(content.annotations):
        if each.category_id not in names or each.image_id not in known:
            raise InputError(
                f"{path.name}, annotation {number + 1}, names an image or a category that the "
                "file does not list. Correct it."
            )
        left, top, width, height = each.bbox
        if each.iscrowd:
            doubts["Left out {} of {}, marked as a crowd: {}."].append(number + 1)
        elif width <= 0 or height <= 0:
            doubts["Left out {} of {}, with no area: {}."].append(number + 1)
        else:
            corners = left, top, left + width, top + height
            found[each.image_id].append((names[each.category_id], corners))
            if not _fits(corners, known[each.image_id]):
                doubts[_MISFIT].append(number + 1)
    for doubt, numbers in doubts.items():
        which = some(f"annotation {number}" for number in numbers)
        warn(doubt.format(counted(len(numbers), "box"), path.name, which))
    listed = Counter(image.file_name for image in content.images)
    if repeats := [name for name, count in listed.items() if count > 1]:
        warn(f"{path.name} lists {some(repeats)} more than once, and every entry is used.")
    folder = _image_folder(path, list(listed))
    boxes = {
        Item(x.file_name, partial(_read, located(folder, x.file_name), x)): found[x.id]
        for x in content.images
    }
    return Scenes(Dataset(path.resolve().parent.name, tuple(boxes)), boxes)


def _check_distinct(path: Path, kind: str, entries: Iterable[tuple[Id, str]]) -> None:
    first: dict[Id, str] = {}
    for number, name in entries:
        if first.setdefault(number, name) != name:
            raise InputError(
                f'{path.name} gives the {kind} id {number} to both "{first[number]}" and "{name}", '
                "so their boxes cannot be told apart. Give each its own."
            )


def _fits(corners: Corners, image: _CocoImage) -> bool:
    """Shares of the image, or corners in place of a size, are the usual reasons why not."""
    left, top, right, bottom = corners
    beyond = -left, -top, right - (image.width or right), bottom - (image.height or bottom)
    return max(right - left, bottom - top) > 1 and max(beyond) <= 2


def _read(path: Path, listed: _CocoImage) -> Image:
    if not exists(path):
        raise InputError(f"Cannot read {listed.file_name}: no such file. Check the path.")
    image = decode_image(File(listed.file_name, path))
    size = image.reduced_from or image.size
    if listed.height and listed.width and size != (listed.height, listed.width):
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
        if any(exists(located(folder, name)) for name in names):
            return folder
    raise InputError(
        f"None of the images that {path.name} lists was found. Put them beside it, or in a folder "
        'called "images".'
    )

"""The ImageFolder layout: ``[split/]class/file``."""

from functools import partial
from pathlib import PurePosixPath

from uncertainty_core.errors import warn
from uncertainty_core.inputs.datasets.dataset import SPLIT_NAMES, Item, some
from uncertainty_core.inputs.image import Image
from uncertainty_core.inputs.read import decode_image
from uncertainty_core.inputs.source import File
from uncertainty_core.inputs.trees import Tree, natural_order, read_member

SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".heic", ".heif", ".avif", ".webp", ".bmp", ".gif"}
SUFFIXES |= {".tif", ".tiff", ".ppm", ".pgm", ".dcm", ".dicom", ".ima"}
_NOTES = {"readme", "license", "licence", "copying", "notice"}


def image_folder_items(tree: Tree) -> list[Item]:
    """Items from the pictures in a tree. Pictures outside any class folder have no label."""
    paths = sorted(filter(_may_be_picture, tree), key=lambda path: natural_order(str(path)))
    depth = _wrapper_depth(paths)
    tops = {path.parts[depth] for path in paths if len(path.parts) > depth + 1}
    splits = {top: SPLIT_NAMES[top.lower()] for top in tops if top.lower() in SPLIT_NAMES}
    # "train" is also a kind of vehicle: alone among other folders, it is a class.
    if len(splits) < min(2, len(tops)):
        splits = {}
    elif others := sorted(tops - set(splits)):
        warn(f"Skipped {some(others)}: beside split folders, but not named as one.")

    items = []
    for path in paths:
        name = "/".join(path.parts[depth:]).encode(errors="replace").decode()  # may not be UTF-8
        folders = name.split("/")[:-1]
        split = splits.get(folders[0]) if folders else None
        if splits and split is None:
            continue
        label = next(iter(folders[1:] if splits else folders), None)
        items.append(Item(name, partial(_read, tree, path, name), label, split=split))
    return items


def _read(tree: Tree, path: PurePosixPath, name: str) -> Image:
    return decode_image(File(name, read_member(tree, path)))


def _may_be_picture(path: PurePosixPath) -> bool:
    return path.suffix.lower() in SUFFIXES or not (path.suffix or path.name.lower() in _NOTES)


def _wrapper_depth(paths: list[PurePosixPath]) -> int:
    """How many leading folders all pictures share, as an archive's top folder."""
    depth = 0
    while paths and all(len(path.parts) > depth + 1 for path in paths):
        names = {path.parts[depth] for path in paths}
        if len(names) > 1 or names.pop().lower() in SPLIT_NAMES:
            break
        depth += 1
    return depth

"""The ImageFolder layout: ``[split/]class/file``."""

from collections import Counter
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import PurePosixPath

from uncertainty_core.errors import counted, some, warn
from uncertainty_core.inputs.datasets.dataset import SPLIT_NAMES, Item, Split
from uncertainty_core.inputs.file import File
from uncertainty_core.inputs.folders import natural_order
from uncertainty_core.inputs.formats import SUFFIXES
from uncertainty_core.inputs.read import decode_image
from uncertainty_core.inputs.spelling import normalise_text

_NOTES = {"readme", "license", "licence", "copying", "notice"}
_TEXT = {".txt", ".md", ".csv", ".tsv", ".json", ".xml", ".yaml", ".yml"}
MAX_FOLDERS_NAMED = 30


def image_folder_items(
    files: Mapping[PurePosixPath, File], subfolders: set[PurePosixPath]
) -> list[Item]:
    """Pictures outside any class folder have no label."""
    paths = sorted(filter(_may_be_picture, files), key=lambda path: natural_order(str(path)))
    depth = _wrapper_depth(paths)
    tops = {path.parts[depth] for path in paths if len(path.parts) > depth + 1}
    splits = {top: split for top in tops if (split := _split_named(top))}
    # "train" is also a kind of vehicle: alone among other folders, it is a class.
    if len(splits) < min(2, len(tops)):
        splits = {}

    items, outside, nested = [], Counter[str](), Counter[str]()
    for path in paths:
        name, folders = "/".join(path.parts[depth:]), path.parts[depth:-1]
        split = splits.get(folders[0]) if folders else None
        if splits and split is None:
            outside[path.parts[depth]] += 1
            continue
        label, *below = (folders[1:] if splits else folders) or (None,)
        if below:
            nested[f"{label}/{below[0]}"] += 1
        items.append(
            Item(name, partial(decode_image, File(name, files[path].content)), label, split=split)
        )
    if outside:
        warn(
            f"Skipped {counted(outside.total(), 'image')} in {some(outside)}: beside split "
            "folders, but not named as one."
        )
    if nested:
        warn(
            f"Gave {counted(nested.total(), 'image')} in subfolders the class of the folder above: "
            f"{some(nested, 4)}."
        )
    _warn_of_left_out(files, subfolders, paths)
    return items


def _warn_of_left_out(
    files: Collection[PurePosixPath], subfolders: set[PurePosixPath], pictures: list[PurePosixPath]
) -> None:
    others = sorted(x for x in files if not _may_be_picture(x) and not _is_text(x))
    if others:
        kinds = Counter(path.suffix.lower() for path in others)
        warn(
            f"Left out {counted(len(others), 'file')} without a picture's extension "
            f"({some(kinds)}): {some(map(str, others), 3)}. Convert any pictures to PNG."
        )
    filled = {
        folder for parent in {x.parent for x in pictures} for folder in (parent, *parent.parents)
    }
    folders = {
        x for folder in {*subfolders, *(x.parent for x in files)} for x in (folder, *folder.parents)
    }
    if empty := sorted(str(x) for x in folders - filled if x.parent in filled):
        warn(
            f"Left out {counted(len(empty), 'folder')} with no picture that Doubtmap reads: "
            f"{some(empty, MAX_FOLDERS_NAMED)}."
        )


def _split_named(folder: str) -> Split | None:
    return SPLIT_NAMES.get(normalise_text(folder).lower())


def _may_be_picture(path: PurePosixPath) -> bool:
    return path.suffix.lower() in SUFFIXES or not (path.suffix or _is_text(path))


def _is_text(path: PurePosixPath) -> bool:
    return path.suffix.lower() in _TEXT or path.name.lower() in _NOTES


def _wrapper_depth(paths: list[PurePosixPath]) -> int:
    """How many leading folders all pictures share, as an archive's top folder."""
    depth = 0
    while paths and all(len(path.parts) > depth + 1 for path in paths):
        names = {path.parts[depth] for path in paths}
        if len(names) > 1 or _split_named(names.pop()):
            break
        depth += 1
    return depth

"""Writing a bundle. Only its own files are touched, and a crash leaves the old one whole.

The folder itself stays, since it may hold the user's files or be a shell's working folder. While
its files are swapped, the old ones are in a hidden folder inside it, which readers prefer.
"""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from uncertainty_core.bundles import folder as bundle
from uncertainty_core.bundles.card import card_body
from uncertainty_core.bundles.spec import Description
from uncertainty_core.errors import InputError, warn
from uncertainty_core.files import (
    check_writable,
    discard,
    folder_lock,
    is_temporary,
    real,
    remove_stale_temporaries,
    temporary_path,
    write_durably,
    writing_to,
)


def holds_bundle(folder: Path) -> bool:
    """Even one that is damaged, or that a killed save has left aside."""
    if not folder.exists():
        return os.access(bundle.interrupted_save_folder(folder), os.F_OK)
    return (folder / bundle.PREVIOUS).is_dir() or bundle.is_bundle(folder)


def check_destination(folder: Path) -> None:
    """Refuse a place that cannot be written, or where a bundle would bury something else."""
    with writing_to(folder):
        is_empty = folder.is_dir() and all(map(is_temporary, folder.iterdir()))
        if folder.exists() and not (is_empty or holds_bundle(folder)):
            raise InputError(f"{folder} exists and is not a bundle. Choose a new or empty folder.")
        check_writable(folder / bundle.SPEC if folder.is_dir() else folder)


def write_bundle(folder: Path, files: Mapping[str, bytes]) -> None:
    """Make ``files`` the bundle in ``folder``."""
    check_destination(folder)
    target = real(folder)
    with writing_to(folder), folder_lock(target.parent):
        _recover(target)
        exists, card = target.exists(), _card_name(target, files.get(bundle.CARD, b""))
        staged = temporary_path(target / bundle.SPEC if exists else target)
        try:
            staged.mkdir()
            for name, content in files.items():
                write_durably(staged / (card if name == bundle.CARD else name), content)
            if exists:
                _swap(staged, target, card)
            else:
                staged.rename(target)
        finally:
            discard(staged)
    if card != bundle.CARD:
        warn(f"{folder / bundle.CARD} may be your own, and is kept. The model's card is {card}.")


def copy_bundle(folder: Path, to: Path) -> None:
    """Its parts as they are, and none of the other files that may lie there."""
    parts = filter(Path.exists, (bundle.current_folder(folder) / name for name in bundle.PARTS))
    write_bundle(to, {path.name: bundle.read_part(folder, path.name, bytes) for path in parts})


def _recover(folder: Path) -> None:
    """Tidy up after a save that was killed."""
    if not folder.exists() and os.access(bundle.interrupted_save_folder(folder), os.F_OK):
        bundle.interrupted_save_folder(folder).rename(folder)
    remove_stale_temporaries(folder)
    remove_stale_temporaries(folder / bundle.SPEC)
    _undo(folder)


def _card_name(folder: Path, card: bytes) -> str:
    """The first name that is free, or holds the old or the new card as it was generated."""
    bodies = [card.decode().partition("\n\n")[2]]
    for kind in Description.__subclasses__():  # the old model may be of any task
        with suppress(InputError):
            bodies.append(card_body(bundle.read_description(folder, kind)))

    def may_write(path: Path) -> bool:
        if path.is_file():
            body = path.read_text("utf-8", "replace").partition("\n\n")[2]
            return bool(body) and _words(body) in map(_words, bodies)
        return not os.path.lexists(path)

    names = (bundle.CARD if number == 1 else f"README-{number}.md" for number in count(1))
    return next(name for name in names if may_write(folder / name))


def _words(card: str) -> set[str]:
    """What it says, since releases lay a card out differently."""
    return set(re.findall(r"\w+", card)) - {"to", "same"}


def _swap(staged: Path, folder: Path, card: str) -> None:
    """The card is absent meanwhile: one of the other model would later pass for the user's own."""
    previous, old = folder / bundle.PREVIOUS, staged / "old"
    _link_files(folder, (*bundle.PARTS, card), old)
    try:
        old.rename(previous)
        (folder / card).unlink(missing_ok=True)
        _install(staged, folder)
        previous.rename(old)  # from here on, the new bundle counts
    finally:
        _undo(folder)
    with suppress(FileNotFoundError):
        (staged / card).replace(folder / card)


def _undo(folder: Path) -> None:
    """Put the old files back, if a swap did not finish."""
    previous, scratch = folder / bundle.PREVIOUS, temporary_path(folder / bundle.SPEC)
    if previous.is_dir():
        try:
            _link_files(previous, [each.name for each in previous.iterdir()], scratch)
            _install(scratch, folder)
            for card in scratch.glob("*.md"):
                if not os.path.lexists(folder / card.name):
                    card.replace(folder / card.name)
            previous.rename(scratch / "old")
        finally:
            discard(scratch)


def _install(source: Path, folder: Path) -> None:
    """Move a bundle's parts from ``source`` into ``folder``, and remove those that it lacks."""
    for name in bundle.PARTS:
        if (source / name).exists():
            (source / name).replace(folder / name)
        else:
            (folder / name).unlink(missing_ok=True)


def _link_files(source: Path, names: Iterable[str], to: Path) -> None:
    to.mkdir()
    for path in filter(Path.exists, (source / name for name in names)):
        try:
            (to / path.name).hardlink_to(real(path))
        except OSError:  # not every file system has links
            write_durably(to / path.name, path.read_bytes())

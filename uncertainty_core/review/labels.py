"""Each case's current label. Reviews never change, so labels have a file of their own."""

from pathlib import Path

from uncertainty_core.review.database import Database
from uncertainty_core.review.store import Reviews

SCHEMA_VERSION = 1

_SCHEMA = ("CREATE TABLE labels (case_digest TEXT PRIMARY KEY, label TEXT NOT NULL)",)


class Labels:
    """The database at ``path``: by default, beside the reviews."""

    def __init__(self, path: Path | None = None) -> None:
        reviews = Reviews().path
        self.path = path or reviews.with_stem(f"{reviews.stem}-labels")
        self._database = Database(self.path, "labels", SCHEMA_VERSION, _SCHEMA)

    def set(self, case_digest: str, label: str) -> None:
        self._database.write("INSERT OR REPLACE INTO labels VALUES (?, ?)", (case_digest, label))

    def all(self) -> dict[str, str]:
        return dict(self._database.read("SELECT case_digest, label FROM labels"))

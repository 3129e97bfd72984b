"""Saved reviews, in SQLite. They are only ever appended, and hold no pixels and no file names."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass, fields
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, Self, get_args

from platformdirs import user_data_path

from uncertainty_core.errors import InputError, reason
from uncertainty_core.review.case import Case

Decision = Literal["agree", "disagree", "unsure"]

SCHEMA_VERSION = 1
WAIT_SECONDS = 30

_SCHEMA = (
    """CREATE TABLE reviews (
        id INTEGER PRIMARY KEY,
        saved_at TEXT NOT NULL,
        case_digest TEXT NOT NULL,
        model_digest TEXT NOT NULL,
        model_name TEXT NOT NULL,
        label TEXT NOT NULL,
        finding TEXT NOT NULL,
        reviewer TEXT NOT NULL,
        decision TEXT NOT NULL CHECK (decision IN ('agree', 'disagree', 'unsure')),
        note TEXT NOT NULL
    )""",
    "CREATE INDEX reviews_of_case ON reviews (case_digest, model_digest)",
    *(
        f"CREATE TRIGGER no_{change} BEFORE {change} ON reviews "
        "BEGIN SELECT RAISE(ABORT, 'reviews are only ever appended'); END"
        for change in ("update", "delete")
    ),
    f"PRAGMA user_version = {SCHEMA_VERSION}",
)


@dataclass(frozen=True)
class Review:
    """A reviewer's decision on ``finding``, which is what the model said. Times are in UTC."""

    saved_at: str
    case_digest: str
    model_digest: str
    model_name: str
    label: str
    finding: str
    reviewer: str
    decision: Decision
    note: str

    @classmethod
    def of(cls, case: Case, reviewer: str, decision: Decision | None, note: str) -> Self:
        if not reviewer.strip():
            raise InputError("The review has no reviewer. Type your name, and save again.")
        if decision is None or decision not in get_args(Decision):
            raise InputError("The review has no decision. Choose agree, disagree or unsure.")
        now, reading = datetime.now(UTC).isoformat(timespec="seconds"), case.reading
        finding = f"{reading.headline()} {reading.summary()}"
        model = reading.model_digest, reading.model_name
        return cls(
            now, case.volume.digest, *model, case.label, finding, reviewer.strip(), decision, note
        )

    @property
    def when(self) -> str:
        return datetime.fromisoformat(self.saved_at).strftime("%Y-%m-%d %H:%M UTC")


_COLUMNS = ", ".join(field.name for field in fields(Review))


class Reviews:
    """The database at ``path``: by default ``DOUBTMAP_REVIEWS``, or in the user's data folder.

    Each call is a connection and a transaction of its own, so threads and processes may share it.
    """

    def __init__(self, path: Path | None = None) -> None:
        usual = user_data_path("doubtmap", appauthor=False) / "reviews.sqlite"
        self.path = path or Path(os.environ.get("DOUBTMAP_REVIEWS") or usual).expanduser()

    def append(self, review: Review) -> None:
        with self._reporting():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch(0o600)
        with self._transaction("BEGIN IMMEDIATE") as (database, version):
            for statement in () if version else _SCHEMA:
                database.execute(statement)
            places = ", ".join("?" * len(fields(Review)))
            database.execute(f"INSERT INTO reviews ({_COLUMNS}) VALUES ({places})", astuple(review))

    def find(self, case_digest: str | None = None) -> list[Review]:
        """One case's reviews under any model, or all of them, newest first."""
        if not self.path.exists():
            return []
        where, values = ("WHERE case_digest = ?", [case_digest]) if case_digest else ("", [])
        with self._transaction("BEGIN") as (database, version):
            query = f"SELECT {_COLUMNS} FROM reviews {where} ORDER BY id DESC"
            return [Review(*row) for row in database.execute(query, values)] if version else []

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[tuple[sqlite3.Connection, int]]:
        with (
            self._reporting(),
            closing(
                sqlite3.connect(self.path, timeout=WAIT_SECONDS, isolation_level=None)
            ) as database,
        ):
            database.execute(begin)
            version = database.execute("PRAGMA user_version").fetchone()[0]
            if version > SCHEMA_VERSION:
                raise InputError(
                    f"The reviews in {self.path} have schema version {version}, and this Doubtmap "
                    f"reads up to {SCHEMA_VERSION}. Upgrade Doubtmap."
                )
            if not version and database.execute("SELECT 1 FROM sqlite_master").fetchone():
                raise InputError(
                    f"{self.path} is another program's database. "
                    "Set DOUBTMAP_REVIEWS to a new file."
                )
            yield database, version
            database.execute("COMMIT")

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise InputError(
                f"Cannot use the reviews in {self.path} ({reason(error)}). Nothing was changed. "
                "Check the file and its disk, or set DOUBTMAP_REVIEWS to another file."
            ) from error

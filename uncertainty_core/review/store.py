"""Saved reviews and labels, in SQLite. Reviews are only ever appended, and hold no pixels."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass, fields
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, get_args

from platformdirs import user_data_path

from uncertainty_core.errors import InputError, check_version, reason, warn
from uncertainty_core.review.case import Case

WAIT_SECONDS = 30
Decision = Literal["agree", "disagree", "unsure"]

SCHEMA_VERSION = 1
MAX_NOTE = 20_000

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
)


class Database:
    """Each call is a connection and a transaction of its own. The first write makes the file."""

    path: Path
    holds: ClassVar[str]  # what is in it, for messages
    schema: ClassVar[Sequence[str]]

    def write(self, statement: str, values: Sequence[object]) -> None:
        with self._reporting():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch(0o600)
        with self._transaction("BEGIN IMMEDIATE") as (database, version):
            if not version:
                for each in (*self.schema, f"PRAGMA user_version = {SCHEMA_VERSION}"):
                    database.execute(each)
            database.execute(statement, values)

    def read(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        if not self.path.exists():
            return []
        with self._transaction("BEGIN") as (database, version):
            return database.execute(query, values).fetchall() if version else []

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[tuple[sqlite3.Connection, int]]:
        connect = partial(sqlite3.connect, timeout=WAIT_SECONDS, isolation_level=None)
        with self._reporting(), closing(connect(self.path)) as database:
            database.execute("PRAGMA secure_delete = ON")  # a label may be a name, typed by mistake
            database.execute(begin)
            version = database.execute("PRAGMA user_version").fetchone()[0]
            check_version(f"The file of {self.holds}, {self.path},", version, SCHEMA_VERSION)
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
                f"Cannot use the {self.holds} in {self.path} ({reason(error)}). Nothing was "
                "changed. Check the file and its disk, or set DOUBTMAP_REVIEWS to another file."
            ) from error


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
        if len(note) > MAX_NOTE:
            raise InputError(
                f"The note has {len(note):,} characters, and a review holds {MAX_NOTE:,}. "
                "Shorten it, or save it as several reviews."
            )
        now, reading = datetime.now(UTC).isoformat(timespec="seconds"), case.reading
        finding = f"{reading.headline()} {reading.summary()}"
        model = reading.model_digest, reading.model_name
        return cls(
            now, case.volume.digest, *model, case.label, finding, reviewer.strip(), decision, note
        )

    @property
    def when(self) -> str:
        return datetime.fromisoformat(self.saved_at).strftime("%Y-%m-%d %H:%M UTC")

    @property
    def model(self) -> str:
        return f"{self.model_name} {self.model_digest[:12]}"

    def summary(self, model_digest: str) -> str:
        """Who decided what. Under another model, that was about another finding."""
        said = f"{self.when}, {self.reviewer}: {self.decision}."
        if self.model_digest == model_digest:
            return said
        return f"{said} Of an earlier model ({self.model}), which said: {self.finding}"


_COLUMNS = ", ".join(field.name for field in fields(Review))


class Reviews(Database):
    """The database at ``path``: by default ``DOUBTMAP_REVIEWS``, or in the user's data folder."""

    holds, schema = "reviews", _SCHEMA

    def __init__(self, path: Path | None = None) -> None:
        usual = user_data_path("doubtmap", appauthor=False) / "reviews.sqlite"
        self.path = path or Path(os.environ.get("DOUBTMAP_REVIEWS") or usual).expanduser()

    def append(self, review: Review) -> None:
        places = ", ".join("?" * len(fields(Review)))
        self.write(f"INSERT INTO reviews ({_COLUMNS}) VALUES ({places})", astuple(review))

    def find(self, case_digest: str | None = None) -> list[Review]:
        """One case's reviews under any model, or all of them, newest first."""
        where, values = ("WHERE case_digest = ?", [case_digest]) if case_digest else ("", [])
        query = f"SELECT {_COLUMNS} FROM reviews {where} ORDER BY id DESC"
        return [Review(*row) for row in self.read(query, values)]


def saved_reviews(case_digest: str | None = None) -> list[Review]:
    """For a report, which is still of use if they cannot be read."""
    try:
        return Reviews().find(case_digest)
    except InputError as error:
        warn(f"The report lacks any saved reviews. {error}")
        return []


class Labels(Database):
    """The database at ``path``: by default, beside the reviews."""

    holds = "labels"
    schema = ("CREATE TABLE labels (case_digest TEXT PRIMARY KEY, label TEXT NOT NULL)",)

    def __init__(self, path: Path | None = None) -> None:
        reviews = Reviews().path
        self.path = path or reviews.with_stem(f"{reviews.stem}-labels")

    def set(self, case_digest: str, label: str) -> None:
        self.write("INSERT OR REPLACE INTO labels VALUES (?, ?)", (case_digest, label))

    def all(self) -> dict[str, str]:
        return dict(self.read("SELECT case_digest, label FROM labels"))

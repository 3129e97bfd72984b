"""A versioned SQLite file that threads and processes may share."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uncertainty_core.errors import InputError, check_version, reason

WAIT_SECONDS = 30


@dataclass(frozen=True)
class Database:
    """Each call is a connection and a transaction of its own. The first write makes the file.

    Attributes:
        holds: What is in it, for messages.
        schema: The statements that set up ``version``.
    """

    path: Path
    holds: str
    version: int
    schema: Sequence[str]

    def write(self, statement: str, values: Sequence[object]) -> None:
        with self._reporting():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch(0o600)
        with self._transaction("BEGIN IMMEDIATE") as (database, version):
            if not version:
                for each in (*self.schema, f"PRAGMA user_version = {self.version}"):
                    database.execute(each)
            database.execute(statement, values)

    def read(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        if not self.path.exists():
            return []
        with self._transaction("BEGIN") as (database, version):
            return database.execute(query, values).fetchall() if version else []

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[tuple[sqlite3.Connection, int]]:
        with (
            self._reporting(),
            closing(
                sqlite3.connect(self.path, timeout=WAIT_SECONDS, isolation_level=None)
            ) as database,
        ):
            database.execute("PRAGMA secure_delete = ON")  # a label may be a name, typed by mistake
            database.execute(begin)
            version = database.execute("PRAGMA user_version").fetchone()[0]
            check_version(f"The file of {self.holds}, {self.path},", version, self.version)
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

"""One PostgreSQL database, as a client sees it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import psycopg
from psycopg.rows import dict_row

from .service import LOOPBACK, unique_name
from .waiting import PATIENCE, wait_for_value

Parameters = Sequence[object] | Mapping[str, object] | None
Row = tuple[Any, ...]


@dataclass(frozen=True)
class Database:
    """Each call uses a connection of its own, so the object outlasts restarts of the server."""

    port: int
    name: str = "postgres"
    user: str = "postgres"

    @property
    def url(self) -> str:
        return f"postgresql://{self.user}@{LOOPBACK}:{self.port}/{self.name}"

    def at(self, port: int) -> Self:
        """The same database through another port: a standby, a pooler or a proxy."""
        return replace(self, port=port)

    def connect(self, *, autocommit: bool = False) -> psycopg.Connection[Row]:
        """A connection to keep, for holding locks or playing another writer."""
        return psycopg.connect(self.url, autocommit=autocommit, client_encoding="UTF8")

    def execute(self, statements: str, parameters: Parameters = None) -> None:
        """Run and commit one statement, or several if there are no parameters."""
        with self.connect(autocommit=True) as connection:
            connection.execute(statements, parameters)

    def rows(self, query: str, parameters: Parameters = None) -> list[Row]:
        with self.connect() as connection:
            return connection.execute(query, parameters).fetchall()

    def records(self, query: str, parameters: Parameters = None) -> list[dict[str, Any]]:
        """Like `rows`, with each row as a dict."""
        with self.connect() as connection:
            return connection.cursor(row_factory=dict_row).execute(query, parameters).fetchall()

    def value(self, query: str, parameters: Parameters = None) -> Any:
        """The first column of the first row, or None if there is no row."""
        rows = self.rows(query, parameters)
        return rows[0][0] if rows else None

    def wait_for_rows(self, query: str, expected: list[Row], timeout: float = PATIENCE) -> None:
        wait_for_value(lambda: self.rows(query), expected, timeout)

    def dead_letters(self) -> list[dict[str, Any]]:
        """The daemon's dead letters, in the order of the log."""
        return self.records(
            "SELECT * FROM coalesced.dead_letters ORDER BY topic, kafka_partition, kafka_offset, id"
        )

    def refusals(self) -> list[tuple[int, str]]:
        """The offset and the SQLSTATE of each dead letter."""
        return [(letter["kafka_offset"], letter["sqlstate"]) for letter in self.dead_letters()]

    def final_statistic(self, column: str) -> Any:
        """A column of pg_stat_database, once all other sessions have ended and so reported."""
        here = "WHERE datname = current_database()"
        self.wait_for_rows(f"SELECT numbackends FROM pg_stat_database {here}", [(1,)])
        return self.value(f"SELECT {column} FROM pg_stat_database {here}")

    def create_sibling(self, options: str = "") -> Self:
        """A new, empty database on the same server; `options` go to CREATE DATABASE."""
        sibling = replace(self, name=unique_name("db"))
        self.execute(f"CREATE DATABASE {sibling.name} {options}")
        return sibling

    def drop(self) -> None:
        Database(self.port).execute(f"DROP DATABASE {self.name} WITH (FORCE)")

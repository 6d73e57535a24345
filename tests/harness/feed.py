"""Streams of generated events, and the check that a table holds their totals."""

import shutil
from collections.abc import Mapping
from typing import ClassVar, Self

from .broker import Topic
from .database import Database
from .paths import TOOLS
from .process import Command
from .service import Service


class Feed(Service):
    """The `feed` tool. `options` are those of `feed --help`, with underscores for dashes.

        with Feed(topic, count=1_000_000, keys=1000, zipf=1.1) as feed:
            feed.wait()
            daemon.drain()
            verify_totals(db, feed)

    `stop()` ends a feed early, and leaves the totals of what it did send.
    """

    TABLE: ClassVar[str] = """
        CREATE TABLE totals (
            id       bigint PRIMARY KEY,
            events   bigint NOT NULL DEFAULT 0,
            amount   bigint NOT NULL DEFAULT 0,
            sequence bigint,
            version  bigint NOT NULL DEFAULT 0)"""
    """A table for the default events."""

    PIPELINE: ClassVar[Mapping[str, object]] = {
        "table": "totals",
        "version": "version",
        "merge": {"count": ["events"], "add": ["amount"], "last": ["sequence"]},
    }
    """The pipeline that fills `TABLE`."""

    def __init__(self, topic: Topic, **options: object) -> None:
        super().__init__()
        self.totals_file = self.folder / "totals.csv"
        place = {"brokers": topic.broker.bootstrap, "topic": topic.name, "totals": self.totals_file}
        self._options = {**place, **options}

    def command(self) -> Command:
        command = [str(TOOLS / "feed")]
        for name, values in self._options.items():
            option = "--" + name.replace("_", "-")
            for value in values if isinstance(values, list) else [values]:
                if value is not False:
                    command.append(option if value is True else f"{option}={value}")
        return command

    def ready(self) -> bool:
        return "feeding" in self.log

    def wait(self, timeout: float | None = None) -> Self:
        """Wait until every event is stored."""
        assert self.process.wait(timeout) == 0, self.log_tail()
        return self


def verify_totals(
    db: Database, *feeds: Feed, query: str = "SELECT id, events, amount FROM totals"
) -> None:
    """Insist that `query` returns exactly the totals of the feeds, which must have ended.

    Its columns are `id` and any of `events`, `amount` and `sequence` (the key's highest).
    """
    with db.connect() as connection:
        cursor = connection.cursor()
        cursor.execute("CREATE TEMP TABLE fed (id int8, events int8, amount int8, sequence int8)")
        with cursor.copy("COPY fed FROM STDIN (FORMAT csv)") as copy:
            for feed in feeds:
                with feed.wait().totals_file.open("rb") as totals:
                    shutil.copyfileobj(totals, copy)
        cursor.execute(f"SELECT * FROM ({query}) AS actual LIMIT 0")
        columns = ", ".join(column.name for column in cursor.description or [])
        cursor.execute(f"""
            WITH sums AS (SELECT id, sum(events) AS events, sum(amount) AS amount,
                                 max(sequence) AS sequence FROM fed GROUP BY id)
            SELECT count(*) OVER (), expected::text, actual::text
            FROM (SELECT {columns} FROM sums) AS expected FULL JOIN ({query}) AS actual USING (id)
            WHERE ROW(expected.*) IS DISTINCT FROM ROW(actual.*) ORDER BY id LIMIT 10""")
        wrong = cursor.fetchall()
    assert not wrong, f"{wrong[0][0]} rows of ({columns}) are wrong:" + "".join(
        f"\n  expected {expected}, found {actual}" for _, expected, actual in wrong
    )

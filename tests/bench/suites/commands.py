"""How long an operator waits for a command when there is much to go through."""

import time
from collections.abc import Iterator

from harness import Daemon, Feed

from ..lab import Lab, progress
from ..publish import Result
from ..table import Table, figure, median_and_spread

LETTERS = 1_000_000
PARTITIONS = 200
ROWS = 100_000

_QUESTIONS = ("status", "dead list", "dead list --json", "dead list --sqlstate 22 --since 1h")

_ADD_LETTERS = f"""
    INSERT INTO coalesced.dead_letters (pipeline, topic, kafka_partition, kafka_offset,
                                        message_value, reason, sqlstate)
    SELECT %(name)s::text, %(name)s::text, mod(n, {PARTITIONS}), n / {PARTITIONS},
           convert_to(json_build_object('id', mod(n, {ROWS}), 'amount', 1)::text, 'UTF8'),
           'new row for relation "totals" violates check constraint "totals_check"', '23514'
    FROM generate_series(1, %(count)s::int) n"""


def _seconds(daemon: Daemon, command: str) -> float:
    progress(f"coalesced {command}")
    start = time.perf_counter()
    daemon.run(*command.split(), timeout=3600)
    return time.perf_counter() - start


def run(lab: Lab) -> Iterator[Result]:
    letters = lab.scaled(LETTERS)
    db = lab.postgres.create_database()
    db.execute(Feed.TABLE)
    with Daemon(lab.kafka.create_topic(partitions=PARTITIONS), db, Feed.PIPELINE) as daemon:
        daemon.start().wait_for_metric("coalesced_partitions", PARTITIONS)
        db.execute(_ADD_LETTERS, {"name": daemon.pipeline, "count": letters})
        rows = [
            [f"`{each}`", median_and_spread([_seconds(daemon, each) for _ in range(lab.runs)])]
            for each in _QUESTIONS
        ]
        rows.append(["`dead retry`, of all", figure(_seconds(daemon, "dead retry"))])
    assert db.rows("SELECT sum(events), sum(amount) FROM totals") == [(letters, letters)]
    assert db.dead_letters() == []
    db.drop()
    title = f"Commands, with {letters:,} dead letters and {PARTITIONS} partitions"
    yield Table(title, ["command", "seconds"], rows)

"""Requests arrive at once and share a pool. Each works for 100 ms in a transaction, and counts
itself in one row: by writing the row in that transaction, or by sending an event after it.
"""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from queue import SimpleQueue
from typing import NamedTuple

from harness import Database, Postgres
from harness.rivals import Connection

from ..lab import Lab
from ..plots import Bars
from ..publish import Result
from ..table import Table, figure
from .hot_row import INCREMENT, STRATEGIES, TOTAL, Events, counting, create_counter

_BURSTS = (10, 100, 1000)
_POOL = 10
_ATTEMPTS = 5
_WINDOW_MS = 250
_WORK = "INSERT INTO orders DEFAULT VALUES; SELECT pg_sleep(0.1)"
_TITLE = f"One row, a pool of {_POOL}, 100 ms of work per request"

Request = Callable[[Connection], bool]
"""Returns whether it succeeded."""


class Outcome(NamedTuple):
    percent_succeeded: float
    seconds: float
    row_writes: float


def _lock_then_work(connection: Connection) -> bool:
    connection.execute(f"{TOTAL} FOR UPDATE; {_WORK}; {INCREMENT}")
    connection.commit()
    return True


def _work_then_check(connection: Connection, attempts: int) -> bool:
    for _ in range(attempts):
        version = connection.execute("SELECT version FROM counter").fetchone()
        connection.execute(_WORK)
        if connection.execute(f"{INCREMENT} WHERE version = %s", version).rowcount:
            connection.commit()
            return True
        connection.rollback()
    return False


def _work_then_send(connection: Connection, events: Events) -> bool:
    connection.execute(_WORK)
    connection.commit()
    events.send()
    return True


_DIRECT: dict[str, Request] = {
    "direct, pessimistic": _lock_then_work,
    "direct, optimistic": partial(_work_then_check, attempts=1),
    f"direct, optimistic, {_ATTEMPTS} attempts": partial(_work_then_check, attempts=_ATTEMPTS),
}


def _serve(db: Database, request: Request, count: int) -> Outcome:
    """The clock stops when the row itself has every success."""
    pool: SimpleQueue[Connection] = SimpleQueue()

    def serve_one(_number: int) -> bool:
        connection = pool.get()
        try:
            return request(connection)
        finally:
            pool.put(connection)

    [(total, version)] = db.rows("SELECT total, version FROM counter")
    with ExitStack() as stack, ThreadPoolExecutor(_POOL) as threads:
        for _ in range(_POOL):
            pool.put(stack.enter_context(db.connect()))
        start = time.monotonic()
        successes = sum(threads.map(serve_one, range(count)))
        db.wait_for_rows(TOTAL, [(total + successes,)])
        seconds = time.monotonic() - start
    writes = db.value("SELECT version FROM counter") - version
    return Outcome(100 * successes / count, seconds, writes)


def _measure(lab: Lab, postgres: Postgres) -> dict[int, dict[str, Outcome]]:
    """The writers nearly always sleep, so they run side by side, each in a database of its own."""
    with ExitStack() as stack, ThreadPoolExecutor(len(_DIRECT) + len(STRATEGIES)) as threads:
        writers = {name: (create_counter(postgres), request) for name, request in _DIRECT.items()}
        for strategy in STRATEGIES:
            db = create_counter(postgres)
            events = stack.enter_context(counting(lab.kafka, db, strategy, _WINDOW_MS))
            writers[f"coalesced, {strategy}"] = (db, partial(_work_then_send, events=events))

        outcomes = {}
        for count in map(lab.scaled, _BURSTS):
            runs = {name: threads.submit(_serve, *each, count) for name, each in writers.items()}
            outcomes[count] = {name: each.result() for name, each in runs.items()}
    for db, _ in writers.values():
        assert db.value(TOTAL) == db.value("SELECT count(*) FROM orders")
    return outcomes


def run(lab: Lab, postgres: Postgres) -> Iterator[Result]:
    outcomes = _measure(lab, postgres)
    measures = {"succeeded": "% succeeded", "time": "seconds in all", "writes": "row writes"}
    yield Table(
        f"{_TITLE}; window {_WINDOW_MS} ms",
        ["requests", "writer", *measures.values()],
        [
            [f"{count:,}", writer, *map(figure, outcome)]
            for count, by_writer in outcomes.items()
            for writer, outcome in by_writer.items()
        ],
    )
    for index, (name, label) in enumerate(measures.items()):
        groups = {
            f"{count:,} requests": {writer: outcome[index] for writer, outcome in by_writer.items()}
            for count, by_writer in outcomes.items()
        }
        yield Bars(f"burst-{name}", f"{_TITLE}: {label}", label, groups)

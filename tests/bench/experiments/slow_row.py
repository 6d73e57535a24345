"""Each write of one row takes 50 ms, and each client waits until its update is in the row."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import NamedTuple

from harness import Database, Postgres
from harness.rivals import Connection, repeating

from ..lab import Lab
from ..plots import Lines
from ..publish import Result
from ..table import Table, figure
from .hot_row import INCREMENT, TOTAL, counting, create_counter, watching

_CLIENTS = (1, 2, 5, 10, 20, 50)
_SECONDS = 2
_WINDOW_MS = 10
_TITLE = "One row, 50 ms per write"

# A trigger, so that the daemon pays the same for a write.
_SLOW_DOWN = """
    CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_sleep(0.05); RETURN NULL; END';
    CREATE TRIGGER linger AFTER UPDATE ON counter FOR EACH ROW EXECUTE FUNCTION linger()"""

Update = Callable[[Connection], object]


class Load(NamedTuple):
    per_second: float
    mean_latency_ms: float


def _apply_load(db: Database, update: Update, clients: int, seconds: float) -> Load:
    spans: list[tuple[float, float]] = []

    def timed_update(connection: Connection) -> None:
        start = time.monotonic()
        update(connection)
        spans.append((start, time.monotonic()))

    earlier = db.value(TOTAL)
    with repeating(db, timed_update, clients):
        time.sleep(seconds)
    assert db.value(TOTAL) == earlier + len(spans)
    starts, ends = zip(*spans, strict=True)
    latency = statistics.mean(end - start for start, end in spans)
    return Load(len(spans) / (max(ends) - min(starts)), 1000 * latency)


def _measure(lab: Lab, postgres: Postgres, *, direct: bool) -> dict[float, Load]:
    db = create_counter(postgres)
    db.execute(_SLOW_DOWN)
    with ExitStack() as stack:
        if not direct:
            events = stack.enter_context(counting(lab.kafka, db, "optimistic", _WINDOW_MS))
            stack.enter_context(watching(db, events, TOTAL))

        def update(connection: Connection) -> None:
            if direct:
                connection.execute(INCREMENT)
            else:
                events.wait_until_seen(events.send())

        _apply_load(db, update, 1, 0.2)  # warms up
        return {count: _apply_load(db, update, count, _SECONDS * lab.scale) for count in _CLIENTS}


def run(lab: Lab, postgres: Postgres) -> Iterator[Result]:
    loads = {
        "coalesced": _measure(lab, postgres, direct=False),
        "direct UPDATE": _measure(lab, postgres, direct=True),
    }
    measures = {"rate": "updates a second", "latency": "mean ms until in the row"}
    yield Table(
        f"{_TITLE}; window {_WINDOW_MS} ms",
        ["writer", "clients", *measures.values()],
        [
            [writer, str(clients), *map(figure, load)]
            for writer, by_clients in loads.items()
            for clients, load in by_clients.items()
        ],
    )
    for index, (name, label) in enumerate(measures.items()):
        series = {
            writer: {clients: load[index] for clients, load in by_clients.items()}
            for writer, by_clients in loads.items()
        }
        yield Lines(f"slow-row-{name}", f"{_TITLE}: {name}", "clients", label, series, log_x=True)

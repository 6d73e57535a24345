"""How soon the view of `delta` shows an event while a long transaction holds the row."""

import statistics
import time
from collections.abc import Iterator

from harness import Postgres
from harness.rivals import holding

from ..lab import Lab
from ..publish import Result
from ..table import Table, figure
from .hot_row import TOTAL, counting, create_counter, watching

_WINDOWS_MS = (10, 100, 1000)
_EVENTS = 800
_PAUSE_S = 0.005


def _measure_delays_ms(lab: Lab, postgres: Postgres, window_ms: int) -> list[float]:
    db = create_counter(postgres)
    with counting(lab.kafka, db, "delta", window_ms) as events:
        with (
            holding(db, "UPDATE counter SET version = version + 1"),
            watching(db, events, "SELECT total FROM live"),
        ):
            events.wait_until_seen(events.send())  # warms up
            for _ in range(1 + lab.scaled(_EVENTS)):
                events.send()
                time.sleep(_PAUSE_S)
            delays = events.delays()
            assert db.value(TOTAL) == 0
        db.wait_for_rows(TOTAL, [(len(delays),)])
    return [1000 * delay for delay in delays[1:]]


def run(lab: Lab, postgres: Postgres) -> Iterator[Result]:
    rows = []
    for window_ms in _WINDOWS_MS:
        delays = _measure_delays_ms(lab, postgres, window_ms)
        p99 = statistics.quantiles(delays, n=100, method="inclusive")[-1]
        figures = [statistics.median(delays), p99, max(delays), max(delays) - window_ms]
        rows.append([f"{window_ms:,}", *map(figure, figures)])
    yield Table(
        "Milliseconds from sending an event until delta's view shows it, with the row held",
        ["window", "median", "p99", "longest", "longest less the window"],
        rows,
    )

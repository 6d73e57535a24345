"""How long an event takes from its producer to a committed row, under load."""

import re
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass

from harness import Database, Feed, wait_for_checkpoints

from ..backlog import feed_of, template_for, verify
from ..contestants import Coalesced
from ..lab import Lab, progress
from ..live import live_daemon
from ..publish import Result
from ..race import at_scale
from ..run import last_commit
from ..summary import verdict
from ..table import Table, figure, median_and_spread
from ..workloads import DISTINCT, HOT, Workload

_WINDOWS_MS = (10, 100, 1000)
_ALLOWANCE_MS = 100
_WARM_UP_S = 1
_SECONDS = 4
_PROBES_PER_SECOND = 300
_PROBE = '{"id":$key,"sequence":$now}'


@dataclass(frozen=True)
class _Outcome:
    rate: float
    """What the load reached."""
    warming_ms: list[float]
    """The latencies of the probes that were sent while warming up."""
    warm_ms: list[float]


def _top_rate(lab: Lab, workload: Workload, template: Database) -> float:
    """With the producer at work too, as it must be when latency is measured."""
    with (
        live_daemon(lab, workload, template, "100ms") as daemon,
        feed_of(workload, daemon.topic, count=workload.events) as feed,
    ):
        started_at = time.time()
        feed.wait()
        wait_for_checkpoints(daemon.db, daemon.topic)
        return workload.events / (last_commit(daemon.db, "totals") - started_at)


def _measure(
    lab: Lab, workload: Workload, template: Database, window_ms: int, rate: float
) -> _Outcome:
    """A probe is its key's only event, so it waits a whole window, and its commit dates it."""
    seconds = _WARM_UP_S + lab.scaled(_SECONDS)
    count = seconds * _PROBES_PER_SECOND
    own_keys = {"first_key": workload.keys + 1, "keys": count, "distinct": True}
    pace = {"count": count, "rate": _PROBES_PER_SECOND, "property": "linger.ms=0"}
    with (
        live_daemon(lab, workload, template, f"{window_ms}ms") as daemon,
        feed_of(workload, daemon.topic, rate=rate, count=round(rate * seconds)) as load,
        Feed(daemon.topic, value=_PROBE, **own_keys, **pace) as probes,
    ):
        probes.wait()
        [(sent, took)] = re.findall(r"sent (\d+) events in (\S+) s", load.wait().log)
        wait_for_checkpoints(daemon.db, daemon.topic)
        probed = daemon.db.rows(f"""
            DELETE FROM totals WHERE id > {workload.keys} RETURNING sequence,
                extract(epoch FROM pg_xact_commit_timestamp(xmin)) * 1e3 - sequence / 1e3""")
        latencies = [float(latency) for _, latency in sorted(probed)]
        assert len(latencies) == count, "probes are missing"
        verify(daemon.db, workload, [load], "totals", Coalesced.totals)
    warming = _WARM_UP_S * _PROBES_PER_SECOND
    return _Outcome(int(sent) / float(took), latencies[:warming], latencies[warming:])


def _rows(lab: Lab, workload: Workload) -> Iterator[list[str]]:
    with template_for(lab, workload) as template:
        top = _top_rate(lab, workload, template)
        for window_ms in _WINDOWS_MS:
            progress(f"{workload.name}: {figure(top / 2)} events/s, window of {window_ms} ms")
            runs = [_measure(lab, workload, template, window_ms, top / 2) for _ in range(lab.runs)]
            percentiles = [statistics.quantiles(each.warm_ms, n=100) for each in runs]
            p50, p99 = ([each[rank - 1] for each in percentiles] for rank in (50, 99))
            limit = window_ms + _ALLOWANCE_MS
            yield [
                workload.name,
                figure(top),
                figure(statistics.median(each.rate for each in runs)),
                f"{window_ms:,}",
                median_and_spread(p50),
                median_and_spread(p99),
                f"≤ {limit:,}",
                verdict(met=statistics.median(p99) <= limit),
                median_and_spread([max(each.warming_ms) for each in runs]),
            ]


def run(lab: Lab) -> Iterator[Result]:
    workloads = [at_scale(lab, each) for each in (HOT.but(events=3_000_000), DISTINCT)]
    rows = [row for each in workloads if lab.wants(each.name) for row in _rows(lab, each)]
    header = ["workload", "top events/s", "load events/s", "window ms", "p50 ms", "p99 ms"]
    yield Table(
        "From event to visible row",
        [*header, "target", "result", "worst ms while warming up"],
        rows,
    )

"""Contestants drain the same backlog in turn, and all are measured alike, from outside."""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field

from psycopg import Connection

from harness import Database, wait_for_value
from harness.database import Row
from harness.proxy import Proxy

from .backlog import Backlog, backlog_of, copy_of, template_for
from .contestants import Attempt, ConsumeOnly, Contestant
from .lab import Lab, progress
from .table import figure
from .workloads import Workload

_SAMPLE_EVERY_S = 0.01
_ASK_EVERY_SAMPLES = 10
_LONGEST_RUN_S = 600
_FEWEST_EVENTS = 5000
_FEW_KEYS = 1000
"""Up to this many, the number of keys is the point of a workload, and --scale leaves it alone."""


@dataclass(frozen=True)
class Run:
    events: int
    seconds: float
    cpu_seconds: Sequence[float]
    """Of each of the contestant's processes."""
    postgres_cpu_seconds: float
    peak_bytes: int
    row_writes: int
    wal_bytes: int

    @property
    def rate(self) -> float:
        return self.events / self.seconds

    @property
    def cpu_us(self) -> float:
        return sum(self.cpu_seconds) / self.events * 1e6

    @property
    def postgres_cpu_us(self) -> float:
        return self.postgres_cpu_seconds / self.events * 1e6


Measure = Callable[[Run], float]


def rate(run: Run) -> float:
    return run.rate


@dataclass(frozen=True)
class Race:
    """It has no runs of a workload or a contestant that the options leave out."""

    workload: Workload
    runs: dict[str, list[Run]] = field(default_factory=dict)

    def medians(self, *names: str, measure: Measure = rate) -> list[float]:
        """For those of the named contestants that ran."""
        found = [self.runs[name] for name in names if name in self.runs]
        return [statistics.median(map(measure, runs)) for runs in found]


def race(lab: Lab, workload: Workload, contestants: Sequence[Contestant]) -> Race:
    """Runs take turns, so that a slow spell of the machine falls on all contestants."""
    entered = [each for each in contestants if not lab.contestants or each.name in lab.contestants]
    outcome = Race(at_scale(lab, workload))
    if not entered or not lab.wants(workload.name):
        return outcome
    sized = {each: at_scale(lab, workload.but(events=each.events(workload))) for each in entered}
    with ExitStack() as stack:
        template = stack.enter_context(template_for(lab, outcome.workload))
        sizes = {each.events: each for each in sized.values()}
        backlogs = {size: stack.enter_context(backlog_of(lab, sizes[size])) for size in sizes}

        def run(contestant: Contestant, note: str = "") -> Run:
            result = _run_once(lab, contestant, backlogs[sized[contestant].events], template)
            summary = f"{figure(result.rate)} events/s for {result.seconds:.2f} s{note}"
            progress(f"{workload.name}, {contestant.name}: {summary}")
            return result

        if not lab.warmed_up_s:
            # The broker is a JVM too.
            reading = _run_once(lab, ConsumeOnly(), backlogs[max(sizes)], template)
            lab.warmed_up_s["broker"] = reading.seconds
        for contestant in entered:
            _warm_up(lab, contestant, run)
        for _ in range(lab.runs):
            for contestant in entered:
                outcome.runs.setdefault(contestant.name, []).append(run(contestant))
    return outcome


def at_scale(lab: Lab, workload: Workload) -> Workload:
    events = max(lab.scaled(workload.events), _FEWEST_EVENTS)
    keys = workload.keys
    if keys > _FEW_KEYS:
        keys = max(lab.scaled(keys), _FEWEST_EVENTS)
    return workload.but(events=events, keys=keys)


def _warm_up(lab: Lab, contestant: Contestant, run: Callable[[Contestant, str], Run]) -> None:
    """A JVM meets each workload once before it is timed on it, and the first one for longer."""
    while contestant.warm_up_s:
        lab.warmed_up_s[contestant.name] += run(contestant, " (warming up)").seconds
        if lab.warmed_up_s[contestant.name] >= contestant.warm_up_s * min(lab.scale, 1):
            return


def _run_once(lab: Lab, contestant: Contestant, backlog: Backlog, template: Database) -> Run:
    postgres = lab.postgres.process
    with copy_of(template) as db, lab.postgres.admin.connect(autocommit=True) as onlooker:
        with _route(db, backlog.workload) as way, contestant.attempt(lab, backlog, way) as attempt:
            started_at = time.time()
            wal_before = _wal_position(onlooker)
            postgres_before = postgres.cpu_seconds()
            cpu_seconds, peak_bytes = _watch(attempt)
            postgres_cpu_seconds = postgres.cpu_seconds() - postgres_before
            wal_bytes = _wal_position(onlooker) - wal_before
            finished_at = (
                attempt.finished_at()
                if attempt.finished_at
                else last_commit(db, contestant.written_table)
            )
        row_writes = _row_writes(db)
        contestant.verify(backlog, db)
    return Run(
        backlog.workload.events,
        finished_at - started_at,
        cpu_seconds,
        postgres_cpu_seconds,
        peak_bytes,
        row_writes,
        wal_bytes,
    )


@contextmanager
def _route(db: Database, workload: Workload) -> Iterator[Database]:
    if workload.round_trip_s:
        with Proxy(db, delay_s=workload.round_trip_s / 2) as proxy:
            yield proxy.db
    else:
        yield db


def _watch(attempt: Attempt) -> tuple[list[float], int]:
    """Wait for the end; return each process's CPU time, and the sum of their peak memory."""
    processes = [service.process for service in attempt.services]
    before = [process.cpu_seconds() for process in processes]
    cpu, peaks = before.copy(), [0] * len(processes)
    deadline = time.monotonic() + _LONGEST_RUN_S
    while time.monotonic() < deadline:
        for _ in range(_ASK_EVERY_SAMPLES):
            time.sleep(_SAMPLE_EVERY_S)
            for number, process in enumerate(processes):
                # A process that has ended shows its CPU time until it is reaped, but no memory.
                cpu[number] = max(cpu[number], process.cpu_seconds())
                with suppress(IndexError, OSError):
                    peaks[number] = process.peak_resident_bytes()
        if attempt.is_finished():
            return [end - start for start, end in zip(before, cpu, strict=True)], sum(peaks)
    raise TimeoutError(f"not finished after {_LONGEST_RUN_S} s\n{attempt.services[0].log_tail()}")


def _wal_position(connection: Connection[Row]) -> int:
    [(position,)] = connection.execute("SELECT pg_current_wal_insert_lsn() - '0/0'").fetchall()
    return int(position)


def last_commit(db: Database, table: str) -> float:
    """In seconds since 1970."""
    query = f"SELECT max(pg_xact_commit_timestamp(xmin)) FROM {table} WHERE sequence IS NOT NULL"
    return float(db.value(query).timestamp())


def _row_writes(db: Database) -> int:
    """A session reports its counts when it ends, so this waits for all others to have ended."""
    others = "SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database()"
    wait_for_value(lambda: db.value(others), 0)
    writes = "SELECT sum(n_tup_ins + n_tup_upd) FROM pg_stat_user_tables WHERE schemaname = %s"
    return int(db.value(writes, ["public"]))

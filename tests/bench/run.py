"""One run of one contestant, measured from outside."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from psycopg import Connection

from harness import Database, Feed, wait_for_value
from harness.database import Row
from harness.proxy import Proxy

from .backlog import Backlog, copy_of
from .contestants import Attempt, Contestant
from .lab import Lab
from .workloads import Workload

_SAMPLE_EVERY_S = 0.01
_ASK_EVERY_SAMPLES = 10
_LONGEST_RUN_S = 600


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
    transaction_rate: float
    """Of those that wrote or locked a row, committed or not, in each second of the stream."""
    figures: Mapping[str, float]
    """What else the contestant measured."""

    @property
    def rate(self) -> float:
        return self.events / self.seconds

    @property
    def cpu_us(self) -> float:
        return sum(self.cpu_seconds) / self.events * 1e6

    @property
    def postgres_cpu_us(self) -> float:
        return self.postgres_cpu_seconds / self.events * 1e6


def run_once(lab: Lab, contestant: Contestant, backlog: Backlog, template: Database) -> Run:
    postgres = lab.postgres.process
    with copy_of(template) as db, lab.postgres.admin.connect(autocommit=True) as onlooker:
        with _route(db, backlog.workload) as way, contestant.attempt(lab, backlog, way) as attempt:
            started_at = time.time()
            wal_before, transactions_before = _positions(onlooker)
            postgres_before = postgres.cpu_seconds()
            cpu_seconds, peak_bytes = _watch(attempt, backlog.feed)
            postgres_cpu_seconds = postgres.cpu_seconds() - postgres_before
            wal_after, transactions_after = _positions(onlooker)
            finished_at = (
                attempt.finished_at()
                if attempt.finished_at
                else last_commit(db, contestant.written_table)
            )
            figures = contestant.figures(lab, db, attempt.services)
        row_writes = _row_writes(db)
        contestant.verify(backlog, db)
    workload, seconds = backlog.workload, finished_at - started_at
    # A run outlasts a live stream by the first window, in which nothing is written.
    writing_seconds = workload.events / workload.rate if workload.rate else seconds
    return Run(
        workload.events,
        seconds,
        cpu_seconds,
        postgres_cpu_seconds,
        peak_bytes,
        row_writes,
        wal_after - wal_before,
        (transactions_after - transactions_before) / writing_seconds,
        figures,
    )


@contextmanager
def _route(db: Database, workload: Workload) -> Iterator[Database]:
    if workload.round_trip_s:
        with Proxy(db, delay_s=workload.round_trip_s / 2) as proxy:
            yield proxy.db
    else:
        yield db


def _watch(attempt: Attempt, feed: Feed) -> tuple[list[float], int]:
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
        if not feed.running and attempt.is_finished():
            return [end - start for start, end in zip(before, cpu, strict=True)], sum(peaks)
    raise TimeoutError(f"not finished after {_LONGEST_RUN_S} s\n{attempt.services[0].log_tail()}")


def _positions(connection: Connection[Row]) -> tuple[int, int]:
    """How many bytes of WAL the server has written, and how many transaction ids it has used."""
    [(wal, transactions)] = connection.execute("""
        SELECT pg_current_wal_insert_lsn() - '0/0', pg_snapshot_xmax(pg_current_snapshot())::text
        """).fetchall()
    return int(wal), int(transactions)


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

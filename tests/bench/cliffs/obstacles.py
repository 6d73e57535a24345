"""Tables that take only some of the rows, and the daemon as it is judged on them.

The peers are not entered, since each stops at the first row that the database refuses.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from harness import Daemon, Database, wait_for_value

from ..backlog import Backlog
from ..contestants import Attempt, Coalesced
from ..contestants.coalesced import events_settled
from ..lab import Lab
from ..stream import messages_in
from ..workloads import Workload


def _is_unlucky(percent: int) -> str:
    return f"mod(id, 100) BETWEEN 1 AND {percent}"


def lacking_parents(workload: Workload, percent: int) -> Workload:
    """All rows are new, and so many in a hundred have no parent."""
    setup = f"""
        CREATE TABLE parents (id bigint PRIMARY KEY);
        INSERT INTO parents SELECT id FROM generate_series(-{workload.partitions}, {{keys}}) AS id
        WHERE NOT {_is_unlucky(percent)};
        ANALYZE parents;
        ALTER TABLE totals ADD FOREIGN KEY (id) REFERENCES parents"""
    return workload.but(rows_exist=False, setup=setup)


def breaking_a_check(workload: Workload, percent: int) -> Workload:
    """So many rows in a hundred are allowed no amount at all."""
    setup = f"""
        ALTER TABLE totals ADD allowance bigint NOT NULL DEFAULT 0, ADD CHECK (amount <= allowance);
        ALTER TABLE totals ALTER allowance TYPE bigint
            USING CASE WHEN {_is_unlucky(percent)} THEN 0 ELSE 1000000 END"""
    return workload.but(setup=setup)


class AwaitingParents(Coalesced):
    """For a live stream. The clock stops without the orphans, whose parents then come."""

    def __init__(self, percent: int) -> None:
        super().__init__()
        self._percent = percent

    def events_to_settle(self, stream: Backlog) -> int:
        totals = (line.split(",") for line in stream.feed.totals_file.read_text().splitlines())
        waiting = sum(int(n) for key, n, *_ in totals if 1 <= int(key) % 100 <= self._percent)
        return messages_in(stream.workload) - waiting

    @contextmanager
    def attempt(self, lab: Lab, backlog: Backlog, db: Database) -> Iterator[Attempt]:
        with super().attempt(lab, backlog, db) as attempt:
            yield attempt
            db.execute(f"""
                INSERT INTO parents SELECT generate_series(1, {backlog.workload.keys})
                ON CONFLICT DO NOTHING""")
            [daemon] = attempt.services
            assert isinstance(daemon, Daemon)
            wait_for_value(lambda: events_settled(daemon), messages_in(backlog.workload))


class Refusing(Coalesced):
    """For one event a key. Each must be in its row or, if that allows none, a dead letter."""

    relation = "outcomes"

    def verify(self, backlog: Backlog, db: Database) -> None:
        columns = "".join(f", {column.name}" for column in backlog.workload.columns)
        db.execute(f"""
            CREATE VIEW outcomes AS
            SELECT id, events, amount, sequence{columns} FROM totals
            UNION ALL
            SELECT id, count(*), amount, sequence{columns}
            FROM (SELECT convert_from(message_value, 'UTF8')::json AS event
                  FROM coalesced.dead_letters) AS letters,
                 json_populate_record(NULL::totals, event)
            WHERE id IN (SELECT id FROM totals WHERE allowance = 0)
            GROUP BY id, amount, sequence{columns}""")
        super().verify(backlog, db)

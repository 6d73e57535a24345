"""A workload made real: its events in a topic, and its table in databases."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from harness import Database, Feed, Topic, verify_totals

from .lab import Lab
from .workloads import Workload


@dataclass(frozen=True)
class Backlog:
    """If the workload is a live stream, its feed starts only once a contestant is ready."""

    workload: Workload
    topic: Topic
    feed: Feed


@contextmanager
def backlog_of(lab: Lab, workload: Workload) -> Iterator[Backlog]:
    topic = lab.kafka.create_topic(partitions=workload.partitions)
    # A backlog is what a busy producer leaves, and such a producer's batches are full.
    properties = ["linger.ms=50", f"compression.type={workload.compression}"]
    with feed_of(workload, topic, count=workload.events, property=properties) as feed:
        feed.wait()
        os.sync()
        yield Backlog(workload, topic, feed)
    topic.delete()


def feed_of(workload: Workload, topic: Topic, **options: object) -> Feed:
    values = list(workload.shapes) or workload.template
    return Feed(topic, keys=workload.keys, value=values, **workload.spread, **options)


@contextmanager
def template_for(lab: Lab, workload: Workload) -> Iterator[Database]:
    """A database with the table as it is before the first event."""
    db = lab.postgres.create_database()
    further = "".join(f", {column.name} {column.type}" for column in workload.columns)
    partitioning = "PARTITION BY HASH (id)" if workload.table_partitions else ""
    db.execute(f"""
        CREATE EXTENSION pg_prewarm;
        CREATE TABLE totals (
            id       {workload.key.type} NOT NULL,
            events   bigint NOT NULL DEFAULT 0,
            amount   bigint NOT NULL DEFAULT 0,
            sequence bigint,
            version  bigint NOT NULL DEFAULT 0{further}) {partitioning}""")
    if workload.table_partitions:
        db.execute(_partitions(workload.table_partitions))
    if workload.rows_exist:
        filled = () if workload.shapes else workload.columns
        columns = [workload.key, *(column for column in filled if column.rule == "last")]
        db.execute(f"""
            INSERT INTO totals ({", ".join(column.name for column in columns)})
            SELECT {", ".join(column.expected for column in columns)}
            FROM generate_series(1, {workload.keys}::bigint) AS number, (SELECT 0 AS sequence) s""")
    db.execute("ALTER TABLE totals ADD PRIMARY KEY (id)")
    if workload.setup:
        db.execute(workload.setup.format(keys=workload.keys))
    db.execute("VACUUM (FREEZE, ANALYZE) totals")
    yield db
    db.drop()


def _partitions(count: int) -> str:
    return "".join(
        f"""CREATE TABLE totals_{number} PARTITION OF totals
            FOR VALUES WITH (MODULUS {count}, REMAINDER {number});"""
        for number in range(count)
    )


@contextmanager
def copy_of(template: Database) -> Iterator[Database]:
    """Every run starts from the same pages, in shared buffers, just after a checkpoint."""
    db = Database(template.port).create_sibling(f"TEMPLATE {template.name} STRATEGY FILE_COPY")
    db.execute("""
        SELECT pg_prewarm(oid) FROM pg_class
        WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'i')""")
    yield db
    db.drop()


def verify(
    db: Database, workload: Workload, feeds: Sequence[Feed], relation: str, totals: Sequence[str]
) -> None:
    """Insist on the feeds' `totals` and on each further column, and that no other row changed."""
    number = "id" if workload.key.type == "bigint" else "split_part(id::text, '-', -1)"
    rows = f"""(SELECT {number}::bigint AS number, * FROM {relation}
                WHERE sequence IS NOT NULL OR events <> 0 OR amount <> 0) AS written"""
    columns = ", ".join(["number AS id", *totals])
    verify_totals(db, *feeds, query=f"SELECT {columns} FROM {rows}")
    assert db.value(f"SELECT {workload.invariant}"), f"not true: {workload.invariant}"
    if workload.columns:
        right = " AND ".join(
            f"{each.name} IS NOT DISTINCT FROM ({each.expected})" for each in workload.columns
        )
        wrong = db.rows(f"SELECT * FROM {rows} WHERE NOT ({right}) LIMIT 1")
        assert not wrong, f"a further column is wrong in {wrong[0]}"

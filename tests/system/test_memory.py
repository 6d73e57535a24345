"""`memory` bounds the process, whatever the backlog and whatever keeps it from being written."""

import pytest

from harness import Feed, Message, holding, verify_totals, wait_for_checkpoints, wait_until
from harness.memory import MB

BUDGET_MB = 16
BUDGET = BUDGET_MB * MB
PADDED = '{"id":$key,"amount":$amount,"note":"' + "x" * 10_000 + '"}'
WITH_NOTE = {**Feed.PIPELINE, "merge": {**Feed.PIPELINE["merge"], "last": ["note"]}}

pytestmark = [pytest.mark.real_kafka, pytest.mark.partitions(4)]


@pytest.fixture(autouse=True)
def table(db):
    db.execute(f"{Feed.TABLE}; ALTER TABLE totals ADD note text")


def padded_feed(topic, events, codec, **options):
    """Events of 10 KB, which shrink a hundredfold or more in full batches."""
    packing = [f"compression.type={codec}", "linger.ms=500"]
    return Feed(topic, count=events, value=PADDED, property=packing, **options)


def wait_until_reading_pauses(daemon):
    """The daemon has read some events, and no more through many polls."""
    counts = []

    def paused():
        counts.append(daemon.metric("coalesced_events_total"))
        return len(counts) > 15 and counts[-15] == counts[-1] > 0

    wait_until(paused)


def test_near_the_budget_the_oldest_keys_are_written_early(db, topic, within_memory, use):
    with within_memory(BUDGET_MB, {**WITH_NOTE, "window": "1h"}) as daemon:
        feed = use(Feed(topic, count=100_000, keys=100_000, distinct=True)).wait()
        daemon.wait_for_metric("coalesced_events_total", 100_000)
        wait_until(lambda: db.value("SELECT count(*) FROM totals"))
        assert 0 < daemon.metric("coalesced_queue_bytes") <= BUDGET
    assert daemon.stop() == 0
    verify_totals(db, feed)


def test_at_the_budget_reading_pauses(db, topic, within_memory, use):
    events = 30_000
    with within_memory(BUDGET_MB, {**WITH_NOTE, "window": "1h"}) as daemon:
        with holding(db, "LOCK totals"):
            feed = use(padded_feed(topic, events, "lz4", keys=events, distinct=True)).wait()
            wait_until_reading_pauses(daemon)
            assert daemon.metric("coalesced_queue_bytes") <= BUDGET
        daemon.wait_for_metric("coalesced_events_total", events)
    assert daemon.stop() == 0
    verify_totals(db, feed)


@pytest.mark.partitions(32)
@pytest.mark.parametrize("codec", ["zstd", "gzip", "lz4", "snappy"])
def test_a_backlog_of_very_compressible_events(db, topic, within_memory, use, codec):
    events = 40_000 if codec == "zstd" else 15_000
    feed = use(padded_feed(topic, events, codec, keys=events, distinct=True)).wait()
    with within_memory(64, WITH_NOTE):
        wait_for_checkpoints(db, topic)
    verify_totals(db, feed)


@pytest.mark.partitions(1)
def test_reading_very_compressible_events_again(db, topic, within_memory, use):
    """The refused key's two events have the whole backlog between them."""
    db.execute("ALTER TABLE totals ADD CHECK (id <> 0 OR note <> 'bad')")
    topic.produce([Message({"id": 0, "note": "good"})])
    use(padded_feed(topic, 30_000, "zstd", keys=10)).wait()
    topic.produce([Message({"id": 0, "note": "bad"})])
    with within_memory(BUDGET_MB, {**WITH_NOTE, "window": "3s"}):
        wait_for_checkpoints(db, topic)
    assert db.refusals() == [(30_001, "23514")]


def test_statistics_that_nobody_reads_are_not_kept(db, topic, within_memory, use):
    """Hundreds of partitions make each report large."""
    topic.grow_to(200)
    properties = {"statistics.interval.ms": 1}
    with within_memory(BUDGET_MB, Feed.PIPELINE, kafka={"properties": properties}):
        feed = use(Feed(topic, count=3000, rate=1000)).wait()
        wait_for_checkpoints(db, topic)
    verify_totals(db, feed)


def test_a_stuck_hot_key_neither_grows_without_bound_nor_stops_the_rest(
    db, topic, within_memory, use
):
    db.execute("INSERT INTO totals (id) VALUES (1)")
    with within_memory(BUDGET_MB, Feed.PIPELINE) as daemon:
        with holding(db, "SELECT FROM totals FOR UPDATE"):
            feed = use(Feed(topic, count=500_000, keys=20, zipf=2)).wait()
            daemon.wait_for_metric("coalesced_events_total", 500_000)
            daemon.wait_for_metric("coalesced_queue_keys", 1)
            assert daemon.metric("coalesced_queue_bytes") < 4 * 500_000
        wait_for_checkpoints(db, topic)
    verify_totals(db, feed)


def test_stored_documents_count_towards_a_transactions_size(db, topic, within_memory):
    rows, size = 1000, 100_000
    db.execute(f"""
        CREATE TABLE documents (id int PRIMARY KEY, state jsonb);
        INSERT INTO documents SELECT id, jsonb_build_object('old', repeat('x', {size}))
        FROM generate_series(1, {rows}) id""")
    pipeline = {"table": "documents", "merge": {"patch": ["state"]}, "window": "1s"}
    with within_memory(BUDGET_MB, pipeline):
        topic.produce({"id": key, "state": {"new": key}} for key in range(1, rows + 1))
        wait_for_checkpoints(db, topic)
    patched = "state = jsonb_build_object('old', repeat('x', %s), 'new', id)"
    assert db.value(f"SELECT count(*) FROM documents WHERE {patched}", [size]) == rows


@pytest.mark.partitions(1)
def test_small_patches_to_large_documents_after_small_ones(db, topic, within_memory):
    db.execute("""CREATE TABLE t (id int PRIMARY KEY, doc jsonb);
        INSERT INTO t SELECT i, jsonb_build_object('text', repeat('x', 200000))
        FROM generate_series(1, 2000) i""")
    pipeline = {"table": "t", "merge": {"patch": ["doc"]}, "window": "1s"}
    with within_memory(BUDGET_MB, pipeline):
        for keys in (range(-20_000, 0), range(1, 2001)):
            topic.produce({"id": key, "doc": {"seen": True}} for key in keys)
            wait_for_checkpoints(db, topic)
    assert db.value("SELECT count(*) FROM t WHERE doc ? 'seen' AND doc ? 'text'") == 2000


@pytest.mark.partitions(1)
def test_reading_again_for_a_wide_table(db, topic, within_memory):
    columns = [f"c{i}" for i in range(1500)]
    db.execute(f"""CREATE TABLE t (id int PRIMARY KEY, n int CHECK (abs(n) < 1000000),
        {", ".join(f"{column} int" for column in columns)})""")
    events = 10_000
    topic.produce([{"id": 1, "n": 1_000_000}] + [{"id": 1, "n": 2}] * events)
    pipeline = {"table": "t", "merge": {"add": ["n", *columns]}, "window": "3s"}
    with within_memory(64, pipeline):
        wait_for_checkpoints(db, topic)
    assert db.value("SELECT n FROM t") == 2 * events

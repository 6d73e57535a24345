"""ids: new rows take their ids from blocks, which other writers can reserve too."""

import pytest

from harness import (
    Feed,
    Standby,
    holding,
    repeating,
    verify_totals,
    wait_for_checkpoints,
    wait_for_growth,
    wait_until,
)

COUNTER = {"table": "id_table", "name_column": "entity", "next_column": "next_id", "name": "items"}
RESERVE = "SELECT first_id, last_id FROM coalesced.reserve_ids({})"
FROM_COUNTER = """'id_table', name => 'items', name_column => 'entity', next_column => 'next_id',
                  block => 10"""

# The `ids` setting, and the arguments with which a producer reserves from the same source.
SOURCES = {
    "counter": ({**COUNTER, "block": 10}, FROM_COUNTER),
    "pooled": ({"sequence": "seq", "optimizer": "pooled"}, "'seq', optimizer => 'pooled'"),
    "pooled-lo": ({"sequence": "seq", "optimizer": "pooled-lo"}, "'seq', optimizer => 'pooled-lo'"),
}
each_source = pytest.mark.parametrize("source", SOURCES)
ITEMS = "SELECT sku AS id, events FROM items"


def pipeline(source, **settings):
    common = {"table": "items", "key": ["sku"], "merge": {"count": ["events"]}}
    return {**common, "ids": {"column": "id", **SOURCES[source][0]}, **settings}


def new_items(topic, **options):
    return Feed(topic, value='{"sku":$key}', distinct=True, keys=1_000_000, **options)


def assert_ids_are_distinct(db):
    assert db.value("SELECT count(*) - count(DISTINCT id) FROM items") == 0


@pytest.fixture(autouse=True)
def items(db):
    # With no unique index on id, a retry cannot hide one that was issued twice.
    db.execute("""
        CREATE TABLE items (id bigint NOT NULL, sku int UNIQUE, events int);
        CREATE TABLE id_table (entity text PRIMARY KEY, next_id bigint);
        INSERT INTO id_table VALUES ('items', 101), ('others', 1);
        CREATE SEQUENCE seq START 101 INCREMENT 10""")


@pytest.mark.parametrize(
    ("source", "blocks"),
    [
        ("counter", [(101, 110), (111, 120), (121, 130)]),
        ("pooled", [(101, 101), (102, 111), (112, 121)]),
        ("pooled-lo", [(101, 110), (111, 120), (121, 130)]),
    ],
)
def test_the_function_returns_the_block_that_an_orm_would_take(db, new_daemon, source, blocks):
    new_daemon({"table": "items", "key": ["sku"], "merge": {"last": ["id"]}}).drain()
    assert [db.rows(RESERVE.format(SOURCES[source][1]))[0] for _ in blocks] == blocks
    assert db.value("SELECT next_id FROM id_table WHERE entity = 'others'") == 1


@each_source
def test_only_inserted_rows_take_an_id(db, topic, new_daemon, source):
    db.execute("INSERT INTO items VALUES (7, 1, 0)")
    topic.produce({"sku": sku, "id": 5} for sku in [*range(1, 27)] * 2)
    new_daemon(pipeline(source)).drain()

    next_free, _ = db.rows(RESERVE.format(SOURCES[source][1]))[0]
    reserved = "SELECT count(DISTINCT id) FROM items WHERE id >= 101 AND id < %s"
    assert db.value(reserved, [next_free]) == 25
    assert db.rows("SELECT id, events FROM items WHERE sku = 1") == [(7, 2)]


@each_source
@pytest.mark.partitions(4)
def test_no_id_is_issued_twice_to_workers_producers_or_after_a_crash(db, topic, new_daemon, source):
    def produce_with_own_ids(connection):
        first, last = connection.execute(RESERVE.format(SOURCES[source][1])).fetchone()
        connection.execute("INSERT INTO items SELECT generate_series(%s::int8, %s)", [first, last])
        connection.execute("SELECT pg_sleep(0.01)")

    def wait_for_more_items():
        wait_for_growth(lambda: db.value("SELECT count(sku) FROM items"))

    daemon = new_daemon(pipeline(source, workers=2)).start()
    with new_items(topic, rate=500) as feed:
        wait_for_more_items()
        with repeating(db, produce_with_own_ids, connections=2):
            wait_for_more_items()
            daemon.kill()
            daemon.start()
            wait_for_more_items()
            wait_for_more_items()
        feed.stop()
        wait_for_checkpoints(db, topic)
        verify_totals(db, feed, query=f"{ITEMS} WHERE sku IS NOT NULL")
    assert db.value("SELECT count(*) FROM items WHERE sku IS NULL")
    assert_ids_are_distinct(db)


@pytest.mark.parametrize("source", ["counter", "pooled"])
def test_blocks_that_a_failover_forgets_are_dropped(
    private_postgres, use, db, topic, new_daemon, source
):
    db.execute("ALTER SEQUENCE seq INCREMENT 1000")
    new_daemon(pipeline(source)).drain()
    standby = use(Standby(private_postgres))
    standby.catch_up()
    standby.pause()
    both = f"host=127.0.0.1,127.0.0.1 port={db.port},{standby.port} dbname={db.name} user={db.user}"
    new_daemon(pipeline(source), database={"url": both}).start()
    topic.produce({"sku": sku} for sku in range(5))
    db.wait_for_rows("SELECT count(*) FROM items", [(5,)])

    private_postgres.crash()
    standby.promote()
    promoted = db.at(standby.port)
    topic.produce({"sku": sku} for sku in range(5, 10))
    promoted.wait_for_rows("SELECT count(*) FROM items", [(10,)])

    next_free, _ = promoted.rows(RESERVE.format(SOURCES[source][1]))[0]
    assert promoted.value("SELECT max(id) FROM items") < next_free
    assert_ids_are_distinct(promoted)


def test_blocks_are_reserved_ahead_so_that_a_held_counter_stops_no_insert(db, topic, new_daemon):
    new_daemon(pipeline("counter")).start()
    topic.produce({"sku": sku} for sku in range(9))
    db.wait_for_rows("SELECT count(*) FROM items", [(9,)])
    wait_until(lambda: db.value("SELECT max(next_id) FROM id_table") > 120)

    with holding(db, "SELECT FROM id_table FOR UPDATE"):
        topic.produce({"sku": sku} for sku in range(9, 18))
        db.wait_for_rows("SELECT count(*) FROM items", [(18,)])
        topic.produce({"sku": sku} for sku in range(18, 100))

    db.wait_for_rows("SELECT count(DISTINCT id) FROM items", [(100,)])
    assert db.dead_letters() == []


def test_a_refused_insert_does_not_take_its_block_back(db, topic, new_daemon):
    db.execute("ALTER TABLE items ADD CHECK (sku <> 13)")
    topic.produce({"sku": sku} for sku in range(30))
    daemon = new_daemon(pipeline("counter"))
    daemon.drain()
    assert len(db.dead_letters()) == 1

    db.execute("ALTER TABLE items DROP CONSTRAINT items_sku_check")
    daemon.run("dead", "retry")
    assert db.value("SELECT count(DISTINCT id) FROM items") == 30
    assert db.value("SELECT max(id) FROM items") < db.value("SELECT max(next_id) FROM id_table")


def test_a_fold_gives_ids_to_the_rows_that_it_inserts(db, topic, new_daemon):
    topic.produce({"sku": sku} for sku in range(25))
    delta = {"table": "items_delta", "view": "items_live", "fold_every": "50ms"}
    new_daemon(pipeline("pooled", strategy="delta", delta=delta)).start()
    db.wait_for_rows("SELECT count(DISTINCT id), sum(events) FROM items", [(25, 25)])


@pytest.mark.parametrize(
    ("source", "change", "hint"),
    [
        ("counter", {"name": "itmes"}, "itmes"),
        ("counter", {"next_column": "next"}, "next"),
        ("counter", {"sequence": "seq"}, "sequence"),
        ("pooled", {"sequence": "no_seq"}, "no_seq"),
        ("pooled", {"optimizer": "hilo"}, "pooled-lo"),
        ("pooled", {"column": "sku"}, "sku"),
    ],
)
def test_check_finds_an_unusable_source(new_daemon, source, change, hint):
    settings = pipeline(source)
    settings["ids"] |= change
    assert hint in new_daemon(settings).findings()

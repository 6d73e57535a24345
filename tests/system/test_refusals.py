"""The database refuses a merged change, and only the events at fault become dead letters."""

import json

import pytest

from harness import Feed, Message, wait_for_checkpoints, wait_until

PIPELINE = {"table": "t", "merge": {"add": ["n"], "last": ["a"]}}


@pytest.fixture(autouse=True)
def table(db):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, a text, n int)")


def add_trigger(db, events, body):
    db.execute(f"""
        CREATE FUNCTION guard() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN {body} RETURN coalesce(NEW, OLD); END $$;
        CREATE TRIGGER guard {events} ON t FOR EACH ROW EXECUTE FUNCTION guard()""")


def wait_for_retries(daemon):
    wait_until(lambda: daemon.metric("coalesced_retries_total") >= 3)


def test_a_dead_letter_holds_the_original_message(db, topic, new_daemon):
    db.execute("ALTER TABLE t ADD CONSTRAINT polite CHECK (a <> 'bad')")
    value = b'{ "id": 1,  "n": 2, "a": "b\\u0061d", "unused": [] }'
    topic.produce(
        [
            {"id": 1, "n": 1},
            Message(value, b"\xff1", timestamp_ms=1_700_000_000_123),
            {"id": 1, "n": 4},
        ]
    )
    daemon = new_daemon(PIPELINE)
    daemon.drain()

    assert db.rows("TABLE t") == [(1, None, 5)]
    [letter] = db.dead_letters()
    assert (letter["pipeline"], letter["topic"]) == (daemon.pipeline, topic.name)
    assert (letter["kafka_partition"], letter["kafka_offset"]) == (0, 1)
    assert letter["kafka_timestamp"].timestamp() == 1_700_000_000.123
    assert (letter["message_key"], letter["message_value"]) == (b"\xff1", value)
    assert letter["sqlstate"] == "23514"
    assert "polite" in letter["reason"]


@pytest.mark.partitions(3)
def test_many_refused_rows_in_a_large_batch_take_no_neighbour_along(db, topic, new_daemon):
    db.execute("ALTER TABLE t ADD CHECK (a <> 'bad')")
    bad_keys = range(0, 3000, 97)
    events = [{"id": key, "n": 1, "a": "good"} for key in range(3000)]
    events += [{"id": key, "n": 10, "a": "bad"} for key in bad_keys]
    events += [{"id": key, "n": 2} for key in range(3000)]
    topic.produce(events, key="id")
    new_daemon(PIPELINE).drain()

    assert db.rows("SELECT a, n, count(*) FROM t GROUP BY a, n") == [("good", 3, 3000)]
    letters = [json.loads(letter["message_value"]) for letter in db.dead_letters()]
    assert sorted(letter["id"] for letter in letters) == list(bad_keys)


def test_isolated_events_are_tried_in_order(db, topic, new_daemon):
    add_trigger(db, "BEFORE INSERT OR UPDATE", "IF NEW.n > 10 THEN RAISE 'over the limit'; END IF;")
    topic.produce({"id": 1, "n": n, "a": f"add {n}"} for n in [6, 7, 3, 5, 1, 2])
    new_daemon(PIPELINE).drain()

    assert db.rows("TABLE t") == [(1, "add 1", 10)]
    assert db.refusals() == [(1, "P0001"), (3, "P0001"), (5, "P0001")]
    assert "over the limit" in db.dead_letters()[0]["reason"]


@pytest.mark.parametrize(
    ("failure", "sqlstate"),
    [
        ("PERFORM 1 / 0", "22012"),
        ("ASSERT false", "P0004"),
        ("CASE NEW.n WHEN 0 THEN NULL; END CASE", "20000"),
        ("RAISE 'no' USING ERRCODE = 'U0001'", "U0001"),
    ],
)
def test_any_error_of_a_trigger_refuses_the_event(db, topic, new_daemon, failure, sqlstate):
    add_trigger(db, "AFTER INSERT OR UPDATE", f"IF NEW.a = 'bad' THEN {failure}; END IF;")
    topic.produce([{"id": 1, "n": 1}, {"id": 1, "n": 2, "a": "bad"}, {"id": 2, "n": 4}])
    new_daemon(PIPELINE).drain()
    assert db.rows("TABLE t ORDER BY id") == [(1, None, 1), (2, None, 4)]
    assert db.refusals() == [(1, sqlstate)]


def test_a_write_that_a_trigger_cancels_is_done_and_is_no_conflict(db, topic, new_daemon):
    """That is what the same statement would do by hand, and what some triggers are there for."""
    db.execute("INSERT INTO t VALUES (1, 'old', 0), (2, 'keep', 0), (3, 'old', 0)")
    cancel = "IF 'keep' IN (NEW.a, OLD.a) THEN RETURN NULL; END IF;"
    add_trigger(db, "BEFORE INSERT OR UPDATE OR DELETE", cancel)
    cancelled = [{"id": 1, "n": 8, "a": "keep"}, Message(None, key=2), {"id": 5, "a": "keep"}]
    topic.produce([{"id": 3, "n": 1}, *cancelled, {"id": 4, "n": 1}])
    new_daemon({**PIPELINE, "tombstones": "delete"}).drain()

    assert db.rows("SELECT id, n FROM t ORDER BY id") == [(1, 0), (2, 0), (3, 1), (4, 1)]
    assert db.dead_letters() == []


@pytest.mark.parametrize("key", [1, 2], ids=["update", "insert"])
def test_an_event_that_a_trigger_cancels_takes_no_other_with_it(db, topic, new_daemon, key):
    db.execute("INSERT INTO t VALUES (1, NULL, 0)")
    add_trigger(db, "BEFORE INSERT OR UPDATE", "IF NEW.a = 'spam' THEN RETURN NULL; END IF;")
    topic.produce([{"id": key, "n": 1}, {"id": key, "n": 2, "a": "spam"}, {"id": key, "n": 4}])
    daemon = new_daemon(PIPELINE).start()
    daemon.wait_for_metric("coalesced_events_applied_total", 2)
    assert daemon.metric("coalesced_events_skipped_total", cause="trigger") == 1
    assert db.rows(f"SELECT a, n FROM t WHERE id = {key}") == [(None, 5)]
    assert db.dead_letters() == []


def test_a_trigger_that_changes_the_key_loses_no_event_in_silence(db, topic, new_daemon):
    add_trigger(db, "BEFORE INSERT", "NEW.id = abs(NEW.id);")
    daemon = new_daemon({**PIPELINE, "retry": {"give_up": "1s"}}).start()
    for applied in (1, 2):
        topic.produce([{"id": -1, "n": applied}])
        wait_for_checkpoints(db, topic)
    assert daemon.stop() == 0
    assert db.rows("SELECT id, n FROM t") == [(1, 1)]
    assert db.refusals() == [(1, "55P03")]


def test_a_trigger_that_drops_idle_updates_leaves_them_merged(db, topic, new_daemon):
    db.execute("INSERT INTO t VALUES (1, 'on', 0), (2, 'off', 0)")
    add_trigger(db, "BEFORE UPDATE", "IF NEW = OLD THEN RETURN NULL; END IF;")
    topic.produce([{"id": 1, "a": "on"}, {"id": 2, "a": "on"}] * 500)
    daemon = new_daemon(PIPELINE).start()
    daemon.wait_for_metric("coalesced_events_applied_total", 1000)
    assert daemon.metric("coalesced_retries_total") == 0
    assert db.rows("SELECT DISTINCT a FROM t") == [("on",)]


def test_bounds_hold_for_each_event_and_not_just_their_sum(db, topic, new_daemon):
    db.execute("ALTER TABLE t ADD CHECK (n >= 0); INSERT INTO t VALUES (1, NULL, 2)")
    topic.produce([{"id": 1, "n": -5}, {"id": 1, "n": 10}])
    new_daemon(PIPELINE).drain()
    assert db.value("SELECT n FROM t") == 12
    assert db.refusals() == [(0, "23514")]


@pytest.mark.real_kafka
def test_a_sold_out_item_refuses_orders_without_a_failed_statement_each(db, topic, new_daemon, use):
    db.execute("ALTER TABLE t ADD CHECK (n >= 0); INSERT INTO t VALUES (1, NULL, 10)")
    use(Feed(topic, count=100_010, keys=1, value='{"id":$key,"n":-1}')).wait()
    topic.produce([{"id": 1, "n": 5}])
    new_daemon(PIPELINE).drain()

    assert db.value("SELECT n FROM t") == 5
    assert db.rows(
        """SELECT count(*), count(DISTINCT kafka_offset), min(kafka_offset), max(kafka_offset)
           FROM coalesced.dead_letters"""
    ) == [(100_000, 100_000, 10, 100_009)]
    assert db.final_statistic("xact_commit + xact_rollback") < 5000


# A constraint, what breaks it for {"a": "x"}, what mends that, and the SQLSTATE.
MENDABLE = [
    pytest.param(
        f"""CREATE TABLE parents (a text PRIMARY KEY);
            ALTER TABLE t ADD FOREIGN KEY (a) REFERENCES parents {timing}""",
        "INSERT INTO parents VALUES ('x')",
        "23503",
        id=f"{name} foreign key",
    )
    for name, timing in [("immediate", ""), ("deferred", "INITIALLY DEFERRED")]
] + [
    pytest.param(
        f"ALTER TABLE t ADD UNIQUE (a) {timing}; INSERT INTO t VALUES (0, 'x', 0)",
        "UPDATE t SET a = 'y' WHERE id = 0",
        "23505",
        id=f"{name} unique",
    )
    for name, timing in [("immediate", ""), ("deferred", "INITIALLY DEFERRED")]
]
WAITING = [{"id": 1, "n": 1}, {"id": 1, "n": 2, "a": "x"}, {"id": 1, "n": 4}, {"id": 2, "n": 8}]


@pytest.mark.parametrize(("constraint", "repair", "sqlstate"), MENDABLE)
def test_a_constraint_is_retried_until_it_is_mended_or_the_time_is_up(
    db, topic, new_daemon, constraint, repair, sqlstate
):
    db.execute(constraint)
    topic.produce(WAITING)
    daemon = new_daemon({**PIPELINE, "retry": {"constraints": "300ms"}})
    daemon.drain()
    assert db.rows("TABLE t EXCEPT SELECT 0, 'x', 0 ORDER BY id") == [(1, None, 5), (2, None, 8)]
    assert db.refusals() == [(1, sqlstate)]

    topic.produce(WAITING)
    daemon.configure(PIPELINE)
    wait_for_retries(daemon.start())
    db.wait_for_rows("SELECT n FROM t WHERE id = 2", [(16,)])
    db.execute(repair)
    wait_for_checkpoints(db, topic)
    assert db.rows("SELECT a, n FROM t WHERE id = 1") == [("x", 12)]
    assert db.refusals() == [(1, sqlstate)]


@pytest.mark.parametrize("timing", ["", "INITIALLY DEFERRED"])
def test_a_child_lands_after_the_parent_that_another_pipeline_brings(
    db, broker, topic, new_daemon, timing
):
    db.execute(f"""CREATE TABLE parents (a text PRIMARY KEY, n int);
                   ALTER TABLE t ADD FOREIGN KEY (a) REFERENCES parents {timing}""")
    parents = broker.create_topic()
    topic.produce([{"id": 1, "a": "x", "n": 1}])
    feeds_parents = {"topic": parents.name, "table": "parents", "merge": {"add": ["n"]}}
    wait_for_retries(new_daemon(PIPELINE, feeds_parents).start())
    parents.produce([{"a": "x", "n": 1}])
    db.wait_for_rows("TABLE t", [(1, "x", 1)])
    assert db.dead_letters() == []


def test_a_child_and_its_parent_in_one_batch_both_land(db, topic, new_daemon):
    db.execute("ALTER TABLE t ADD FOREIGN KEY (n) REFERENCES t; INSERT INTO t VALUES (1)")
    topic.produce([{"id": 1, "n": 3}, {"id": 2, "n": 3}, {"id": 3, "n": None}])
    new_daemon({"table": "t", "merge": {"last": ["n"]}}).drain()
    assert db.rows("SELECT id, n FROM t ORDER BY id") == [(1, 3), (2, 3), (3, None)]
    assert db.dead_letters() == []


@pytest.mark.real_kafka
def test_isolation_skips_aborted_records_and_spans_partitions(db, broker, new_daemon):
    db.execute("ALTER TABLE t ADD CHECK (a <> 'bad')")
    topic = broker.create_topic(partitions=2)
    topic.produce(Message({"id": 1, "n": 1}, partition=partition) for partition in (0, 1))
    with topic.transaction([{"id": 1, "n": 100}], commit=False):
        pass
    topic.produce(Message({"id": 1, "n": 9, "a": "bad"}, partition=each) for each in (0, 1))
    new_daemon(PIPELINE, topic=topic).drain()
    assert db.rows("TABLE t") == [(1, None, 2)]
    assert [letter["kafka_partition"] for letter in db.dead_letters()] == [0, 1]


@pytest.mark.real_kafka
def test_events_that_left_kafka_before_isolation_are_kept_as_their_change(db, topic, new_daemon):
    db.execute("ALTER TABLE t ADD CHECK (a <> 'bad')")
    topic.produce([{"id": 1, "n": 1}, {"id": 1, "n": 2, "a": "bad"}, {"id": 2, "n": 4}])
    daemon = new_daemon({**PIPELINE, "window": "1h"}).start()
    daemon.wait_for_metric("coalesced_events_total", 3)
    topic.delete_records(before=3)
    assert daemon.stop() == 0

    assert db.rows("TABLE t") == [(2, None, 4)]
    first, second = db.dead_letters()
    assert (first["kafka_offset"], second["kafka_offset"]) == (0, 1)
    assert "no longer in Kafka" in first["reason"]
    assert "bad" in json.dumps(json.loads(first["message_value"]))
    daemon.drain()


@pytest.mark.parametrize(("kind", "good"), [("regconfig", "english"), ("regclass", "pg_class")])
def test_the_name_of_a_missing_object_refuses_the_event(db, topic, new_daemon, kind, good):
    db.execute(f"ALTER TABLE t DROP a, ADD a {kind}")
    topic.produce([{"id": 1, "a": "klingon"}, {"id": 2, "a": good}])
    new_daemon(PIPELINE).drain()
    assert db.rows("SELECT id, a::text FROM t") == [(2, good)]
    assert [offset for offset, _ in db.refusals()] == [0]

"""Kafka Connect's wrapper and Debezium's envelope, in cases written out one by one."""

import base64
from datetime import date, datetime, time
from decimal import Decimal

import pytest

from harness import Message, Refused, play, wait_for_checkpoints, wait_until
from harness.debezium_events import CONNECT, REPLICA, UNAVAILABLE, change, decimal, struct, wrapped


def test_the_wrapper_names_encodings_and_its_defaults_are_not_used(db, tell):
    db.execute("""
        CREATE TABLE t (id int PRIMARY KEY, n numeric, a text, day date, at timestamp, opens time,
                        payload text, schema text)
    """)
    times = {"day": "Date", "at": "Timestamp", "opens": "Time"}
    schemas = {field: {"type": "int64", "name": CONNECT + name} for field, name in times.items()}
    micros = {"type": "int64", "name": "io.debezium.time.MicroTimestamp"}
    key = {"schema": {"type": "int32"}, "payload": 1}
    tell(
        {"table": "t", "merge": {"add": ["n"], "last": ["*"]}, "tombstones": "delete"},
        [
            wrapped({"id": 1, "a": "x", "n": "+y4="}, n=decimal(2)),
            wrapped({"id": 1, "a": None, "n": 0.5}, a={"default": "default"}, n=decimal(1)),
            Message(wrapped({"n": {"scale": 2, "value": "AIA="}}), key),
            Refused(wrapped({"id": 1, "n": "!"}, n=decimal(2)), "22P02", "decimal"),
        ],
        [wrapped({"id": 2, "day": 19675, "at": 1700000000123, "opens": 1000}, **schemas)],
        [wrapped({"id": 3, "at": 1700000000123456}, at=micros)],
        [{"schema": None, "payload": {"id": 4, "a": "x"}}, Message(wrapped(None), 4)],
        [Message({"schema": "not", "payload": "a wrapper"}, 5)],
    )
    at = datetime(2023, 11, 14, 22, 13, 20, 123000)
    assert db.rows("TABLE t ORDER BY id") == [
        (1, Decimal("-10.56"), *[None] * 6),
        (2, 0, None, date(2023, 11, 14), at, time(0, 0, 1), None, None),
        (3, 0, None, None, at.replace(microsecond=123456), None, None, None),
        (5, 0, None, None, None, None, "a wrapper", "not"),
    ]


def test_encodings_are_undone_inside_documents_and_in_text(db, new_daemon):
    db.execute("""
        CREATE EXTENSION hstore;
        CREATE TABLE t (id int PRIMARY KEY, doc jsonb, price jsonb, prices hstore, day text)
    """)
    day = {"type": "int32", "name": f"{CONNECT}Date"}
    schemas = {
        "doc": struct(
            price=decimal(2),
            lines={"type": "array", "items": struct(on=day)},
            at={"type": "int64", "name": f"{CONNECT}Timestamp"},
            more={"type": "string", "name": "io.debezium.data.Json"},
        ),
        "price": decimal(2),
        "prices": {"type": "map", "keys": {"type": "string"}, "values": decimal(2)},
        "day": day,
    }
    doc = {"price": "B88=", "lines": [{"on": 1}, None], "at": 1500, "more": '{"a": 1}'}
    event = {"id": 1, "doc": doc, "price": "B88=", "prices": {"eu": "B88="}, "day": 1}
    play(new_daemon({"table": "t", "merge": {"last": ["*"]}}), [[wrapped(event, **schemas)]])
    plain = {
        "price": 19.99,
        "lines": [{"on": "1970-01-02"}, None],
        "at": "1970-01-01T00:00:01.5+00:00",
        "more": {"a": 1},
    }
    assert db.rows("SELECT doc, price, prices -> 'eu', day FROM t") == [
        (plain, 19.99, "19.99", "1970-01-02")
    ]


def test_members_in_another_order_than_their_schema(db, new_daemon):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, a text, b text, c text)")
    schema = struct(id={"type": "int32"}, a=decimal(1), b=decimal(2), c=decimal(3))
    payload = {"c": "B88=", "b": "B88=", "id": 1, "a": "B88="}
    daemon = new_daemon({"table": "t", "merge": {"last": ["*"]}})
    play(daemon, [[{"payload": payload, "schema": schema}]])
    assert db.rows("TABLE t") == [(1, "199.9", "19.99", "1.999")]


def test_a_decimal_in_a_string_needs_no_point(db, new_daemon):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n numeric(12, 2))")
    play(new_daemon(REPLICA), [[change("c", id=1, n="1000")]])
    assert db.value("SELECT n::text FROM t") == "1000.00"


@pytest.mark.parametrize(
    ("kind", "value", "setting"),
    [
        ("numeric(12, 2)", "B88=", "decimal.handling.mode=string"),
        ("bigint", "B88=", "decimal.handling.mode=string"),
        ("timestamp", 1700000000123456, "time.precision.mode=isostring"),
        ("interval", 1000000, "interval.handling.mode=string"),
        ("bit(10)", "BQI=", "schemas.enable=true"),
        ("bytea", "00112233445566778899aabb", "binary.handling.mode=bytes"),
    ],
)
def test_a_fault_of_the_connector_makes_the_pipeline_wait(
    db, topic, new_daemon, kind, value, setting
):
    db.execute(f"CREATE TABLE t (id int PRIMARY KEY, v {kind})")
    topic.produce(change("c", id=key, v=v) for key, v in enumerate([None, value, None], 1))
    daemon = new_daemon(REPLICA).start()
    wait_until(lambda: setting in daemon.log)
    daemon.wait_for_state("waiting")
    assert "offsets reset" in daemon.log
    assert db.rows("SELECT id FROM t") == [(1,)] and not db.dead_letters()


def test_base64_that_looks_like_a_number_is_not_reached_past_the_first(db, topic, new_daemon):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n numeric(12, 2))")
    topic.produce([change("c", id=1, n="B88="), change("c", id=2, n="1234")])
    daemon = new_daemon(REPLICA).start()
    wait_until(lambda: "decimal.handling.mode=string" in daemon.log)
    daemon.wait_for_state("waiting")
    assert daemon.stop() == 0
    assert (db.rows("TABLE t"), db.dead_letters()) == ([], [])


def test_a_delete_that_is_keyed_by_an_object_id_is_refused(db, tell):
    db.execute("CREATE TABLE t (id text PRIMARY KEY, n int); INSERT INTO t VALUES ('k1', 0)")
    delete = Message({"op": "d", "before": None, "after": None}, {"id": '{"$oid": "k1"}'})
    tell(REPLICA, [Refused(delete, "22P02", "holds a structure")])
    assert db.rows("TABLE t") == [("k1", 0)]


def test_operations(db, tell):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, a text, n numeric, version int)")
    tell(
        REPLICA,
        [change("r", id=1, a="x", version=7), change("u", id=1, a=None, version=9)],
        [change("c", id=2, a="x"), change("d", id=2), Message(None, {"id": 2})],
        [change("c", id=3, a="x"), Message(None, {"id": 3})],
        [change("c", id=4, a="x"), Message({"op": "d", "before": None}, {"id": 4})],
        [change("u", id=5, n={"scale": 2, "value": "+y4="})],
        [
            Refused({"op": "t", "source": {"table": "t"}}, "22000", "truncate"),
            Refused({"id": 6, "a": "flattened"}, "22000", 'format = "json"'),
        ],
    )
    assert db.rows("TABLE t ORDER BY id") == [
        (1, None, None, 9),
        (3, "x", None, None),
        (5, None, Decimal("-12.34"), None),
    ]


def test_an_unavailable_value_keeps_the_column(db, tell):
    db.execute("""
        CREATE TABLE t (id int PRIMARY KEY, n int, a text, doc jsonb, blob bytea, tags text[],
                        sizes int[])
    """)
    large = "x" * 10_000
    placeholders = {
        "a": UNAVAILABLE,
        "doc": UNAVAILABLE,
        "blob": base64.b64encode(UNAVAILABLE.encode()).decode(),
        "tags": [UNAVAILABLE],
        "sizes": list(UNAVAILABLE.encode()),
    }
    tell(
        REPLICA,
        [
            change("c", id=1, n=1, a=large, doc='"text"', blob="AP8=", tags=["a"], sizes=[1]),
            change("u", id=1, n=2, **placeholders),
        ],
    )
    assert db.rows("TABLE t") == [(1, 2, large, "text", b"\0\xff", ["a"], [1])]


def test_an_unavailable_value_cannot_make_a_row(db, tell):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int, body text DEFAULT 'default')")

    def lacking(op, key):
        return change(op, id=key, n=2, body=UNAVAILABLE)

    tell(
        REPLICA,
        [Refused(lacking("c", 1), "02000", '"body"'), Refused(lacking("u", 1), "02000", "FULL")],
        [Refused(lacking("c", 2), "02000"), change("u", id=2, body="whole")],
        [change("c", id=3, body="whole"), lacking("u", 3)],
        [change("c", id=4, body="whole"), change("d", id=4), Refused(lacking("c", 4), "02000")],
    )
    assert db.rows("TABLE t ORDER BY id") == [(2, None, "whole"), (3, 2, "whole")]


def test_an_unavailable_value_is_not_stored_inside_a_document(db, new_daemon):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, doc jsonb)")
    daemon = new_daemon({**REPLICA, "fields": [{"column": "doc", "from": "/after"}]})
    lacking = Refused(change("u", id=1, body=UNAVAILABLE), "22004", "REPLICA IDENTITY FULL")
    play(daemon, [[change("c", id=1, body="whole"), lacking]])
    assert db.rows("TABLE t") == [(1, {"id": 1, "body": "whole"})]


def test_a_late_event_does_not_undo_a_delete(db, tell):
    db.execute("CREATE TABLE t (id bigint PRIMARY KEY, a text, ver bigint)")
    created = {"a": "new", "ver": 5}
    tell(
        {**REPLICA, "order": "ver"},
        [change("c", id=1, **created), change("d", id=1, ver=6), change("u", id=1, a="old", ver=5)],
        [change("d", id=2, ver=6), change("u", id=2, a="old", ver=5), change("c", id=2, ver=7)],
        [change("c", id=3, **created), change("d", id=3, ver=4)],
        [
            change("c", id=4, **created),
            Refused(change("d", id=4), "22004", "REPLICA IDENTITY FULL"),
        ],
    )
    assert db.rows("TABLE t ORDER BY id") == [(2, None, 7), (3, "new", 5), (4, "new", 5)]


def test_the_log_position_as_order_and_before_as_a_field(db, new_daemon):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, a text, previous text, lsn bigint)")
    fields = [{"column": "lsn", "from": "/source/lsn"}, {"column": "previous", "from": "/before/a"}]
    history = [
        change("c", id=1, a="x"),
        change("c", id=2, a="x"),
        {**change("u", id=1, a="y"), "before": {"a": "x"}},
        change("d", id=2),
    ]
    events = [{**event, "source": {"lsn": lsn}} for lsn, event in enumerate(history)]
    daemon = new_daemon({**REPLICA, "order": "lsn", "fields": fields})
    # After a crash the connector repeats itself.
    for part in (events, events[:2]):
        play(daemon, [part])
        assert db.rows("TABLE t") == [(1, "y", "x", 2)]


def test_a_snapshot_sets_no_bar_for_later_changes(db, tell):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, a text, lsn bigint NOT NULL)")

    def story(key, *events):
        return [
            {**change(op, id=key, a=f"{op}{lsn}"), "source": {"lsn": lsn}} for op, lsn in events
        ]

    tell(
        {**REPLICA, "order": "lsn", "fields": [{"column": "lsn", "from": "/source/lsn"}]},
        story(1, ("r", 900), ("u", 880)),
        story(2, ("r", 900), ("d", 880)),
        story(3, ("r", None)),
        story(4, ("c", 800), ("r", None), ("u", 700)),
        story(5, ("c", 800), ("r", 900), ("u", 880), ("u", 870)),
        story(6, ("c", 950), ("r", 900)),
        story(7, ("d", 800), ("r", None), ("u", 700)),
        story(8, ("d", 950), ("r", 900)),
        [Refused(*story(9, ("u", None)), "22004", "order column")],
    )
    assert db.rows("TABLE t ORDER BY id") == [
        (1, "u880", 880),
        (3, "rNone", 0),
        (4, "rNone", 800),
        (5, "u880", 880),
        (6, "c950", 950),
        (7, "rNone", 0),
    ]


def test_a_snapshot_does_set_the_bar_of_a_source_column(db, tell):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, a text, ver int)")
    events = [change("r", id=1, a="read", ver=5), change("u", id=1, a="late", ver=4)]
    tell({**REPLICA, "order": "ver"}, events)
    assert db.rows("TABLE t") == [(1, "read", 5)]


def test_the_rows_of_a_snapshot_are_not_duplicates_of_each_other(db, new_daemon):
    db.execute("CREATE TABLE t (id int PRIMARY KEY)")
    events = [{**change("r", id=key), "source": {"lsn": 900}} for key in (1, 2)]
    play(new_daemon({**REPLICA, "dedupe": {"field": "/source/lsn"}}), [events])
    assert db.rows("TABLE t ORDER BY id") == [(1,), (2,)]


def test_a_child_whose_parent_has_come_and_gone_does_not_wait_for_it(db, topic, new_daemon):
    db.execute("""
        CREATE TABLE parent (id int PRIMARY KEY);
        CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES parent, a text);
        INSERT INTO parent VALUES (2);
    """)
    daemon = new_daemon(REPLICA).start()
    topic.produce(change(op, id=key, parent=1, a=op) for key in (1, 2) for op in "cu")
    wait_until(lambda: daemon.metric("coalesced_queue_retrying_keys") == 2)
    topic.produce([change("d", id=1), change("u", id=2, parent=2, a="moved")])
    wait_for_checkpoints(db, topic)
    assert db.rows("TABLE t") == [(2, 2, "moved")]
    assert not db.dead_letters()

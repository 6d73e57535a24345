"""Kafka Connect's wrapper and Debezium's envelope, in cases written out one by one."""

import base64
from datetime import date, datetime, time
from decimal import Decimal

from harness import Message, Refused, play, wait_for_checkpoints, wait_until

CONNECT = "org.apache.kafka.connect.data."
UNAVAILABLE = "__debezium_unavailable_value"
REPLICA = {"table": "t", "format": "debezium", "merge": {"last": ["*"]}}


def wrapped(payload, **schemas):
    fields = [{"field": name, **schemas.get(name, {"type": "string"})} for name in payload or ()]
    return {"schema": {"type": "struct", "fields": fields}, "payload": payload}


def decimal(scale):
    return {"type": "bytes", "name": f"{CONNECT}Decimal", "parameters": {"scale": str(scale)}}


def change(op, **row):
    return {"op": op, "before": row if op == "d" else None, "after": None if op == "d" else row}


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

"""Debezium's events after its flattening transform, under format = "json"."""

import pytest

from harness import Message, Refused, play, wait_until
from harness.debezium_events import UNAVAILABLE

COPY = {"table": "t", "merge": {"last": ["*"]}, "tombstones": "delete"}
ACCOUNTS = "CREATE TABLE t (id int PRIMARY KEY, name text, balance int)"


def alive(key, **more):
    return {"id": key, "name": "Ann", "balance": 5, "__deleted": "false", **more}


def deleted(key, **more):
    return {"id": key, "name": "", "balance": 0, "__deleted": "true", **more}


def test_a_placeholder_keeps_the_column(db, tell):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int, body text, tags text[])")
    lacking = {"n": 2, "body": UNAVAILABLE, "tags": [UNAVAILABLE]}
    tell(
        COPY,
        [{"id": 1, "n": 1, "body": "long", "tags": ["a"]}, {"id": 1, **lacking}],
        [Refused({"id": 2, **lacking}, "02000", "placeholder")],
    )
    assert db.rows("TABLE t") == [(1, 2, "long", ["a"])]


def test_a_delete_is_a_tombstone(db, tell):
    db.execute(ACCOUNTS)
    tell(
        {**COPY, "match": {"field": "/name", "values": ["Ann"]}},
        [alive(1), deleted(1)],
        [alive(2), {"id": 2, "name": "", "__op": "d"}],
        [alive(3), deleted(3, __deleted=True)],
        [alive(4), deleted(4), alive(4)],
        [alive(5), Refused(Message(deleted(5), {"id": 5, "line": 1}), "22000", "source's key")],
    )
    assert db.rows("TABLE t ORDER BY id") == [(4, "Ann", 5), (5, "Ann", 5)]


@pytest.mark.parametrize("tombstones", ["reject", "ignore"])
def test_a_delete_that_is_not_applied_leaves_the_row(db, new_daemon, tombstones):
    db.execute(ACCOUNTS)
    delete = Refused(deleted(1), "22004", "tombstones") if tombstones == "reject" else deleted(1)
    play(new_daemon({**COPY, "tombstones": tombstones}), [[alive(1), delete]])
    assert db.rows("TABLE t") == [(1, "Ann", 5)]


@pytest.mark.parametrize(
    ("column", "fields"),
    [("__deleted", None), ("deleted", None), ("gone", [{"column": "gone", "from": "/__deleted"}])],
)
def test_a_column_may_take_the_marker_instead(db, new_daemon, column, fields):
    db.execute(f"{ACCOUNTS}; ALTER TABLE t ADD {column} boolean")
    events = [alive(1), Message(deleted(1), {"id": 1})]
    play(new_daemon({**COPY, "fields": fields}), [events])
    assert db.rows("TABLE t") == [(1, "Ann", 5, True)]


def test_the_sources_own_deleted_column_does_not_take_the_marker(db, new_daemon):
    db.execute(f"{ACCOUNTS}; ALTER TABLE t ADD deleted boolean")
    events = [alive(1, deleted=False), deleted(1, deleted=False), alive(2, deleted=True)]
    play(new_daemon({**COPY, "unknown_fields": "reject"}), [events])
    assert db.rows("TABLE t") == [(2, "Ann", 5, True)]


def test_values_are_read_as_debezium_writes_them(db, topic, new_daemon):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, doc jsonb, price numeric(9, 2))")
    topic.produce([{"id": 1, "doc": "12", "__op": "c"}, {"id": 2, "price": "B88=", "__op": "c"}])
    daemon = new_daemon(COPY).start()
    wait_until(lambda: "decimal.handling.mode=string" in daemon.log)
    assert db.rows("TABLE t") == [(1, 12, None)] and not db.dead_letters()


def test_a_snapshot_sets_no_bar_and_must_be_recognisable(db, topic, new_daemon):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, a text, lsn bigint)")
    daemon = new_daemon({**COPY, "order": "lsn"})
    history = [(1, "r", 900), (1, "u", 880), (1, "u", 870), (2, "r", None)]
    events = [{"id": key, "a": f"{op}{lsn}", "__op": op, "__lsn": lsn} for key, op, lsn in history]
    play(daemon, [events])
    assert db.rows("TABLE t ORDER BY id") == [(1, "u880", 880), (2, "rNone", 0)]
    topic.produce([{"id": 3, "__lsn": 900}])
    daemon.start()
    wait_until(lambda: "add op to the transform's add.fields" in daemon.log)

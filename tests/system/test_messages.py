"""Messages that are not clean events, and what their dead letters hold."""

import json
from datetime import UTC, datetime

import pytest

from harness import Message, Refused, play

TABLE = "CREATE TABLE t (id int PRIMARY KEY, n int CHECK (n % 2 = 0), doc jsonb, a text)"
PIPELINE = {"table": "t", "merge": {"add": ["n"], "last": ["doc", "a"]}}
LIMIT = 16 << 20


def test_what_is_not_one_json_object(db, new_daemon):
    db.execute(TABLE)
    good = '{"id": 1, "n": 2}'
    not_json = [
        b"",
        b" \r\n",
        good[:-1],
        good + good,
        good.encode("utf-16"),
        b"\0\0\0\0\1" + good.encode(),
        b'{"id": 1, "a": "caf\xe9"}',
        '{"id": 1, "a": "\\ud800"}',
        '{"id": 1, "n": NaN}',
    ]
    events = [
        good,
        *(Refused(text, "22P02", "not valid JSON") for text in not_json),
        *(Refused(text, "22000", "not a JSON object") for text in ("null", "7", f"[{good}]")),
        f"\ufeff{good}\r\n",
        '{\r\n\t"\\u0069d" : 1 ,\r\n\t"n" : 2\r\n}',
    ]
    play(new_daemon(PIPELINE), [events])
    assert db.rows("SELECT id, n FROM t") == [(1, 6)]


@pytest.mark.partitions(2)
def test_a_dead_letter_says_where_when_and_why(db, topic, new_daemon):
    db.execute(TABLE)
    values = [b'{"id": 1,   "n": "many"}', b'{"id": 1,   "n": 1}']
    topic.produce(Message(value, b"\xff\0", 1, 1_700_000_000_123) for value in values)
    start = db.value("SELECT now()")
    daemon = new_daemon(PIPELINE)
    daemon.drain()

    ours, theirs = letters = db.dead_letters()
    for offset, letter in enumerate(letters):
        assert letter["failed_at"] >= start
        assert (
            letter.items()
            >= {
                "pipeline": daemon.pipeline,
                "topic": topic.name,
                "kafka_partition": 1,
                "kafka_offset": offset,
                "kafka_timestamp": datetime(2023, 11, 14, 22, 13, 20, 123000, UTC),
                "message_key": b"\xff\0",
                "message_value": values[offset],
            }.items()
        )
    assert ours["reason"] == 'field "n" = "many" for column "n" (integer): not a number'
    assert 'violates check constraint "t_n_check"' in theirs["reason"]


def test_the_depth_limit(db, new_daemon):
    def nested(key, levels):
        return f'{{"id": {key}, "doc": {"[" * (levels - 1)}{"]" * (levels - 1)}}}'

    db.execute(TABLE)
    events = [
        nested(1, 128),
        {"id": 2, "doc": [[]] * 500, "a": '\\"' + "[" * 500},
        Refused(nested(3, 129), "54000", "128 levels"),
        Refused(nested(4, 400_000), "54000", "128 levels"),
    ]
    play(new_daemon(PIPELINE), [events])
    assert db.rows("SELECT id, length(doc::text) FROM t ORDER BY id") == [(1, 254), (2, 2000)]


def test_a_short_event_cannot_stand_for_an_endless_value(db, new_daemon):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, v numeric[])")
    event = f'{{"id": 1, "v": [{",".join(["1e-16000"] * 5000)}]}}'
    daemon = new_daemon({"table": "t", "merge": {"last": ["v"]}})
    play(daemon, [[Refused(event, "54000", "when written out")]])


@pytest.mark.real_kafka
def test_the_size_limit(db, new_daemon):
    db.execute(TABLE)
    room = LIMIT - len(json.dumps({"id": 1, "a": ""}))
    events = [
        {"id": 1, "a": "x" * room},
        Refused({"id": 2, "a": "x" * (room + 1)}, "54000", "16 MB"),
        Refused('{"id": 3, "n": 1e999999999}', "22003"),
        Refused('{"id": 3, "doc": 1e999999999}', "22003"),
        {"id": 4, "a": ""},
    ]
    play(new_daemon(PIPELINE), [events])
    assert db.rows("SELECT id, length(a) FROM t ORDER BY id") == [(1, room), (4, 0)]

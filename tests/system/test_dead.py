"""`dead list`, `dead retry` and `dead drop`."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Message, holding

TABLE = """CREATE TABLE t (id int PRIMARY KEY, n int CONSTRAINT small CHECK (n < 100),
                           label varchar(3), at int)"""
PIPELINE = {"table": "t", "merge": {"add": ["n"], "last": ["label"]}, "batch_rows": 100}
REPAIR = "ALTER TABLE t DROP CONSTRAINT small, ALTER label TYPE text"


@pytest.fixture
def refuse(db, topic, new_daemon):
    """`refuse(events)` drains them, and returns the daemon."""

    def drained(events, **settings):
        db.execute(TABLE)
        topic.produce(events)
        daemon = new_daemon({**PIPELINE, **settings})
        daemon.drain()
        return daemon

    return drained


def dead(daemon, *arguments, status=0):
    return json.loads(daemon.run("dead", *arguments, "--json", status=status).stdout)


def retried(daemon, *arguments, status=0):
    counts = dead(daemon, "retry", *arguments, status=status)
    return {name: count for name, count in counts.items() if count}


def test_list_shows_the_original_bytes(topic, refuse):
    daemon = refuse([Message('{"id": 1, "n": 100}', "ż", timestamp_ms=1000), b"\xff\x00"])
    text, binary = sorted(dead(daemon, "list"), key=lambda letter: letter["offset"])
    assert text.items() >= {
        "pipeline": daemon.pipeline, "topic": topic.name, "partition": 0, "offset": 0,
        "timestamp": "1970-01-01T00:00:01.000Z", "sqlstate": "23514",
        "key": "ż", "value": '{"id": 1, "n": 100}',
    }.items()  # fmt: skip
    assert base64.b64decode(binary["value_base64"]) == b"\xff\x00" and binary["key"] is None
    table = daemon.run("dead", "list").stdout
    assert text["reason"] in table and text["value"] in table


def test_table_shows_values_that_are_binary_or_cut_inside_a_character(refuse):
    table = refuse(["x" + "ż" * 1000, b"\xff\x00"]).run("dead", "list").stdout
    assert "xżż" in table and r"\xff\x00" in table


def test_filters_pick_the_same_letters_for_list_and_drop(db, refuse):
    daemon = refuse([{"id": 1, "n": 100}, {"id": 2, "label": "long"}, "{", {"id": 3, "n": 100}])
    ids = [letter["id"] for letter in db.dead_letters()]
    db.execute("UPDATE coalesced.dead_letters SET failed_at = '2020-01-01' WHERE kafka_offset = 0")
    db.execute("UPDATE coalesced.dead_letters SET pipeline = 'it''s gone' WHERE kafka_offset = 3")

    def offsets(*filters):
        return sorted(letter["offset"] for letter in dead(daemon, "list", *filters))

    assert offsets("--pipeline", "it's gone") == [3]
    assert offsets("--id", f"{ids[0]},{ids[1]}", "--id", str(ids[3])) == [0, 1, 3]
    assert offsets("--sqlstate", "22p02") == [2]
    assert offsets("--sqlstate", "22") == [1, 2]
    assert offsets("--since", "1h") == offsets("--since", "2020-01-01T00:00:01Z") == [1, 2, 3]
    assert offsets("--since", "1h", "--sqlstate", "23") == [3]
    assert [letter["id"] for letter in dead(daemon, "list", "--limit", "1")] == [max(ids)]

    assert dead(daemon, "drop", "--sqlstate", "22") == {"dropped": 2}
    assert offsets("--limit", "0") == [0, 3]
    assert dead(daemon, "drop", "--all") == {"dropped": 2}
    assert db.dead_letters() == []


def test_nothing_to_do_before_the_first_run(db, new_daemon):
    daemon = new_daemon(PIPELINE)
    assert (dead(daemon, "list"), retried(daemon)) == ([], {})
    assert dead(daemon, "drop", "--all") == {"dropped": 0}
    assert db.value("SELECT to_regnamespace('coalesced')") is None


def test_retry_applies_what_now_fits_once_and_keeps_the_rest(db, refuse):
    daemon = refuse([{"id": 1, "n": 1}, {"id": 1, "n": 100}, {"id": 1, "n": "many"}])
    assert retried(daemon, status=1) == {"refused": 2}
    db.execute(REPAIR)
    assert retried(daemon, "--sqlstate", "23514") == {"applied": 1}
    assert retried(daemon, status=1) == {"refused": 1}
    assert db.rows("SELECT n FROM t") == [(101,)]
    assert [letter["kafka_offset"] for letter in db.dead_letters()] == [2]


@pytest.mark.parametrize(
    ("old", "forced"),
    [({"id": 1, "label": "older"}, [("older",)]), (Message(None, key=1), [])],
    ids=["last", "delete"],
)
def test_retry_that_could_undo_newer_events_needs_force(db, refuse, old, forced):
    daemon = refuse([old, {"id": 1, "label": "new"}])
    db.execute(REPAIR)
    daemon.configure({**PIPELINE, "tombstones": "delete"})
    assert "--force" in daemon.run("dead", "retry", status=1).stdout
    assert db.rows("SELECT label FROM t") == [("new",)]
    assert retried(daemon, "--force") == {"applied": 1}
    assert db.rows("SELECT label FROM t") == forced


def test_with_order_retry_needs_no_force_and_undoes_nothing(db, refuse):
    events = [{"id": 1, "label": "older", "n": 1, "at": 1}, {"id": 1, "label": "new", "at": 2}]
    daemon = refuse(events, order="at")
    db.execute(REPAIR)
    assert retried(daemon) == {"applied": 1}
    assert db.rows("TABLE t") == [(1, 1, "new", 2)]


def test_retry_keeps_letters_of_held_rows_and_of_unknown_pipelines(db, refuse):
    daemon = refuse([{"id": 1, "n": 1}, *({"id": key, "n": 100} for key in (1, 2, 3))])
    db.execute(f"{REPAIR}; UPDATE coalesced.dead_letters SET pipeline = '' WHERE kafka_offset = 3")
    with holding(db, "UPDATE t SET n = n"):
        assert retried(daemon, status=1) == {"applied": 1, "held": 1, "unusable": 1}
    assert retried(daemon, "--pipeline", daemon.pipeline) == {"applied": 1}
    assert db.rows("SELECT id, n FROM t ORDER BY id") == [(1, 101), (2, 100)]


def test_retries_at_the_same_time_apply_each_letter_once(db, refuse):
    daemon = refuse({"id": number % 7, "n": 100} for number in range(2000))
    db.execute(REPAIR)
    with ThreadPoolExecutor() as pool:
        rivals = list(pool.map(lambda _: dead(daemon, "retry", status=None), range(3)))
    assert sum(each["applied"] for each in [*rivals, dead(daemon, "retry")]) == 2000
    assert db.value("SELECT sum(n) FROM t") == 200_000 and db.dead_letters() == []

"""Fields that feed nothing: `unknown_fields` and `ignore_fields`."""

import json

from harness import Refused, play, wait_for_checkpoints, wait_until
from harness.debezium_events import REPLICA, change


def test_a_replica_waits_for_the_sources_new_column(db, topic, new_daemon):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, a text)")
    topic.produce(
        [
            change("c", id=1, a="x", email=None),
            change("d", id=9, a="", email=""),
            change("c", id=2, a="y", email="y@example.com"),
            change("c", id=3, a="z"),
        ]
    )
    daemon = new_daemon(REPLICA).start()
    wait_until(lambda: 'field "email" has a value and feeds no column' in daemon.log)
    daemon.wait_for_state("waiting")
    assert db.rows("TABLE t") == [(1, "x")]

    db.execute("ALTER TABLE t ADD email text")
    wait_for_checkpoints(db, topic)
    daemon.wait_for_state("running")
    assert db.rows("SELECT email FROM t ORDER BY id") == [(None,), ("y@example.com",), (None,)]
    assert not db.dead_letters()


def test_a_reload_that_drops_the_field_ends_the_wait(db, topic, new_daemon):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, a text, spare text)")
    pipeline = {"table": "t", "merge": {"last": ["a"]}, "unknown_fields": "wait"}
    topic.produce([{"id": 1, "a": "x", "spare": "y"}])
    daemon = new_daemon(pipeline).start()
    wait_until(lambda: 'list column "spare" in merge' in daemon.log)
    daemon.configure({**pipeline, "ignore_fields": ["spare"]})
    daemon.reload()
    db.wait_for_rows("TABLE t", [(1, "x", None)])


def test_a_replica_does_not_wait_for_what_is_dropped_or_filled_on_purpose(db, new_daemon):
    db.execute("""
        CREATE TABLE t (id int PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (n * 2) STORED,
                        version int, seen date, secret text, title text)
    """)
    pipeline = {
        **REPLICA,
        "merge": {"last": ["*"], "touch": ["seen"]},
        "version": "version",
        "fields": [{"column": "title", "from": "/after/headline"}],
        "ignore_fields": ["secret", "card_number"],
    }
    row = {"n": 1, "twice": 9, "version": 9, "seen": "2000-01-01", "headline": "x", "title": "y"}
    play(new_daemon(pipeline), [[change("c", id=1, secret="s", cardNumber=4, **row)]])
    assert db.rows("SELECT n, twice, version, secret, title FROM t") == [(1, 2, 0, None, "x")]


def test_reject_and_ignore(db, new_daemon):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int)")
    daemon = new_daemon({**REPLICA, "unknown_fields": "reject"})
    unknown = change("c", id=2, n=1, extra=0)
    play(daemon, [[change("c", id=1, n=1, extra=None), Refused(unknown, "22000", '"extra"')]])
    daemon.configure({**REPLICA, "unknown_fields": "ignore"})
    play(daemon, [[unknown]])
    assert db.rows("TABLE t ORDER BY id") == [(1, 1), (2, 1)]


def test_a_renamed_field_shows_in_the_metrics_and_in_status(db, topic, new_daemon):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, likes int, events int)")
    merge = {"add": ["likes"], "count": ["events"]}
    daemon = new_daemon({"table": "t", "merge": merge, "ignore_fields": ["trace"]}).start()
    topic.produce([{"id": 1, "likes": 1, "trace": "a"}] * 2)
    topic.produce([{"id": 1, "like_count": 1, 'a"b\\é': 1, "nothing": None}] * 3)

    def shown():
        [pipeline] = json.loads(daemon.run("status", "--json", status=None).stdout)["pipelines"]
        return {entry["field"]: entry["values"] for entry in pipeline["ignored_fields"]}

    wait_until(lambda: shown() == {"like_count": 3, 'a"b\\e': 3})
    assert "like_count" in daemon.run("status").stdout
    assert daemon.metric("coalesced_fields_ignored_total", field="like_count") == 3
    assert daemon.metric("coalesced_fields_ignored_total", field=r"a\"b\\é") == 3
    assert daemon.metric("coalesced_column_values_total", column="likes") == 2
    assert daemon.metric("coalesced_column_values_total", column="events") == 5

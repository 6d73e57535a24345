"""Other writers change the daemon's rows, or hold locks that its writes need."""

import json
import time

import pytest

from harness import (
    Feed,
    Message,
    holding,
    repeating,
    verify_totals,
    wait_for_checkpoints,
    wait_for_growth,
    wait_until,
)

ADD = {"table": "t", "merge": {"add": ["n"]}}
TOTALS = "SELECT id, n FROM t ORDER BY id"


@pytest.fixture(autouse=True)
def table(db):
    db.execute("""
        CREATE TABLE parents (id int PRIMARY KEY);
        INSERT INTO parents SELECT generate_series(1, 1000);
        CREATE TABLE t (id int PRIMARY KEY REFERENCES parents, n int, writes int DEFAULT 0)""")


def wait_for_conflicts(daemon, more=1):
    wait_for_growth(lambda: daemon.metric("coalesced_conflicts_total"), by=more)


ROW = "INSERT INTO t VALUES (7, 100)"
AUDITED = """
    CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN PERFORM pg_advisory_xact_lock(NEW.id); RETURN NEW; END';
    CREATE TRIGGER audit BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION audit()"""


@pytest.mark.parametrize(
    ("setup", "hold", "base"),
    [
        pytest.param(ROW, "UPDATE t SET n = 200", 200, id="update"),
        pytest.param(ROW, "DELETE FROM t", 0, id="delete"),
        pytest.param("SELECT", ROW, 100, id="insert"),
        pytest.param("SELECT", "SELECT FROM parents WHERE id = 7 FOR UPDATE", 0, id="parent"),
        pytest.param(AUDITED, "SELECT pg_advisory_xact_lock(7)", 0, id="trigger"),
    ],
)
def test_only_the_blocked_key_waits_and_it_goes_on_merging(
    db, topic, new_daemon, setup, hold, base
):
    db.execute(setup)
    daemon = new_daemon({**ADD, "version": "writes"})
    with holding(db, hold):
        daemon.start()
        for total in (1, 2, 3):
            topic.produce({"id": key, "n": 1} for key in range(1, 51))
            db.wait_for_rows("SELECT n, count(*) FROM t WHERE id <> 7 GROUP BY n", [(total, 49)])
        daemon.wait_for_metric("coalesced_queue_retrying_keys", 1)
    wait_for_checkpoints(db, topic)

    assert db.value("SELECT n FROM t WHERE id = 7") == base + 3
    assert db.value("SELECT writes FROM t WHERE id = 7") <= 2
    assert db.dead_letters() == []


def test_a_key_share_lock_blocks_nothing(db, topic, new_daemon):
    db.execute(ROW)
    topic.produce([{"id": 7, "n": 1}])
    with holding(db, "SELECT FROM t FOR KEY SHARE"):
        new_daemon({**ADD, "strategy": "pessimistic"}).drain()
    assert db.rows(TOTALS) == [(7, 101)]


def test_a_locked_table_delays_events_and_loses_none(db, topic, new_daemon):
    daemon = new_daemon(ADD).start()
    daemon.wait_for_state("running")
    with holding(db, "LOCK t"):
        topic.produce({"id": key, "n": 1} for key in range(1, 1001))
        wait_for_conflicts(daemon, 3000)
    wait_for_checkpoints(db, topic)
    assert db.rows("SELECT n, count(*) FROM t GROUP BY n") == [(1, 1000)]


@pytest.mark.partitions(2)
def test_workers_that_cross_keys_do_not_deadlock_beside_a_held_row(db, topic, new_daemon):
    db.execute("INSERT INTO t VALUES (1, 0), (2, 0), (3, 0)")
    daemon = new_daemon({**ADD, "workers": 2, "window": "10ms"}).start()
    daemon.wait_for_state("running")
    with holding(db, "SELECT FROM t WHERE id = 3 FOR UPDATE"):
        for turn in range(1, 11):
            topic.produce(
                Message({"id": key, "n": 1}, partition=partition)
                for partition, keys in enumerate([(1, 2, 3), (3, 2, 1)])
                for key in keys
            )
            db.wait_for_rows(TOTALS, [(1, 2 * turn), (2, 2 * turn), (3, 0)])
    wait_for_checkpoints(db, topic)
    assert daemon.stop() == 0
    assert db.rows(TOTALS) == [(1, 20), (2, 20), (3, 20)]
    assert db.final_statistic("deadlocks") == 0


def test_a_rival_that_ignores_the_version_loses_no_update(db, topic, new_daemon, use):
    db.execute(f"{Feed.TABLE}; ALTER TABLE totals ADD rival int DEFAULT 0")
    daemon = new_daemon({**Feed.PIPELINE, "window": "5ms"}).start()
    feed = use(Feed(topic, keys=1, rate=2000))
    update = "UPDATE totals SET amount = amount + 1, rival = rival + 1"
    with repeating(db, lambda connection: connection.execute(update)):
        wait_for_conflicts(daemon, 5)
    feed.stop()
    wait_for_checkpoints(db, topic)
    verify_totals(db, feed, query="SELECT id, events, amount - rival AS amount FROM totals")


def test_a_row_that_is_never_free_is_waited_for_even_beside_one_that_stays_held(
    db, topic, new_daemon
):
    db.execute("INSERT INTO t VALUES (1, 0), (2, 0)")
    occupy = "UPDATE t SET writes = writes + 1 WHERE id = 2; SELECT pg_sleep(0.01)"
    with (
        holding(db, "SELECT FROM t WHERE id = 1 FOR UPDATE"),
        repeating(db, lambda connection: connection.execute(occupy), connections=10),
    ):
        new_daemon(ADD).start()
        for total in (1, 2, 3):
            topic.produce([{"id": 1, "n": 1}, {"id": 2, "n": 1}])
            db.wait_for_rows(TOTALS, [(1, 0), (2, total)])
    db.wait_for_rows(TOTALS, [(1, 3), (2, 3)])


def test_a_key_queues_for_the_lock_only_after_its_attempts(db, topic, new_daemon):
    db.execute(ROW)
    topic.produce([{"id": 7, "n": 1}])
    daemon = new_daemon({**ADD, "retry": {"attempts": 7, "backoff": "20ms"}})
    queued = """SELECT count(*) FROM pg_stat_activity
                WHERE datname = current_database() AND wait_event_type = 'Lock'
                  AND clock_timestamp() - query_start > '50 ms' AND query ILIKE '%for %update%'"""
    with holding(db, "SELECT FROM t FOR UPDATE"):
        daemon.start()
        wait_until(lambda: db.value(queued))
        assert daemon.metric("coalesced_conflicts_total") >= 6
    db.wait_for_rows(TOTALS, [(7, 101)])


def test_give_up_takes_only_the_events_that_have_waited_that_long(db, topic, new_daemon):
    db.execute(ROW)
    early, late = [{"id": 7, "n": 1}, {"id": 7, "n": 2}], {"id": 7, "n": 4}
    topic.produce(early)
    daemon = new_daemon({**ADD, "retry": {"give_up": "4s"}})
    with holding(db, "SELECT FROM t FOR UPDATE"):
        daemon.start()
        wait_for_conflicts(daemon)
        time.sleep(3)  # Their ages are the subject.
        topic.produce([late])
        wait_until(db.dead_letters)
    wait_for_checkpoints(db, topic)

    letters = db.dead_letters()
    assert [json.loads(letter["message_value"]) for letter in letters] == early
    assert all("give_up" in letter["reason"] for letter in letters)
    assert db.rows(TOTALS) == [(7, 104)]


def test_a_row_that_is_replaced_during_the_wait_is_not_missing(db, topic, new_daemon):
    db.execute(ROW)
    daemon = new_daemon({**ADD, "missing": "ignore", "retry": {"attempts": 1}}).start()
    with holding(db, "DELETE FROM t; INSERT INTO t VALUES (7, 200)"):
        topic.produce([{"id": 7, "n": 1}])
        wait_for_conflicts(daemon, 4)
    wait_for_checkpoints(db, topic)
    assert db.rows(TOTALS) == [(7, 201)]


def test_a_held_key_whose_events_cannot_fold_does_not_stop_the_others(db, topic, new_daemon):
    db.execute(ROW)
    daemon = new_daemon({**ADD, "dedupe": {"field": "/event"}}, memory="8MB").start()
    with holding(db, "SELECT FROM t FOR UPDATE"):
        topic.produce({"id": 7, "n": 1, "event": number} for number in range(60_000))
        topic.produce([{"id": 8, "n": 1, "event": "last"}])
        wait_until(lambda: db.rows(TOTALS) == [(7, 100), (8, 1)])
    wait_for_checkpoints(db, topic)
    assert db.rows(TOTALS) == [(7, 60_100), (8, 1)]
    assert daemon.metric("coalesced_dead_letters_total") == 0

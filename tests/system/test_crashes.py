"""Exactly once through crashes, doubtful commits and rebalances, with every strategy."""

import random

import pytest

from harness import (
    STRATEGIES,
    Feed,
    Ledger,
    Proxy,
    create_totals,
    holding,
    repeating,
    unique_name,
    verify_totals,
    versioned_update,
    wait_for_checkpoints,
    wait_until,
)

pytestmark = pytest.mark.partitions(3)


def wait_for_more_events(db, table, than):
    wait_until(lambda: db.value(f"SELECT sum(events) > {than} FROM {table}"))


@pytest.mark.real_kafka
def test_a_million_skewed_events_through_five_kills_beside_a_rival(db, topic, new_daemon, use):
    daemon = new_daemon({**create_totals(db, "optimistic"), "window": "200ms"})
    feeds = []
    with repeating(db, versioned_update("optimistic", keys=10)):
        for life in range(5):
            daemon.start().wait_for_state("running")
            feeds.append(
                use(Feed(topic, count=200_000, rate=100_000, keys=10_000, zipf=1.1, seed=life))
            )
            wait_for_more_events(db, "optimistic", life * 200_000 + random.randrange(100_000))
            daemon.kill()
        feeds[-1].wait()
        daemon.start()
        for feed in feeds:
            feed.wait()
        wait_for_checkpoints(db, topic)

    assert db.rows("SELECT sum(events), sum(rival) > 0 FROM optimistic") == [(1_000_000, True)]
    verify_totals(db, *feeds, query="SELECT id, events, amount - rival AS amount FROM optimistic")


def test_a_kill_in_the_middle_of_a_write(db, topic, new_daemon):
    ledger = Ledger(db, topic)
    daemon = new_daemon(*ledger.pipelines).start()
    ledger.send()
    ledger.verify()
    with ledger.stalled_writes():
        daemon.kill()
    ledger.send()
    daemon.start()
    ledger.verify()


def test_a_kill_with_later_events_written_and_earlier_ones_not(db, topic, new_daemon):
    ledger = Ledger(db, topic, ["optimistic", "pessimistic", "advisory", "delta"])
    daemon = new_daemon(*ledger.pipelines).start()
    ledger.send()
    ledger.verify()
    held = [f"SELECT FROM {table} WHERE id <= 5 FOR UPDATE" for table in ledger.strategies]
    with holding(db, ";".join(held)):
        ledger.send()
        wait_until(lambda: ledger.wrong_rows() == dict.fromkeys(ledger.strategies, 5))
        daemon.kill()
    daemon.start()
    ledger.verify()


def test_a_kill_repeats_no_dead_letter(db, topic, new_daemon):
    pipeline = create_totals(db, "optimistic")
    db.execute("ALTER TABLE optimistic ADD CHECK (amount >= 0); INSERT INTO optimistic VALUES (1)")
    topic.produce([{"id": 1, "amount": 1}, "not JSON", {"id": 2, "amount": -1}])
    daemon = new_daemon(pipeline)
    with holding(db, "SELECT FROM optimistic FOR UPDATE"):
        daemon.start().wait_for_metric("coalesced_dead_letters_total", 2)
        daemon.kill()
    daemon.drain()
    assert db.rows("SELECT id, amount FROM optimistic") == [(1, 1)]
    assert [letter["kafka_offset"] for letter in db.dead_letters()] == [1, 2]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_commit_whose_reply_never_arrives(db, topic, new_daemon, strategy):
    ledger = Ledger(db, topic, [strategy])

    def has_written(relation, beyond):
        return db.value(f"SELECT sum(events) > {beyond} FROM {relation}")

    def kill_after_write():
        if written := has_written(strategy, 200):
            daemon.kill()
        return written

    with Proxy(db) as proxy:
        daemon = new_daemon(*ledger.pipelines, db=proxy.db).start()
        ledger.verify()
        # Deltas have two commits to lose: the append, which shows in the view, and the fold.
        traps = [
            lambda: has_written("delta_live" if strategy == "delta" else strategy, 0),
            lambda: has_written(strategy, 100),
            kill_after_write,
        ]
        for trap in traps:
            dropped = proxy.drop_commit_reply(when=trap)
            ledger.send(count=100, keys=1)
            wait_until(dropped.done)
            if not daemon.running:
                daemon.start()
            ledger.verify()


def test_a_commit_that_completes_after_the_daemon_has_reconnected(
    private_postgres, db, topic, new_daemon
):
    def require_standby(name):
        db.execute(f"ALTER SYSTEM SET synchronous_standby_names = '{name}'")
        db.execute("SELECT pg_reload_conf()")
        db.wait_for_rows("SHOW synchronous_standby_names", [(name,)])

    def session(condition):
        return db.value(f"SELECT pid FROM pg_stat_activity WHERE {condition}")

    ledger = Ledger(db, topic, ["optimistic"])
    with Proxy(db) as proxy:
        daemon = new_daemon(*ledger.pipelines, db=proxy.db).start()
        ledger.send(count=100, keys=1)
        ledger.verify()
        events = ledger.book(count=100, keys=1)
        require_standby("absent")
        topic.produce(events, key="id")
        committer = wait_until(lambda: session("wait_event = 'SyncRep'"))
        proxy.cut()
        wait_until(lambda: daemon.metric("coalesced_restarts_total"))
        # The daemon must wait for that session, or end it.
        wait_until(lambda: session("wait_event_type = 'Lock'") or not session(f"pid = {committer}"))
        require_standby("")
        ledger.verify()


@pytest.mark.parametrize("same_group", [True, False], ids=["group timeout", "fence alone"])
def test_a_frozen_owner_does_not_write_what_its_successor_has(db, topic, new_daemon, same_group):
    """In a group of its own, the old owner hears nothing from Kafka."""
    ledger = Ledger(db, topic)
    ledger.send()
    kafka = {"properties": {} if same_group else {"session.timeout.ms": 120_000}}
    old = new_daemon(*ledger.pipelines, defaults={"window": "1h"}, kafka=kafka).start()
    old.wait_for_metric("coalesced_events_total", 1000 * len(STRATEGIES))
    old.freeze()

    groups = [{} if same_group else {"group": unique_name("group")} for _ in STRATEGIES]
    new = new_daemon(*map(dict.__or__, ledger.pipelines, groups)).start()
    ledger.verify()
    assert old.stop() == 0
    assert old.log.count("claimed by another") == len(STRATEGIES) or same_group
    ledger.send()
    ledger.verify()
    assert new.stop() == 0


def test_an_owner_that_freezes_holding_locks_loses_them(db, topic, new_daemon):
    ledger = Ledger(db, topic)
    old = new_daemon(*ledger.pipelines).start()
    ledger.send()
    ledger.verify()
    with ledger.stalled_writes():
        old.freeze()
    new = new_daemon(*ledger.pipelines).start()
    ledger.verify()

    old.thaw()
    assert new.stop() == 0
    ledger.send()
    ledger.verify()


@pytest.mark.real_kafka
@pytest.mark.partitions(6)
def test_three_instances_join_and_leave_under_load(db, topic, new_daemon, use):
    def wait_for_owners(count):
        db.wait_for_rows("SELECT count(DISTINCT claim) FROM coalesced.checkpoints", [(count,)])
        wait_for_more_events(db, "totals", topic_size())

    def topic_size():
        return sum(topic.end_offsets())

    db.execute(Feed.TABLE)
    first, second, third = (new_daemon({**Feed.PIPELINE, "window": "300ms"}) for _ in range(3))
    first.drain()
    feed = use(Feed(topic, rate=5000, keys=1000, zipf=1.1))
    steps = [
        (first.start, 1),
        (second.start, 2),
        (third.start, 3),
        (first.stop, 2),
        (second.freeze, 1),
        (second.thaw, 2),
        (first.start, 3),
        (third.kill, 2),
    ]
    for step, owners in steps:
        step()
        wait_for_owners(owners)

    feed.stop()
    wait_for_checkpoints(db, topic)
    verify_totals(db, feed, query="SELECT id, events, amount, sequence FROM totals")


def test_postgres_crashes_in_the_middle_of_a_write(private_postgres, db, topic, new_daemon):
    ledger = Ledger(db, topic)
    new_daemon(*ledger.pipelines).start()
    ledger.send()
    ledger.verify()
    with ledger.stalled_writes():
        private_postgres.crash()
        private_postgres.start()
    ledger.send()
    ledger.verify()

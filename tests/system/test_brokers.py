"""Trouble in a part of Kafka holds up only that part, and shows with its cause."""

import pytest

from harness import (
    EmbeddedBroker,
    Feed,
    Message,
    verify_totals,
    wait_for_checkpoints,
    wait_for_growth,
    wait_for_value,
    wait_until,
)

ADD = {"table": "t", "merge": {"add": ["n"]}}
TOTALS = "TABLE t ORDER BY id"
FETCH, OFFSET_FETCH = 1, 9
NOT_LEADER, NOT_COORDINATOR = 6, 16


@pytest.fixture(autouse=True)
def table(db):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int)")


def add_one(topic, *partitions):
    """Each partition feeds the row of its own number."""
    topic.produce(Message({"id": each, "n": 1}, partition=each) for each in partitions)


def wait_for_cause(daemon, cause):
    daemon.wait_for_log(cause)
    wait_until(lambda: cause in daemon.cause(), f"status to say {cause!r}")


def test_a_coordinator_that_has_moved_is_asked_again(db, new_daemon, use):
    cluster = use(EmbeddedBroker(brokers=3))
    topic = cluster.create_topic()
    add_one(topic, 0)
    daemon = new_daemon(ADD, topic=topic)
    for run in (lambda: daemon.run("check"), daemon.drain):
        cluster.tell("fail", OFFSET_FETCH, NOT_COORDINATOR)
        run()
    assert db.rows(TOTALS) == [(0, 1)]


def test_whichever_broker_is_asked_for_metadata_may_stop(new_daemon, use):
    """The lag follows only if the daemon has had an answer since the broker stopped."""
    cluster = use(EmbeddedBroker(brokers=3))
    topic = cluster.create_topic()
    patient = {"properties": {"session.timeout.ms": 45_000}}
    daemon = new_daemon({**ADD, "window": "1h"}, topic=topic, kafka=patient).start()
    daemon.wait_for_state("running")
    for stopped in (1, 2, 3):
        cluster.tell("lead", topic.name, 0, stopped % 3 + 1)
        cluster.tell("coordinate", daemon.group, stopped % 3 + 1)
        cluster.tell("stop", stopped)
        add_one(topic, 0)
        daemon.wait_for_metric("coalesced_lag_events", stopped)
        cluster.tell("start", stopped)
    assert "waiting" not in daemon.log


def test_a_partition_without_a_leader_holds_up_no_other(kafka_cluster, db, new_daemon):
    """One pipeline knows the partition from before, and the other starts without it."""
    db.execute("CREATE TABLE fresh (LIKE t INCLUDING ALL)")
    topic = kafka_cluster.place_topic([[1], [2], [3]])
    add_one(topic, 0, 1, 2)
    known = new_daemon(ADD, topic=topic)
    known.drain()
    add_one(topic, 2)
    topic.delete_records(before=1, partition=2)
    kafka_cluster.nodes[3].stop()
    wait_for_value(lambda: kafka_cluster.leaders(topic), [1, 2, -1])

    add_one(topic, 0, 1)
    known.start()
    fresh = new_daemon({**ADD, "name": "fresh", "table": "fresh"}, topic=topic)
    fresh.launch([*fresh.command(), "--drain"])
    db.wait_for_rows(TOTALS, [(0, 2), (1, 2), (2, 1)])
    db.wait_for_rows("TABLE fresh ORDER BY id", [(0, 2), (1, 2)])
    wait_for_cause(known, "partition 2 has no leader")

    kafka_cluster.nodes[3].start()
    assert fresh.process.wait() == 0
    wait_for_checkpoints(db, topic, pipelines=2)
    assert db.rows(TOTALS) == [(0, 2), (1, 2), (2, 2)]
    assert db.rows("TABLE fresh ORDER BY id") == [(0, 2), (1, 2), (2, 1)]
    wait_for_value(known.cause, "")


def test_totals_are_exact_through_changes_of_leader(kafka_cluster, db, new_daemon, use):
    db.execute(Feed.TABLE)
    topic = kafka_cluster.place_topic([[1, 2, 3], [2, 3, 1], [3, 1, 2]])
    feed = use(Feed(topic, rate=1000))
    daemon = new_daemon(Feed.PIPELINE, topic=topic).start()

    position = "SELECT next_offset FROM coalesced.checkpoints WHERE kafka_partition = %s"

    def wait_for_every_partition():
        for partition in range(3):
            wait_for_growth(lambda partition=partition: db.value(position, [partition]), by=200)

    wait_until(lambda: db.value("SELECT count(*) FROM totals"))
    kafka_cluster.nodes[2].kill()
    wait_until(lambda: kafka_cluster.leaders(topic)[1] in (1, 3))
    wait_for_every_partition()
    daemon.kill()
    daemon.start()
    kafka_cluster.nodes[3].stop()
    wait_for_every_partition()

    feed.stop()
    wait_for_checkpoints(db, topic)
    verify_totals(db, feed, query="SELECT id, events, amount, sequence FROM totals")


@pytest.mark.real_kafka
@pytest.mark.partitions(2)
def test_an_open_transaction_is_shown_with_its_partition(db, topic, new_daemon):
    daemon = new_daemon(ADD)
    with topic.transaction([Message({"id": 1, "n": 1}, partition=1)]):
        add_one(topic, 0, 1)
        daemon.start()
        wait_for_cause(daemon, "open transaction holds back partition 1")
        assert db.rows(TOTALS) == [(0, 1)]
    db.wait_for_rows(TOTALS, [(0, 1), (1, 2)])
    wait_for_value(daemon.cause, "")
    assert daemon.log.count("open transaction") == 1


@pytest.mark.real_kafka
def test_a_drain_that_waits_for_an_open_transaction_says_so(db, topic, new_daemon):
    daemon = new_daemon(ADD)
    with topic.transaction([Message({"id": 0, "n": 1})]):
        add_one(topic, 0)
        daemon.launch([*daemon.command(), "--drain"])
        wait_for_cause(daemon, "open transaction holds back partition 0")
    assert daemon.process.wait() == 0
    assert db.rows(TOTALS) == [(0, 2)]


def test_a_partition_that_is_not_delivered_is_shown(new_daemon, use):
    cluster = use(EmbeddedBroker())
    topic = cluster.create_topic()
    add_one(topic, 0)
    cluster.tell("fail", FETCH, NOT_LEADER)
    slow = {"properties": {"fetch.error.backoff.ms": 300_000}}
    daemon = new_daemon(ADD, topic=topic, kafka=slow).start()
    wait_for_cause(daemon, "more in partition 0, but does not deliver it")


@pytest.mark.real_kafka
def test_a_group_that_does_not_settle_is_shown(db, topic, new_daemon):
    patient = {"properties": {"session.timeout.ms": 120_000}}
    silent = new_daemon(ADD, kafka=patient).start()
    silent.wait_for_state("running")
    silent.freeze()
    daemon = new_daemon(ADD).start()
    daemon.wait_for_log(f'still dividing the partitions in group "{daemon.group}"')
    silent.thaw()
    daemon.wait_for_state("running")
    wait_for_value(daemon.cause, "")

"""The workers of a pipeline hold one place in its consumer group."""

import pytest

from harness import Feed, Message, verify_totals, wait_for_checkpoints

pytestmark = [pytest.mark.real_kafka, pytest.mark.partitions(4)]

ADD = {"table": "t", "merge": {"add": ["n"]}, "workers": 2}
TABLE = "CREATE TABLE t (id int PRIMARY KEY, n int)"
CLAIMS = "SELECT count(DISTINCT claim) FROM coalesced.checkpoints WHERE claim <> 0"
ONE_EACH = [Message({"id": number, "n": 1}, partition=number) for number in range(4)]


def test_they_start_with_one_rebalance(db, private_kafka, new_daemon):
    db.execute(TABLE)
    daemon = new_daemon({**ADD, "workers": 4}).start()
    daemon.wait_for_state("running")
    db.wait_for_rows(CLAIMS, [(4,)])
    assert private_kafka.log.count(f"Stabilized group {daemon.group} ") == 1


def test_all_write_what_they_hold_before_a_rebalance_or_a_stop(db, topic, new_daemon):
    db.execute(TABLE)
    topic.produce(ONE_EACH)
    first, second = (new_daemon({**ADD, "window": "1h"}) for _ in range(2))
    first.start().wait_for_metric("coalesced_queue_keys", 4)
    second.start()
    db.wait_for_rows(CLAIMS, [(4,)])
    assert db.rows("SELECT n FROM t") == [(1,)] * 4

    assert second.stop() == 0
    db.wait_for_rows(CLAIMS, [(2,)])
    topic.produce(ONE_EACH)
    first.wait_for_metric("coalesced_queue_keys", 4)
    assert first.stop() == 0
    assert db.rows("SELECT n FROM t") == [(2,)] * 4
    assert topic.broker.group_members(first.group) == set()


def test_all_join_again_when_one_is_fenced(db, topic, new_daemon):
    db.execute(TABLE)
    daemon = new_daemon(ADD).start()
    daemon.wait_for_state("running")
    db.wait_for_rows(CLAIMS, [(2,)])
    before = topic.broker.group_members(daemon.group)
    db.execute("UPDATE coalesced.checkpoints SET claim = 7 WHERE kafka_partition = 1")
    topic.produce(ONE_EACH)
    wait_for_checkpoints(db, topic)
    assert db.rows("SELECT n FROM t") == [(1,)] * 4
    (member,) = topic.broker.group_members(daemon.group)
    assert member not in before


@pytest.mark.parametrize("assignor", ["range", "cooperative-sticky"])
def test_instances_come_and_go_under_load(db, topic, new_daemon, use, assignor):
    db.execute(Feed.TABLE)
    kafka = {"properties": {"partition.assignment.strategy": assignor}}
    first, second = (new_daemon({**Feed.PIPELINE, "workers": 2}, kafka=kafka) for _ in range(2))
    feed = use(Feed(topic, keys=200, rate=2000))
    first.start().wait_for_state("running")
    db.wait_for_rows(CLAIMS, [(2,)])
    second.start()
    db.wait_for_rows(CLAIMS, [(4,)])
    first.kill()
    db.wait_for_rows(CLAIMS, [(2,)])
    feed.stop()
    wait_for_checkpoints(db, topic)
    verify_totals(db, feed, query="SELECT id, events, amount, sequence FROM totals")

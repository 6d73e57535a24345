"""Where a pipeline starts, and when it must not go on because the log is not the one it knew."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import (
    Database,
    EmbeddedBroker,
    Gate,
    Message,
    unique_name,
    wait_for_checkpoints,
    wait_for_value,
    wait_until,
)
from harness.process import run_checked

ADD = {"table": "t", "merge": {"add": ["n"]}}
LAST = {"table": "t", "merge": {"last": ["n"]}}
COMPACTED = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
NEEDS_OPERATOR = 78

pytestmark = pytest.mark.real_kafka


@pytest.fixture(autouse=True)
def table(db):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int)")


def add(topic, *amounts, partition=0):
    topic.produce(Message({"id": 1, "n": n}, partition=partition) for n in amounts)


def total(db):
    return db.value("SELECT n FROM t")


def assert_stops(daemon, *phrases):
    log = daemon.drain(NEEDS_OPERATOR)
    assert all(phrase in log for phrase in phrases), log


def reset(daemon, target):
    daemon.run("offsets", "reset", "--pipeline", daemon.pipeline, "--to", target, "--yes")


def test_a_restored_database_replays_what_it_lacks(db, topic, new_daemon):
    add(topic, 1, 2)
    daemon = new_daemon(ADD)
    daemon.drain()
    backup = Database(db.port).create_sibling(f"TEMPLATE {db.name}")
    add(topic, 4)
    daemon.drain()
    assert (total(backup), topic.group_offsets(daemon.group)) == (3, {0: 3})

    new_daemon(ADD, db=backup).drain()
    assert total(backup) == 7
    backup.drop()


@pytest.mark.partitions(2)
def test_offsets_are_mirrored_to_the_group_but_never_read_from_it(db, topic, new_daemon):
    add(topic, 1, 2)
    add(topic, 4, partition=1)
    group = unique_name("group")
    daemon = new_daemon({**ADD, "group": group}).start()
    wait_for_value(lambda: topic.group_offsets(group), {0: 2, 1: 1})
    assert daemon.stop() == 0

    add(topic, 8, partition=1)
    topic.commit_offsets(group, {0: 0, 1: 2})
    daemon.drain()
    assert total(db) == 15


def test_a_new_pipeline_starts_at_the_earliest_offset_that_is_left(db, topic, new_daemon):
    add(topic, 1, 2, 4)
    topic.delete_records(before=1)
    new_daemon(ADD).drain()
    assert total(db) == 6


def test_start_latest_applies_to_the_first_start_alone(db, topic, new_daemon):
    add(topic, 1)
    daemon = new_daemon({**ADD, "start": "latest"})
    daemon.drain()
    add(topic, 2)
    topic.grow_to(2)
    add(topic, 4, partition=1)
    daemon.drain()
    assert total(db) == 6


def test_a_partition_that_is_added_while_running_is_read_from_its_start(db, topic, new_daemon):
    daemon = new_daemon({**ADD, "start": "latest"}).start()
    wait_for_checkpoints(db, topic)
    add(topic, 1)
    topic.grow_to(3)
    add(topic, 2, 4, partition=2)
    wait_for_checkpoints(db, topic)
    assert total(db) == 7
    daemon.wait_for_metric("coalesced_partitions", 3)


def test_an_added_partition_that_has_lost_records_unread_stops(db, topic, new_daemon):
    daemon = new_daemon(ADD)
    daemon.drain()
    topic.grow_to(2)
    add(topic, 1, 2, partition=1)
    topic.delete_records(before=1, partition=1)
    assert_stops(daemon, "partition 1", "has deleted", "offsets reset")


@pytest.mark.parametrize("start", [None, "earliest", "latest"])
def test_group_offsets_without_a_checkpoint_are_refused(db, topic, new_daemon, start):
    add(topic, 1, 2)
    daemon = new_daemon({**ADD, "start": start})
    topic.commit_offsets(daemon.group, {0: 1})
    assert_stops(daemon, "offsets reset", daemon.group)
    assert total(db) is None

    reset(daemon, f"group:{daemon.group}")
    daemon.drain()
    assert total(db) == 2


@pytest.mark.parametrize("start", [None, "latest"])
def test_a_renamed_pipeline_is_refused_until_it_has_the_checkpoints(db, topic, new_daemon, start):
    add(topic, 1)
    daemon = new_daemon(ADD)
    daemon.drain()
    add(topic, 2)
    name = unique_name("renamed")
    daemon.configure({**ADD, "name": name, "start": start, "table": "public.t"})
    assert_stops(daemon, f"offsets rename {daemon.pipeline} {name}")

    daemon.run("offsets", "rename", daemon.pipeline, name)
    daemon.drain()
    assert total(db) == 3


def test_a_second_pipeline_on_the_same_topic_and_table_is_no_renaming(db, topic, new_daemon):
    db.execute("ALTER TABLE t ADD events int")
    add(topic, 5)
    daemon = new_daemon(ADD)
    daemon.drain()
    daemon.configure(ADD, {"table": "t", "merge": {"count": ["events"]}})
    daemon.drain()
    assert db.rows("TABLE t") == [(1, 5, 1)]


NEED_EVERY_EVENT = {
    **{rule: {"merge": {rule: ["n"]}} for rule in ("add", "count", "max", "min", "first")},
    "union": {"merge": {"union": ["tags"]}},
    "patch": {"merge": {"patch": ["state"]}},
    "expect": {**LAST, "version": "v", "expect": "/v"},
    "order": {**LAST, "order": "v"},
    "dedupe": {**LAST, "dedupe": {"field": "/v"}},
}


@pytest.mark.parametrize("setting", NEED_EVERY_EVENT)
def test_what_needs_every_event_refuses_a_compacted_topic(db, broker, new_daemon, setting):
    db.execute("ALTER TABLE t ADD tags text[], ADD state jsonb, ADD v int NOT NULL DEFAULT 0")
    topic = broker.create_topic(config=COMPACTED)
    topic.produce([{"id": 1, "n": 1, "v": 0}], key="id")
    daemon = new_daemon({"table": "t", **NEED_EVERY_EVENT[setting]}, topic=topic)
    assert_stops(daemon, "is compacted", f"that {setting} needs")
    assert db.rows("TABLE t") == []


def test_a_change_stream_with_order_may_be_compacted(db, broker, new_daemon):
    db.execute("ALTER TABLE t ADD v int")
    topic = broker.create_topic(config=COMPACTED)
    topic.produce([Message({"op": "c", "after": {"id": 1, "n": 5, "v": 1}}, key={"id": 1})])
    new_daemon({**LAST, "format": "debezium", "order": "v"}, topic=topic).drain()
    assert total(db) == 5


def test_a_topic_that_becomes_compacted_stops_a_running_pipeline(db, topic, new_daemon):
    add(topic, 1)
    daemon = new_daemon(ADD).start()
    wait_for_checkpoints(db, topic)
    topic.configure({"cleanup.policy": "compact,delete"})
    assert daemon.process.wait() == NEEDS_OPERATOR
    assert "is compacted" in daemon.log


def compact_down_to(topic, offsets):
    """Adds a record with key 5, since only a later timestamp closes a segment for compaction."""
    later_ms = int(time.time() * 1000) + 1000
    topic.produce([Message({"id": 5, "n": 10}, key=5, timestamp_ms=later_ms)])
    list_offsets = ["kcat", "-Ceq", "-b", topic.broker.bootstrap, "-t", topic.name, "-f", "%o "]
    wait_for_value(lambda: run_checked(list_offsets), offsets)


def test_gaps_from_compaction_do_not_stall(db, broker, new_daemon):
    topic = broker.create_topic(config=COMPACTED)
    keys = [1, 2, 3, 3, 3, 3, 4, 4, 4, 4]
    topic.produce(({"id": key, "n": offset} for offset, key in enumerate(keys)), key="id")
    compact_down_to(topic, "0 1 5 9 10 ")

    new_daemon(LAST, topic=topic).drain()
    assert db.rows("TABLE t ORDER BY id") == [(1, 0), (2, 1), (3, 5), (4, 9), (5, 10)]
    assert db.value("SELECT next_offset FROM coalesced.checkpoints") == 11


@pytest.mark.parametrize("policy", ["compact", "delete"])
def test_a_last_record_that_was_compacted_away_stops_nothing(db, broker, new_daemon, policy):
    topic = broker.create_topic(config=COMPACTED)
    topic.produce([{"id": 1, "n": 0}, {"id": 2, "n": 1}], key="id")
    daemon = new_daemon(LAST, topic=topic)
    daemon.drain()
    topic.produce([{"id": 2, "n": 2}], key="id")
    compact_down_to(topic, "0 2 3 ")
    topic.configure({"cleanup.policy": policy})
    daemon.drain()
    assert db.rows("TABLE t ORDER BY id") == [(1, 0), (2, 2), (5, 10)]


def test_a_last_record_that_retention_has_deleted_stops_nothing(db, topic, new_daemon):
    add(topic, 1, 2)
    daemon = new_daemon(ADD)
    daemon.drain()
    add(topic, 4)
    topic.delete_records(before=2)
    daemon.drain()
    assert total(db) == 7


def test_only_committed_transactions_are_applied(db, topic, new_daemon):
    for n, commit in [(1, True), (10, False), (2, True), (20, False)]:
        with topic.transaction([{"id": 1, "n": n}] * 2, commit=commit):
            pass
    daemon = new_daemon(ADD).start()
    wait_for_checkpoints(db, topic)
    assert total(db) == 6
    daemon.wait_for_metric("coalesced_lag_events", 0)

    assert daemon.stop() == 0
    with topic.transaction([{"id": 1, "n": 100}]):
        add(topic, 1000)
        daemon.start().wait_for_state("running")
        assert total(db) == 6
    wait_for_checkpoints(db, topic)
    daemon.kill()
    daemon.drain()
    assert total(db) == 1106


def test_a_position_below_the_log_stops_that_pipeline_alone(db, broker, topic, new_daemon):
    db.execute("CREATE TABLE other (LIKE t INCLUDING ALL)")
    other = broker.create_topic()
    daemon = new_daemon(ADD, {**ADD, "table": "other", "topic": other.name})
    add(topic, 1)
    daemon.drain()
    add(topic, 2, 4)
    topic.delete_records(before=2)
    assert_stops(daemon, f"offsets reset --pipeline {daemon.pipeline}")

    daemon.start().wait_for_state("stopped")
    add(other, 8)
    db.wait_for_rows("TABLE other", [(1, 8)])
    assert (daemon.stop(), total(db)) == (0, 1)

    reset(daemon, "earliest")
    daemon.drain()
    assert total(db) == 5


def test_retention_that_overtakes_a_running_pipeline_stops_it(db, topic, new_daemon):
    add(topic, 1)
    daemon = new_daemon(ADD).start()
    wait_for_checkpoints(db, topic)
    daemon.freeze()
    add(topic, 0)  # Answers the fetch that was under way.
    add(topic, 0)
    add(topic, 2, 4)
    topic.delete_records(before=4)
    daemon.thaw()
    assert daemon.process.wait() == NEEDS_OPERATOR
    assert "offsets reset" in daemon.log
    assert total(db) == 1


@pytest.mark.parametrize("running", [False, True], ids=["stopped", "running"])
def test_a_topic_that_is_created_again_is_another_one(db, broker, topic, new_daemon, running):
    add(topic, 1, 2)
    daemon = new_daemon(ADD).start()
    wait_for_checkpoints(db, topic)
    # Frozen, it misses both the absence and the short log, and finds its position valid again.
    daemon.freeze() if running else daemon.stop()
    topic.delete()
    add(broker.create_topic(topic.name), 10, 20, 40)
    daemon.thaw() if running else daemon.launch(daemon.command())

    assert daemon.process.wait() == NEEDS_OPERATOR
    assert "offsets reset" in daemon.log
    assert total(db) == 3
    reset(daemon, "earliest")
    daemon.drain()
    assert total(db) == 73


def test_a_topic_that_is_created_again_at_once_is_noticed(db, broker, topic, new_daemon):
    """The group's session outlasts the change, so no rebalance prompts a fresh look."""
    add(topic, 1, 2)
    daemon = new_daemon(ADD, kafka={"properties": {"session.timeout.ms": 45_000}}).start()
    wait_for_checkpoints(db, topic)
    daemon.freeze()
    topic.delete()
    add(broker.create_topic(topic.name), 10, 20, 40)
    daemon.thaw()
    assert daemon.process.wait() == NEEDS_OPERATOR
    assert total(db) == 3


def test_a_pipeline_that_is_pointed_at_another_topic_stops(db, broker, topic, new_daemon):
    other = broker.create_topic()
    add(topic, 1)
    add(other, 2, 4)
    daemon = new_daemon(ADD)
    daemon.drain()
    daemon.configure({**ADD, "topic": other.name})
    assert_stops(daemon, "offsets reset")
    assert total(db) == 1


def test_the_same_topic_name_in_another_cluster_stops(db, topic, new_daemon, use):
    add(topic, 1)
    new_daemon(ADD).drain()
    namesake = use(EmbeddedBroker()).create_topic(topic.name)
    add(namesake, 2, 4)
    assert_stops(new_daemon(ADD, topic=namesake), "cluster", "offsets reset")
    assert total(db) == 1


def test_a_log_that_lost_its_end_stops_even_once_it_has_grown_again(
    private_kafka, db, topic, new_daemon
):
    db.execute("CREATE TABLE live (LIKE t INCLUDING ALL)")
    add(topic, 1)
    segment = private_kafka.data / f"{topic.name}-0" / f"{0:020}.log"
    durable_bytes = segment.stat().st_size
    add(topic, 2, 4)
    stopped = new_daemon(ADD)
    stopped.drain()
    running = new_daemon({**ADD, "name": "live", "table": "live"}).start()
    wait_for_checkpoints(db, topic, pipelines=2)

    running.freeze()
    private_kafka.kill()
    os.truncate(segment, durable_bytes)
    private_kafka.start()
    topic.wait_for_partitions(1)
    assert_stops(stopped, "offsets reset")

    add(topic, 10, 20, 40)
    assert_stops(stopped, "offsets reset")
    running.thaw()
    assert running.process.wait() == NEEDS_OPERATOR
    assert db.rows("TABLE t UNION ALL TABLE live") == [(1, 7), (1, 7)]


def test_a_regrown_log_stops_whatever_now_lies_at_the_last_records_offset(
    private_kafka, db, new_daemon
):
    """Each topic keeps one record, and then gets others where its pipeline has already read."""
    topics = {name: private_kafka.create_topic() for name in ("marker", "aborted", "behind")}
    topics["compacted"] = private_kafka.create_topic(config={"cleanup.policy": "compact"})
    event = Message({"id": 1, "n": 1}, key=1)
    daemons, durable_bytes = [], {}
    for name, topic in topics.items():
        topic.produce([event])
        segment = private_kafka.data / f"{topic.name}-0" / f"{0:020}.log"
        durable_bytes[segment] = segment.stat().st_size
        if name == "behind":  # The last record stays, and what is lost had no events.
            with topic.transaction([event], commit=False):
                pass
            wait_for_value(topic.end_offsets, [3])
        else:
            topic.produce([event] * 3)
        db.execute(f"CREATE TABLE {name} (LIKE t INCLUDING ALL)")
        daemons.append(new_daemon({**LAST, "table": name}, topic=topic))
        daemons[-1].drain()

    private_kafka.kill()
    for segment, size in durable_bytes.items():
        os.truncate(segment, size)
    private_kafka.start()
    for name, topic in topics.items():
        topic.wait_for_partitions(1)
        with topic.transaction([event] * 2):
            if name == "aborted":
                with topic.transaction([event] * 200, commit=False):
                    pass
        wait_until(lambda topic=topic: topic.end_offsets()[0] >= 4)
        topic.produce([event])

    for daemon in daemons:
        assert_stops(daemon, "written again", "offsets reset")


def test_records_purged_while_the_checkpoints_are_being_read_stop_nothing(db, topic, new_daemon):
    add(topic, 1)
    daemon = new_daemon(ADD)
    daemon.drain()
    add(topic, 2, 4)
    gate = Gate(db)
    db.execute("""
        ALTER TABLE coalesced.checkpoints RENAME TO stored;
        CREATE VIEW coalesced.checkpoints AS SELECT * FROM coalesced.stored WHERE pass_gate()""")
    with ThreadPoolExecutor() as pool:
        check = pool.submit(daemon.run, "check")
        gate.wait_for_arrivals()
        db.execute("UPDATE coalesced.stored SET next_offset = 3")  # As another instance would.
        topic.delete_records(before=2)
        gate.open()
        check.result()


@pytest.mark.partitions(2)
def test_records_purged_after_their_owner_has_read_them_stop_no_newcomer(db, topic, new_daemon):
    add(topic, 1, 2)
    owner = new_daemon({**ADD, "window": "1h"}).start()
    owner.wait_for_metric("coalesced_events_total", 2)
    topic.delete_records(before=2)
    newcomer = new_daemon(ADD).start()
    wait_until(lambda: not newcomer.running or total(db) == 3)
    assert newcomer.running
    newcomer.wait_for_metric("coalesced_partitions", 1)


@pytest.mark.partitions(2)
def test_a_namesake_with_another_table_is_refused_until_the_pipeline_is_moved(
    db, topic, new_daemon
):
    db.execute("CREATE TABLE other (LIKE t INCLUDING ALL)")
    add(topic, 1)
    first = new_daemon(ADD).start()
    wait_for_checkpoints(db, topic)
    second = new_daemon({**ADD, "table": "other"})
    remedy = f"offsets reset --pipeline {second.pipeline} --to current"
    assert remedy in second.findings()
    assert_stops(second, "public.t", remedy)

    reset(second, "current")
    assert first.process.wait() == NEEDS_OPERATOR
    add(topic, 2)
    second.drain()
    assert db.rows("TABLE t UNION ALL TABLE other") == [(1, 1), (1, 2)]


@pytest.mark.partitions(2)
def test_of_two_namesakes_that_start_at_once_one_is_refused(db, topic, new_daemon):
    db.execute("CREATE TABLE other (LIKE t INCLUDING ALL)")
    daemons = [new_daemon(ADD), new_daemon({**ADD, "table": "other"})]
    db.execute(daemons[0].run("schema").stdout)
    gate = Gate(db).place("BEFORE INSERT ON coalesced.checkpoints")
    for daemon in daemons:
        daemon.start()
    gate.wait_for_arrivals()
    db.wait_for_rows(
        """SELECT count(*) FROM pg_stat_activity
           WHERE datname = current_database() AND wait_event = 'advisory'""",
        [(1,)],
    )
    gate.open()

    wait_until(lambda: not all(daemon.running for daemon in daemons))
    add(topic, 1)
    add(topic, 2, partition=1)
    wait_for_checkpoints(db, topic)
    assert db.rows("TABLE t UNION ALL TABLE other") == [(1, 3)]


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE t RENAME TO u",
        "ALTER TABLE t RENAME TO u; CREATE TABLE t (LIKE u INCLUDING ALL)",
        "CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u TABLE t; DROP TABLE t",
    ],
    ids=["renamed", "renamed and replaced", "copied and dropped"],
)
def test_a_table_under_a_new_name_is_the_same_one(db, topic, new_daemon, change):
    add(topic, 1)
    new_daemon(ADD).drain()
    db.execute(change)
    add(topic, 2)
    new_daemon({**ADD, "table": "u"}).drain()
    assert db.rows("TABLE u") == [(1, 3)]

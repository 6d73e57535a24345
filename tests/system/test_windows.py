"""When a key is written: after its own window, or at the end of a run."""

import time

import pytest

from harness import Feed, holding, verify_totals, wait_for_checkpoints, wait_until

ADD = {"table": "t", "merge": {"add": ["n"]}}


@pytest.fixture(autouse=True)
def table(db):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int, written_at timestamptz)")


def test_each_key_waits_a_window_of_its_own(db, topic, new_daemon):
    merge = {"add": ["n"], "touch": ["written_at"]}
    daemon = new_daemon({"table": "t", "window": "1s", "merge": merge}).start()
    daemon.wait_for_state("running")
    sent_at = []
    for key in range(5):
        sent_at.append(time.time())
        topic.produce([{"id": key, "n": 1}])
        time.sleep(0.3)  # Spread over more than a window, so no common flush could suit them all.
    wait_for_checkpoints(db, topic)

    written_at = db.rows("SELECT extract(epoch FROM written_at)::float FROM t ORDER BY id")
    waits = [written - sent for (written,), sent in zip(written_at, sent_at, strict=True)]
    assert min(waits) >= 0.9
    assert written_at[0] < written_at[-1]


def test_a_steady_stream_takes_ten_transactions_a_window(db, topic, new_daemon, use):
    db.execute(Feed.TABLE)
    daemon = new_daemon({**Feed.PIPELINE, "window": "1s"}).start()
    daemon.wait_for_state("running")
    started = time.monotonic()
    feed = use(Feed(topic, keys=3000, count=3000, distinct=True, rate=1000)).wait()
    wait_for_checkpoints(db, topic)
    transactions = db.value("SELECT count(DISTINCT xmin::text) FROM totals")
    assert transactions <= 10 * (time.monotonic() - started)
    verify_totals(db, feed)


def test_later_events_neither_postpone_nor_hasten_a_write(db, topic, new_daemon, use):
    db.execute(Feed.TABLE)
    new_daemon({**Feed.PIPELINE, "window": "500ms"}).start().wait_for_state("running")
    started = time.monotonic()
    feed = use(Feed(topic, keys=1, rate=1000))
    wait_until(lambda: db.value("SELECT version >= 3 FROM totals"))
    feed.stop()
    wait_for_checkpoints(db, topic)

    assert db.value("SELECT version + 1 FROM totals") <= (time.monotonic() - started) / 0.5
    verify_totals(db, feed)


def test_sigterm_writes_what_is_queued(db, topic, new_daemon):
    topic.produce({"id": number % 2, "n": 1} for number in range(100))
    daemon = new_daemon({**ADD, "window": "1h"}).start()
    daemon.wait_for_metric("coalesced_events_total", 100)
    assert db.rows("TABLE t") == []

    assert daemon.stop() == 0
    assert db.rows("SELECT id, n FROM t ORDER BY id") == [(0, 50), (1, 50)]
    assert topic.group_offsets(daemon.group) == {0: 100}
    daemon.drain()
    assert db.value("SELECT sum(n) FROM t") == 100


def test_sigterm_leaves_a_held_row_to_the_next_run(db, topic, new_daemon):
    db.execute("INSERT INTO t VALUES (1, 0), (2, 0)")
    topic.produce([{"id": 1, "n": 1}, {"id": 2, "n": 2}])
    daemon = new_daemon({**ADD, "window": "1h"})
    with holding(db, "SELECT FROM t WHERE id = 1 FOR UPDATE"):
        daemon.start().wait_for_metric("coalesced_events_total", 2)
        assert daemon.stop() == 0
    assert db.rows("SELECT id, n FROM t ORDER BY id") == [(1, 0), (2, 2)]

    daemon.drain()
    assert db.rows("SELECT id, n FROM t ORDER BY id") == [(1, 1), (2, 2)]


def test_drain_ends_although_producers_go_on(db, topic, new_daemon, use):
    db.execute(Feed.TABLE)
    feed = use(Feed(topic, rate=1000))
    backlog = wait_until(lambda: topic.end_offsets()[0])
    daemon = new_daemon({**Feed.PIPELINE, "window": "1h"})
    daemon.drain()
    assert db.value("SELECT sum(events) FROM totals") >= backlog

    feed.stop()
    daemon.drain()
    verify_totals(db, feed)


def test_pipelines_inherit_defaults_and_keep_their_own_positions(db, broker, topic, new_daemon):
    db.execute("CREATE TABLE eager (LIKE t INCLUDING ALL); CREATE TABLE u (LIKE t INCLUDING ALL)")
    db.execute("INSERT INTO eager VALUES (1, 10)")
    other = broker.create_topic()
    topic.produce([{"id": 1, "n": 2}, {"id": 1, "n": 3}])
    other.produce([{"id": 7, "n": 7}])
    daemon = new_daemon(
        {"table": "t"},
        {"table": "eager", "window": "10ms"},
        {"table": "u", "topic": other.name},
        defaults={"window": "1h", "merge": {"add": ["n"]}},
    ).start()
    db.wait_for_rows("SELECT id, n FROM eager", [(1, 15)])
    daemon.wait_for_metric("coalesced_events_total", 5)
    assert db.rows("TABLE t UNION TABLE u") == []

    daemon.kill()
    daemon.drain()
    assert db.rows("SELECT id, n FROM t") == [(1, 5)]
    assert db.rows("SELECT id, n FROM u") == [(7, 7)]


@pytest.mark.real_kafka
@pytest.mark.partitions(4)
@pytest.mark.parametrize("workers", [2, 5])
def test_workers_share_the_partitions(db, topic, new_daemon, use, workers):
    db.execute(Feed.TABLE)
    feed = use(Feed(topic, count=20_000, keys=500)).wait()
    daemon = new_daemon({**Feed.PIPELINE, "workers": workers})
    daemon.drain()
    verify_totals(db, feed, query="SELECT id, events, amount, sequence FROM totals")

    daemon.start()
    db.wait_for_rows(
        "SELECT count(DISTINCT claim) FROM coalesced.checkpoints", [(min(workers, 4),)]
    )
    wait_until(lambda: len(topic.broker.group_members(daemon.group)) == 1)

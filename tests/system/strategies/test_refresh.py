"""strategy = "refresh": events only mark keys, and the user's statement recomputes them."""

import time

import pytest
from probes import LOCK_WAITS, wait_for_shares

from harness import Gate, Message, holding, wait_for_checkpoints, wait_for_growth, wait_until

RECOUNT = """UPDATE posts SET likes = (SELECT count(*) FROM likes WHERE post = posts.id)
             WHERE id = ANY($1)"""
LIKES = "SELECT likes FROM posts ORDER BY id"


def pipeline(statement=RECOUNT, **settings):
    return {"table": "posts", "strategy": "refresh", "refresh": statement, **settings}


@pytest.fixture(autouse=True)
def posts(db):
    db.execute("""
        CREATE TABLE posts (id int PRIMARY KEY, likes int);
        CREATE TABLE likes (post int);
        CREATE TABLE runs (keys int[]);
        INSERT INTO posts (id) VALUES (1), (2), (3);
        INSERT INTO likes VALUES (1), (2), (2), (3), (3), (3)""")


def test_the_statement_runs_once_for_all_due_keys(db, topic, new_daemon):
    topic.produce({"id": key, "likes": "ignored"} for key in [9, 1, "1", 2] * 100)
    new_daemon(pipeline("INSERT INTO runs VALUES ($1)", window="1h")).drain()
    assert db.rows("TABLE runs") == [([1, 2, 9],)]
    assert db.rows(LIKES) == [(None,)] * 3


def test_only_marked_keys_are_recomputed_and_no_event_marks_twice(db, topic, new_daemon):
    topic.produce([{"id": 1}, Message({}, key=3)])
    daemon = new_daemon(pipeline())
    daemon.drain()
    assert db.rows(LIKES) == [(1,), (None,), (3,)]

    db.execute("TRUNCATE likes")
    daemon.drain()
    assert db.rows(LIKES) == [(1,), (None,), (3,)]


def test_a_tombstone_that_deletes_marks_its_key(db, topic, new_daemon):
    topic.produce([Message(None, key=2)])
    new_daemon(pipeline(tombstones="delete")).drain()
    assert db.rows(LIKES) == [(None,), (2,), (None,)]


def test_a_composite_key_comes_as_one_array_per_column(db, topic, new_daemon):
    db.execute("CREATE TABLE daily (shop text, day date, runs int, PRIMARY KEY (day, shop))")
    keys = [("b", "2027-01-01"), ('a,"{', "2027-01-02"), ("b", "2027-01-02")]
    topic.produce({"shop": shop, "day": day} for shop, day in keys * 5)
    statement = """INSERT INTO daily SELECT *, 1 FROM unnest($1, $2)
                   ON CONFLICT (shop, day) DO UPDATE SET runs = daily.runs + 1"""
    new_daemon(pipeline(statement, table="daily", key=["shop", "day"], window="1h")).drain()
    assert db.rows("SELECT shop, day::text FROM daily WHERE runs = 1 ORDER BY 2, 1") == keys


def test_a_steady_stream_causes_one_run_per_window(db, topic, new_daemon):
    new_daemon(pipeline("INSERT INTO runs VALUES ($1)", window="300ms")).start()
    began = time.monotonic()
    while (runs := db.value("SELECT count(*) FROM runs")) < 4:
        topic.produce([{"id": 1}] * 10)
    assert runs <= (time.monotonic() - began) / 0.3


def test_an_event_that_arrives_in_mid_refresh_causes_another(db, topic, new_daemon):
    gate = Gate(db)
    topic.produce([{"id": 1}])
    daemon = new_daemon(pipeline(f"{RECOUNT} AND pass_gate()")).start()
    gate.wait_for_arrivals()

    db.execute("INSERT INTO likes VALUES (1)")
    topic.produce([{"id": 1}])
    wait_until(lambda: daemon.metric("coalesced_events_total") == 2)
    gate.open()
    db.wait_for_rows(LIKES, [(2,), (None,), (None,)])


@pytest.mark.partitions(2)
def test_an_older_refresh_on_another_instance_cannot_win(db, topic, new_daemon):
    gate = Gate(db)
    slow_while_stale = f"{RECOUNT} AND ((SELECT count(*) FROM likes) > 6 OR pass_gate())"
    daemons = [new_daemon(pipeline(slow_while_stale)).start() for _ in range(2)]
    wait_for_shares(*daemons, partitions=2)

    def total(metric):
        return sum(daemon.metric(f"coalesced_{metric}_total") for daemon in daemons)

    topic.produce([Message({"id": 1}, partition=0)])
    gate.wait_for_arrivals()
    db.execute("INSERT INTO likes VALUES (1)")
    topic.produce([Message({"id": 1}, partition=1)])
    wait_until(lambda: db.value(LOCK_WAITS) or total("events_applied"))
    gate.open()

    wait_until(lambda: total("events_applied") == 2)
    assert db.rows(LIKES) == [(2,), (None,), (None,)]


def test_a_held_row_holds_back_no_other_key(db, topic, new_daemon):
    topic.produce({"id": key} for key in (1, 2, 3))
    with holding(db, "SELECT FROM posts WHERE id = 2 FOR UPDATE"):
        new_daemon(pipeline()).start()
        db.wait_for_rows(LIKES, [(1,), (None,), (3,)])
    db.wait_for_rows(LIKES, [(1,), (2,), (3,)])


def test_a_batch_that_takes_too_long_is_halved(db, topic, new_daemon):
    topic.produce({"id": key} for key in (1, 2, 3))
    slow_for_all = f"{RECOUNT} AND (cardinality($1) < 3 OR pg_sleep(60) IS NULL)"
    new_daemon(pipeline(slow_for_all, window="1h"), database={"timeout": "2s"}).drain()
    assert db.rows(LIKES) == [(1,), (2,), (3,)]


def test_a_key_for_which_the_statement_is_refused_is_isolated(db, topic, new_daemon):
    db.execute("ALTER TABLE posts ADD CONSTRAINT odd CHECK (likes <> 2)")
    topic.produce({"id": key} for key in (1, 2, 3))
    daemon = new_daemon(pipeline())
    daemon.drain()
    assert db.rows(LIKES) == [(1,), (None,), (3,)]
    assert db.refusals() == [(1, "23514")]

    db.execute("ALTER TABLE posts DROP CONSTRAINT odd")
    daemon.run("dead", "retry")
    assert (db.rows(LIKES), db.dead_letters()) == ([(1,), (2,), (3,)], [])


def test_without_a_topic_it_runs_once_per_window_across_instances(db, new_daemon):
    timer = pipeline("INSERT INTO runs VALUES (NULL)", topic=None, window="300ms")
    daemons = [new_daemon(timer).start() for _ in range(3)]

    def count_runs():
        return db.value("SELECT count(*) FROM runs")

    wait_until(count_runs)
    began, earlier = time.monotonic(), count_runs()
    wait_until(lambda: count_runs() >= earlier + 6)
    assert count_runs() - earlier <= 2 + (time.monotonic() - began) / 0.3

    for daemon in daemons[:2]:
        daemon.kill()
    wait_for_growth(count_runs, by=2)


def test_a_timer_outlives_a_failing_statement_and_says_why(db, new_daemon):
    db.execute("CREATE MATERIALIZED VIEW share AS SELECT 60 / count(*) FROM likes; TRUNCATE likes")
    daemon = new_daemon(pipeline("REFRESH MATERIALIZED VIEW share", topic=None)).start()
    daemon.wait_for_log("division by zero")

    db.execute("INSERT INTO likes VALUES (1), (2)")
    db.wait_for_rows("TABLE share", [(30,)])
    assert db.dead_letters() == []


@pytest.mark.parametrize(
    ("settings", "hint"),
    [
        ({"refresh": None}, "refresh"),
        ({"refresh": "UPDATE posts SET lieks = 0 WHERE id = ANY($1)"}, "lieks"),
        ({"refresh": "UPDATE posts SET likes = $2 WHERE id = ANY($1)"}, "refresh"),
        ({"topic": None}, "refresh"),
    ],
    ids=["absent", "unknown column", "too many parameters", "keys without a topic"],
)
def test_check_finds_an_unusable_statement(new_daemon, settings, hint):
    assert hint in new_daemon(pipeline(**settings)).findings()


def test_a_timers_statement_is_not_run_by_check_and_once_by_a_drain(db, new_daemon):
    db.execute("CREATE SEQUENCE calls")
    daemon = new_daemon(pipeline("SELECT nextval('calls')", topic=None))
    daemon.run("check")
    daemon.drain()
    assert db.value("SELECT nextval('calls')") == 2


def test_a_literal_now_is_read_afresh_each_time(db, topic, new_daemon):
    db.execute("CREATE TABLE moments (id int PRIMARY KEY, at timestamptz)")
    refresh = "INSERT INTO moments SELECT unnest($1), 'now'"
    new_daemon(
        {"table": "moments", "strategy": "refresh", "refresh": refresh, "writers": 1}
    ).start()
    for key in range(6):
        topic.produce([{"id": key}])
        wait_for_checkpoints(db, topic)
    assert db.value("SELECT count(DISTINCT at) FROM moments") == 6

"""What is valid in the order of the log is never refused, however its rows depend on each other."""

import random
import uuid

import pytest

from harness import Message, holding, wait_for_checkpoints, wait_until

# With no patience at all, a refusal that came of writing out of order would be final.
IMPATIENT = {"constraints": "0s"}
REPLICA = {"table": "t", "merge": {"last": ["*"]}, "tombstones": "delete", "retry": IMPATIENT}


@pytest.mark.real_kafka
def test_a_backlog_of_replies_lands_without_a_failed_transaction(db, topic, new_daemon):
    db.execute("CREATE TABLE t (id uuid PRIMARY KEY, parent uuid REFERENCES t, body text)")
    rng = random.Random(1)
    ids = [str(uuid.UUID(int=rng.getrandbits(128))) for _ in range(20_000)]
    topic.produce(
        {"id": key, "parent": rng.choice(ids[max(i - 50, 0) : i] or [None]), "body": "x"}
        for i, key in enumerate(ids)
    )
    new_daemon({**REPLICA, "window": "1s", "retry": None}).drain()
    assert db.dead_letters() == []
    assert db.value("SELECT count(*) FROM t") == len(ids)
    assert db.final_statistic("xact_commit + xact_rollback") < 200


def changes_of_seats(rng, count):
    """Rows trade nine seats among them, and never share one."""
    seats = {}
    for _ in range(count):
        key = rng.randrange(8)
        if key in seats and rng.random() < 0.1:
            del seats[key]
            yield Message(None, key)
        else:
            seats[key] = rng.choice([seat for seat in range(9) if seat not in seats.values()])
            yield Message({"id": key, "seat": seats[key]}, key)


def changes_of_parents(rng, count):
    """Rows move under others, and go when nothing is under them."""
    parents = {}
    for _ in range(count):
        key = rng.randrange(8)
        if key in parents and key not in parents.values():
            del parents[key]
            yield Message(None, key)
        else:
            parents[key] = rng.choice([*(each for each in parents if each != key), None])
            yield Message({"id": key, "seat": parents[key]}, key)


def final_rows(messages):
    last = {message.key: message.value for message in messages}
    return sorted((key, value["seat"]) for key, value in last.items() if value)


TIES = {
    "unique": ("ALTER TABLE t ADD UNIQUE (seat)", changes_of_seats),
    "partial": ("CREATE UNIQUE INDEX ON t (seat) WHERE note IS NULL", changes_of_seats),
    "expression": ("CREATE UNIQUE INDEX ON t ((seat + 1))", changes_of_seats),
    "exclusion": ("ALTER TABLE t ADD EXCLUDE (seat WITH =)", changes_of_seats),
    "foreign key": ("ALTER TABLE t ADD FOREIGN KEY (seat) REFERENCES t", changes_of_parents),
    "cascade": (
        "ALTER TABLE t ADD FOREIGN KEY (seat) REFERENCES t ON DELETE CASCADE",
        changes_of_parents,
    ),
}


@pytest.mark.parametrize("tie", TIES)
def test_a_valid_history_lands_whole_even_past_a_held_row(db, topic, new_daemon, tie):
    constraint, history = TIES[tie]
    db.execute(f"CREATE TABLE t (id int PRIMARY KEY, seat int, note text); {constraint}")
    messages = list(history(random.Random(1), 400))
    topic.produce(messages[:200])
    daemon = new_daemon(REPLICA).start()
    wait_for_checkpoints(db, topic)
    assert db.dead_letters() == []

    held = final_rows(messages[:200])[0][0]
    with holding(db, f"SELECT FROM t WHERE id = {held} FOR UPDATE"):
        topic.produce(messages[200:])
        wait_until(lambda: daemon.metric("coalesced_conflicts_total") > 5)
    wait_for_checkpoints(db, topic)
    assert db.dead_letters() == []
    assert db.rows("SELECT id, seat FROM t ORDER BY id") == final_rows(messages)


def test_a_held_row_delays_only_the_events_that_depend_on_it(db, topic, new_daemon):
    db.execute("""CREATE TABLE t (id int PRIMARY KEY, seat int UNIQUE);
                  INSERT INTO t VALUES (1, 1), (2, 2), (3, 3), (4, 4)""")
    moves = [(1, 9), (2, 1), (1, 2), (3, 9), (4, 5)]
    with holding(db, "SELECT FROM t WHERE id = 1 FOR UPDATE"):
        topic.produce({"id": key, "seat": seat} for key, seat in moves)
        new_daemon(REPLICA).start()
        db.wait_for_rows("SELECT seat FROM t ORDER BY id", [(1,), (2,), (3,), (5,)])
    db.wait_for_rows("SELECT seat FROM t ORDER BY id", [(2,), (1,), (9,), (5,)])
    assert db.dead_letters() == []


def test_of_two_that_take_one_value_the_later_is_refused(db, topic, new_daemon):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, seat int UNIQUE)")
    topic.produce([{"id": 2, "seat": 7}, {"id": 1, "seat": 7}, {"id": 3, "seat": 8}])
    new_daemon(REPLICA).drain()
    assert db.rows("TABLE t ORDER BY id") == [(2, 7), (3, 8)]
    assert db.refusals() == [(1, "23505")]


def test_a_trigger_that_looks_at_other_rows_sees_the_earlier_ones(db, topic, new_daemon):
    db.execute("""
        CREATE TABLE t (id int PRIMARY KEY, follows int);
        CREATE FUNCTION vet() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF NEW.follows NOT IN (SELECT id FROM t UNION SELECT 0) THEN RAISE 'too soon'; END IF;
            RETURN NEW;
        END $$;
        CREATE TRIGGER vet BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION vet()""")
    chain = [{"id": key, "follows": (key + 1) % 301} for key in range(300, 0, -1)]
    topic.produce([*chain, {"id": 1000, "follows": 999}])
    new_daemon({**REPLICA, "retry": None, "batch_rows": 50}).drain()
    assert db.refusals() == [(300, "P0001")]
    assert db.value("SELECT count(*) FROM t") == 300


TREE = """CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t ON DELETE CASCADE, body text);
    INSERT INTO t VALUES (1, NULL, 'root')"""


def test_no_event_overtakes_a_cascade_that_would_delete_its_row(db, topic, new_daemon):
    db.execute(TREE + ", (2, 1, 'reply')")
    with holding(db, "SELECT FROM t WHERE id = 1 FOR UPDATE"):
        topic.produce([Message(None, 1), Message({"id": 2, "body": "again"}, 2)])
        daemon = new_daemon(REPLICA).start()
        wait_until(lambda: daemon.metric("coalesced_conflicts_total") > 3)
    wait_for_checkpoints(db, topic)
    assert db.rows("TABLE t") == [(2, None, "again")]


def test_a_cascade_is_not_merged_away(db, topic, new_daemon):
    db.execute(TREE)
    topic.produce(
        [Message({"id": 2, "parent": 1}, 2), Message(None, 1), Message({"id": 1, "body": None}, 1)]
    )
    new_daemon(REPLICA).drain()
    assert db.rows("TABLE t") == [(1, None, None)]


# Each passes the first row's new value on to the third, without both spelling it out.
HANDOVERS = {
    "UNIQUE INDEX ON t (a, b)": [{"a": 1}, {"a": 0, "b": 1}, {"a": 2}, {"a": 1, "b": 1}],
    "UNIQUE INDEX ON t (a) WHERE b = 1": [{"a": 9}, {"a": 0}, {"a": 2}, {"b": 1}],
    "UNIQUE INDEX ON t (abs(a))": [{"a": 1}, {"a": 0}, {"a": 2}, {"a": -1}],
}


@pytest.mark.parametrize("index", HANDOVERS)
def test_an_event_that_leaves_its_value_in_doubt_keeps_its_place(db, topic, new_daemon, index):
    db.execute(f"""CREATE TABLE t (id int PRIMARY KEY, a int, b int); CREATE {index};
        INSERT INTO t VALUES (1, 0, 1), (2, 2, 1), (3, 9, 0)""")
    with holding(db, "SELECT FROM t WHERE id = 1 FOR UPDATE"):
        topic.produce(
            {"id": key, **fields}
            for key, fields in zip([1, 2, 1, 3], HANDOVERS[index], strict=True)
        )
        daemon = new_daemon(REPLICA).start()
        wait_until(lambda: daemon.metric("coalesced_conflicts_total") > 3)
    wait_for_checkpoints(db, topic)
    assert db.dead_letters() == []
    assert db.rows("SELECT a FROM t WHERE id < 3 ORDER BY id") == [(2,), (0,)]


def test_a_duplicate_under_lower_keeps_back_no_other_value(db, topic, new_daemon):
    db.execute("""CREATE TABLE t (id int PRIMARY KEY, email varchar(99));
        CREATE UNIQUE INDEX ON t (lower(email)); INSERT INTO t VALUES (1, 'a')""")
    topic.produce([{"id": 2, "email": "A"}, {"id": 3, "email": "c"}])
    new_daemon({**REPLICA, "retry": None}).start()
    wait_until(lambda: db.rows("SELECT id FROM t ORDER BY id") == [(1,), (3,)])


def test_a_chain_goes_on_together_after_a_table_lock(db, topic, new_daemon):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t)")
    daemon = new_daemon({**REPLICA, "retry": None}).start()
    daemon.wait_for_state("running")
    with holding(db, "LOCK t IN SHARE MODE"):
        topic.produce({"id": i, "parent": i - 1 if i else None} for i in range(300))
        daemon.wait_for_state("waiting")
    wait_for_checkpoints(db, topic)
    assert db.value("SELECT count(*) FROM t") == 300
    assert db.value("SELECT count(DISTINCT xmin::text) FROM t") < 10


@pytest.mark.partitions(2)
def test_a_partition_that_waits_leaves_room_to_read_what_it_waits_for(db, topic, new_daemon):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t, n int)")
    topic.produce([Message({"id": 2, "parent": 1, "n": 1}, 2, 0)] * 40_000)
    pipeline = {"table": "t", "merge": {"add": ["n"], "last": ["parent"]}}
    daemon = new_daemon(pipeline, memory="32MB").start()
    wait_until(lambda: "partition 0 is not being read" in daemon.run("status", status=None).stdout)
    topic.produce([Message({"id": 1, "n": 1}, 1, 1)])
    wait_for_checkpoints(db, topic)
    assert db.rows("TABLE t ORDER BY id") == [(1, None, 1), (2, 1, 40_000)]


def test_busy_orphans_leave_room_for_a_key_that_is_refused_outright(db, topic, new_daemon):
    db.execute("""CREATE TABLE p (id int PRIMARY KEY); INSERT INTO p VALUES (100);
        CREATE TABLE t (id int PRIMARY KEY REFERENCES p, n int CHECK (n >= 0))""")
    topic.produce({"id": i % 12, "n": 1} for i in range(24_000))
    daemon = new_daemon({"table": "t", "merge": {"add": ["n"]}}, memory="32MB").start()
    wait_until(lambda: "held up" in daemon.run("status", status=None).stdout)
    topic.produce([{"id": 100, "n": -5}, {"id": 100, "n": 10}])
    wait_until(lambda: db.value("SELECT count(*) FROM t"))
    db.execute("INSERT INTO p SELECT generate_series(0, 11)")
    wait_for_checkpoints(db, topic)
    assert db.rows("SELECT DISTINCT n FROM t WHERE id < 100") == [(2000,)]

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

"""Rows that break a CHECK or a foreign key are found by asking, not by failing again and again."""

import json
import random

import pytest

from harness import Message, wait_for_checkpoints, wait_until

ROWS = 3000
FEW_FAILURES = 10


def failed_statements(server):
    return server.log.count("ERROR:")


def refused_ids(db):
    return sorted(json.loads(letter["message_value"])["id"] for letter in db.dead_letters())


@pytest.mark.parametrize("partitioned", [False, True], ids=["plain", "partitioned"])
def test_a_check_on_written_stored_and_default_values(
    private_postgres, db, topic, new_daemon, partitioned
):
    db.execute(f"""
        CREATE TABLE t (id int PRIMARY KEY, used int, quota int DEFAULT 10, note text,
                        CONSTRAINT within CHECK (used <= quota + id % 2))
            {"PARTITION BY HASH (id)" if partitioned else ""}""")
    for number in range(2 * partitioned):
        db.execute(
            f"CREATE TABLE t{number} PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER {number})"
        )
    db.execute(f"INSERT INTO t SELECT id, 0, 5 FROM generate_series(1, {ROWS // 2}) id")
    rng = random.Random(1)
    rows = {key: [0, 5 if key <= ROWS // 2 else 10] for key in range(1, ROWS + 1)}
    events, refused = [], []
    for key, row in rows.items():
        event = {"id": key, "used": rng.randrange(13)}
        if rng.random() < 0.2:
            event["quota"] = row[1] = rng.randrange(13)
        events.append(event)
        refused += [key] * (event["used"] > row[1] + key % 2)
    topic.produce(events)
    new_daemon(
        {"table": "t", "merge": {"add": ["used"], "last": ["quota"]}, "window": "1h"}
    ).drain()

    assert refused_ids(db) == refused
    assert all('"within"' in letter["reason"] for letter in db.dead_letters())
    accepted = sum(event["used"] for event in events if event["id"] not in set(refused))
    assert db.value("SELECT sum(used) FROM t") == accepted
    assert failed_statements(private_postgres) < FEW_FAILURES + partitioned * len(refused)


def test_of_a_rows_events_only_those_at_fault_are_refused(private_postgres, db, topic, new_daemon):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int, most int DEFAULT 10, CHECK (n <= most))")
    topic.produce({"id": key, "n": n} for n in (6, 7, 3, 5, 1, 2) for key in range(300))
    new_daemon({"table": "t", "merge": {"add": ["n"]}, "window": "1h"}).drain()
    assert db.rows("SELECT n, count(*) FROM t GROUP BY n") == [(10, 300)]
    assert {offset // 300 for offset, _ in db.refusals()} == {1, 3, 5}
    assert failed_statements(private_postgres) < FEW_FAILURES
    assert db.final_statistic("xact_commit + xact_rollback") < 200


@pytest.mark.partitions(3)
def test_a_row_whose_events_are_on_several_partitions(db, topic, new_daemon):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int, most int DEFAULT 10, CHECK (n <= most))")
    topic.produce(
        Message({"id": 1, "n": n}, partition=each) for each in range(3) for n in (1, 99, 2)
    )
    new_daemon({"table": "t", "merge": {"add": ["n"]}, "window": "1h"}).drain()
    assert (db.value("SELECT n FROM t"), len(db.dead_letters())) == (9, 3)


def test_text_compares_in_its_columns_collation(db, topic, new_daemon):
    db.execute("""CREATE TABLE t (id int PRIMARY KEY, a text COLLATE "und-x-icu", b char(3),
                                  CHECK (a < 'b' AND octet_length(b) = 3))""")
    values = ["c", "A", "B", "Á"]
    topic.produce({"id": key, "a": a, "b": "x"} for key, a in enumerate(values))
    new_daemon({"table": "t", "merge": {"last": ["*"]}, "window": "1h"}).drain()
    assert refused_ids(db) == [0, 2]


def test_orphans_wait_without_failures_and_land_with_their_parents(
    private_postgres, db, topic, new_daemon
):
    db.execute(f"""
        CREATE TABLE parents (a int, b text, PRIMARY KEY (a, b));
        INSERT INTO parents SELECT id, 'x' FROM generate_series(1, {ROWS}) id WHERE id % 10 > 0;
        CREATE TABLE t (id int PRIMARY KEY, b text, n int,
                        FOREIGN KEY (id, b) REFERENCES parents)""")
    topic.produce(
        {"id": key, "b": "x" if key % 100 else None, "n": 1} for key in range(1, ROWS + 1)
    )
    daemon = new_daemon({"table": "t", "merge": {"add": ["n"], "last": ["b"]}}).start()
    orphans = ROWS // 10 - ROWS // 100
    db.wait_for_rows("SELECT count(*) FROM t", [(ROWS - orphans,)])
    wait_until(lambda: daemon.metric("coalesced_retries_total") > 5 * orphans)
    db.execute(f"INSERT INTO parents SELECT id, 'x' FROM generate_series(10, {ROWS}, 10) id")
    wait_for_checkpoints(db, topic)
    assert (db.value("SELECT sum(n) FROM t"), db.dead_letters()) == (ROWS, [])
    assert failed_statements(private_postgres) < FEW_FAILURES + orphans


@pytest.mark.partitions(3)
def test_replies_across_partitions_find_their_parents(private_postgres, db, topic, new_daemon):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t)")
    rng = random.Random(1)
    replies = [{"id": key, "parent": rng.randrange(key) if key else None} for key in range(ROWS)]
    topic.produce(replies, key="id")
    new_daemon({"table": "t", "merge": {"last": ["*"]}, "batch_rows": 500}).drain()
    assert (db.value("SELECT count(*) FROM t"), db.dead_letters()) == (ROWS, [])
    assert failed_statements(private_postgres) < ROWS // 10


def test_a_trigger_may_mend_what_a_query_would_refuse(db, topic, new_daemon):
    db.execute("""
        CREATE TABLE t (id int PRIMARY KEY, a text CHECK (a = lower(a) AND a <> 'bad'));
        CREATE FUNCTION mend() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN NEW.a = lower(NEW.a); RETURN NEW; END';
        CREATE TRIGGER mend BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION mend()""")
    topic.produce([{"id": 1, "a": "bad"}, {"id": 2, "a": "Good"}])
    new_daemon({"table": "t", "merge": {"last": ["a"]}, "window": "1h"}).drain()
    assert (db.rows("TABLE t"), refused_ids(db)) == ([(2, "good")], [1])


# A table, and a value that it accepts.
MISLEADING = {
    "a question that fails": (
        """CREATE TABLE p (a text COLLATE "C" PRIMARY KEY); INSERT INTO p VALUES ('x');
        CREATE TABLE t (id int PRIMARY KEY, a text COLLATE "POSIX" REFERENCES p)""",
        "x",
    ),
    "a parent of another type": (
        """CREATE TABLE p (a char(3) PRIMARY KEY); INSERT INTO p VALUES ('x');
        CREATE TABLE t (id int PRIMARY KEY, a text REFERENCES p)""",
        "x  ",
    ),
    "a check that reads the table": (
        """CREATE TABLE t (id int PRIMARY KEY, a text);
        CREATE FUNCTION follows(int) RETURNS boolean LANGUAGE sql
            AS 'SELECT $1 = 1 OR EXISTS (SELECT FROM t WHERE id = $1 - 1)';
        ALTER TABLE t ADD CHECK (follows(id))""",
        "x",
    ),
}


@pytest.mark.partitions(1)
@pytest.mark.parametrize("case", MISLEADING)
def test_only_postgresql_refuses_what_a_query_could_misjudge(db, topic, new_daemon, case):
    table, valid = MISLEADING[case]
    db.execute(table)
    retry = {"constraints": "0s"}
    new_daemon({"table": "t", "merge": {"last": ["a"]}, "retry": retry, "writers": 1}).start()
    for keys in ([1], [2, 3, 4]):
        topic.produce([{"id": 99, "a": "none"}, *({"id": key, "a": valid} for key in keys)])
        wait_for_checkpoints(db, topic)
    assert refused_ids(db) == [99, 99]
    assert db.value("SELECT count(*) FROM t") == 4


def test_a_misjudged_row_waits_only_a_while(db, topic, new_daemon):
    table, valid = MISLEADING["a parent of another type"]
    db.execute(table)
    topic.produce([{"id": 99, "a": "none"}, {"id": 1, "a": valid}])
    new_daemon({"table": "t", "merge": {"last": ["a"]}, "retry": {"backoff": "1ms"}}).start()
    db.wait_for_rows("SELECT id FROM t", [(1,)])

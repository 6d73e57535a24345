"""Whose fault a failed write is, and that whatever holds an event up is shown."""

import json

import pytest

from harness import holding, wait_for_checkpoints, wait_until

ADD = {"table": "t", "merge": {"add": ["n"]}}
TOTALS = "SELECT id, n FROM t ORDER BY id"


def status(daemon):
    [pipeline] = json.loads(daemon.run("status", "--json").stdout)["pipelines"]
    return f"{pipeline['state']}: {pipeline['cause']}"


def wait_for_status(daemon, *phrases):
    wait_until(lambda: all(phrase in status(daemon) for phrase in phrases), f"{phrases} in status")


def add_trigger(db, body):
    db.execute(f"""
        CREATE FUNCTION hook() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN {body}; RETURN NEW; END $$;
        CREATE TRIGGER hook BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION hook()""")


# A table that takes key 1 but lacks something for key 2, the remedy, and what status says.
LACKS = {
    "partition": (
        """CREATE TABLE t (id int PRIMARY KEY, n int) PARTITION BY LIST (id);
           CREATE TABLE one PARTITION OF t FOR VALUES IN (1)""",
        "CREATE TABLE two PARTITION OF t FOR VALUES IN (2)",
        "no partition",
    ),
    "default": (
        """CREATE TABLE t (id int PRIMARY KEY, n int, owner text NOT NULL);
           INSERT INTO t VALUES (1, 0, '')""",
        "ALTER TABLE t ALTER owner SET DEFAULT ''",
        "not-null",
    ),
    "parent": (
        """CREATE TABLE parents AS SELECT 1 AS id; ALTER TABLE parents ADD PRIMARY KEY (id);
           CREATE TABLE t (id int PRIMARY KEY REFERENCES parents, n int)""",
        "INSERT INTO parents VALUES (2)",
        "foreign key",
    ),
}


@pytest.mark.parametrize("lack", LACKS)
def test_a_key_waits_for_what_the_table_lacks_and_is_named(db, topic, new_daemon, lack):
    table, remedy, cause = LACKS[lack]
    db.execute(table)
    topic.produce([{"id": 2, "n": 1}, {"id": 1, "n": 1}, {"id": 2, "n": 2}])
    patience = {} if lack == "parent" else {"retry": {"constraints": "10ms"}}
    daemon = new_daemon({**ADD, **patience}).start()
    db.wait_for_rows(TOTALS, [(1, 1)])
    wait_for_status(daemon, "running", "key (id = 2) at partition 0 offset 0", cause)

    db.execute(remedy)
    db.wait_for_rows(TOTALS, [(1, 1), (2, 3)])
    wait_for_status(daemon, "running: None")
    assert db.dead_letters() == []
    assert daemon.log.count("held up") == 1


def test_a_held_row_is_named(db, topic, new_daemon):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (7, 0)")
    with holding(db, "SELECT FROM t FOR UPDATE"):
        topic.produce([{"id": 7, "n": 1}])
        daemon = new_daemon(ADD).start()
        wait_for_status(daemon, "running", "key (id = 7)", "another transaction holds the row")
        assert "held up: key (id = 7)" in daemon.run("status").stdout
        assert daemon.health()[0] == 200
    wait_for_status(daemon, "running: None")
    assert daemon.log.count("held up") == 1


@pytest.mark.parametrize(
    ("locked", "mode"),
    [
        ("t", "ACCESS EXCLUSIVE"),
        ("t", "SHARE"),
        ("rest", "SHARE"),
        ("parents", "EXCLUSIVE"),
        ("audit", "SHARE"),
    ],
)
def test_a_locked_table_is_an_outage(db, topic, new_daemon, locked, mode):
    db.execute("""
        CREATE TABLE parents AS SELECT 1 AS id; ALTER TABLE parents ADD PRIMARY KEY (id);
        CREATE TABLE t (id int PRIMARY KEY REFERENCES parents, n int) PARTITION BY LIST (id);
        CREATE TABLE rest PARTITION OF t DEFAULT;
        CREATE TABLE audit (id int)""")
    add_trigger(db, "INSERT INTO audit VALUES (NEW.id)")
    daemon = new_daemon({**ADD, "retry": {"give_up": "100ms"}}).start()
    daemon.wait_for_state("running")
    with holding(db, f"LOCK ONLY {locked} IN {mode} MODE"):
        topic.produce([{"id": 1, "n": 1}] * 2)
        wait_for_status(daemon, "waiting", f"table {locked} is locked")
    wait_for_checkpoints(db, topic)
    assert (db.rows(TOTALS), db.dead_letters()) == ([(1, 2)], [])
    daemon.wait_for_state("running")


def test_a_lock_on_an_unrelated_table_does_not_excuse_a_held_row(db, topic, new_daemon):
    db.execute("""CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0);
                  CREATE TABLE other ()""")
    topic.produce([{"id": 1, "n": 1}])
    with holding(db, "LOCK other; SELECT FROM t FOR UPDATE"):
        new_daemon({**ADD, "retry": {"give_up": "500ms"}}).drain()
    assert db.refusals() == [(0, "55P03")]


def test_a_write_that_always_times_out_is_named_and_given_up(db, topic, new_daemon):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int, note text); CREATE SEQUENCE attempts")
    add_trigger(db, "PERFORM nextval('attempts'), pg_sleep(60) WHERE NEW.note = 'slow'")
    topic.produce([{"id": 2, "n": 1, "note": "slow"}, {"id": 1, "n": 1}])
    pipeline = {**ADD, "merge": {"add": ["n"], "last": ["note"]}, "retry": {"give_up": "8s"}}
    daemon = new_daemon(pipeline, database={"timeout": "1s"}).start()
    db.wait_for_rows(TOTALS, [(1, 1)])
    wait_for_status(daemon, "key (id = 2)", "database.timeout")
    wait_for_checkpoints(db, topic)
    assert db.refusals() == [(0, "57014")]
    assert db.value("SELECT last_value FROM attempts") < 10


def test_a_triggers_index_of_the_same_name_as_ours_is_no_lost_race(db, topic, new_daemon):
    db.execute("""CREATE TABLE t (id int PRIMARY KEY, n int); CREATE SCHEMA audit;
                  CREATE TABLE audit.t (id int PRIMARY KEY); INSERT INTO audit.t VALUES (2)""")
    add_trigger(db, "INSERT INTO audit.t VALUES (NEW.id)")
    topic.produce([{"id": 1, "n": 1}, {"id": 2, "n": 1}])
    new_daemon({**ADD, "retry": {"constraints": "100ms"}}).drain()
    assert (db.rows(TOTALS), db.refusals()) == ([(1, 1)], [(1, "23505")])

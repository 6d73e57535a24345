"""The table's definition changes under a running daemon."""

import pytest

from harness import wait_for_checkpoints, wait_until


@pytest.fixture(autouse=True)
def table(db):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0)")


# A change to the table, an event that only the new table can take, and the row that results.
SCHEMA_CHANGES = {
    "column added": ("ALTER TABLE t ADD b text", {"n": 1, "b": "x"}, (1, 2, "a", "x")),
    "column dropped": ("ALTER TABLE t DROP a", {"n": 1, "a": "x"}, (1, 2)),
    "number widened": ("ALTER TABLE t ALTER n TYPE bigint", {"n": 2**40}, (1, 2**40 + 1, "a")),
    "text widened": ("ALTER TABLE t ALTER a TYPE varchar(9)", {"a": "longer"}, (1, 1, "longer")),
    "check dropped": ("ALTER TABLE t DROP CONSTRAINT positive", {"n": -5}, (1, -4, "a")),
    "table replaced": (
        "DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY, a text, n numeric)",
        {"n": 0.5, "a": "new"},
        (1, "new", 0.5),
    ),
}


@pytest.mark.parametrize("change", SCHEMA_CHANGES)
def test_a_schema_change_counts_from_the_next_event(db, topic, new_daemon, change):
    statement, event, row = SCHEMA_CHANGES[change]
    db.execute("ALTER TABLE t ADD a varchar(2), ADD CONSTRAINT positive CHECK (n >= 0)")
    topic.produce([{"id": 1, "n": 1, "a": "a"}])
    new_daemon({"table": "t", "merge": {"add": ["n"], "last": ["*"]}}).start()
    wait_for_checkpoints(db, topic)

    db.execute(statement)
    topic.produce([{"id": 1, **event}])
    wait_for_checkpoints(db, topic)
    assert db.dead_letters() == []
    assert db.rows("TABLE t") == [row]


def test_a_check_that_is_added_holds_for_each_queued_event(db, topic, new_daemon):
    topic.produce([{"id": 1, "n": -5}, {"id": 1, "n": 10}])
    daemon = new_daemon({"table": "t", "merge": {"add": ["n"]}})
    with db.connect() as migration:
        migration.execute("SELECT FROM t FOR UPDATE")
        daemon.start()
        wait_until(lambda: daemon.metric("coalesced_conflicts_total"))
        migration.execute("ALTER TABLE t ADD CHECK (n >= 0)")
    wait_for_checkpoints(db, topic)
    assert db.rows("TABLE t") == [(1, 10)]
    assert len(db.dead_letters()) == 1


def test_a_column_changes_type_under_prepared_statements(db, topic, new_daemon):
    db.execute("""
        CREATE TABLE prepared (statements bigint);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO prepared
            SELECT count(*) FROM pg_prepared_statements WHERE statement ~ 'ctid';
            RETURN NULL;
        END $$;
        CREATE TRIGGER note AFTER UPDATE ON t EXECUTE FUNCTION note()""")
    new_daemon({"table": "t", "merge": {"add": ["n"]}, "writers": 1}).start()
    for _ in range(5):
        topic.produce([{"id": 1, "n": 1}])
        wait_for_checkpoints(db, topic)
    assert db.value("SELECT max(statements) FROM prepared") > 0
    db.execute("ALTER TABLE t ALTER n TYPE numeric; UPDATE t SET n = n + 0.25")
    topic.produce([{"id": 1, "n": 1}])
    db.wait_for_rows("SELECT n FROM t", [(6.25,)])
    assert db.dead_letters() == []

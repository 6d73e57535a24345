"""After a long run of new keys, the daemon inserts without looking first. It may be wrong."""

import pytest

from harness import Message, wait_for_checkpoints, wait_until

FIRST_KEYS = range(1000)
LATER_KEYS = range(1000, 1200)
OLD_KEY = 1_000_000
PIPELINE = {
    "table": "t",
    "merge": {"add": ["n"], "last": ["name"]},
    "tombstones": "delete",
    "writers": 1,
}


@pytest.fixture(autouse=True)
def table(db):
    db.execute(f"""
        CREATE TABLE t (id int PRIMARY KEY, n int CHECK (n >= 0), name text NOT NULL);
        INSERT INTO t VALUES ({OLD_KEY}, 5, 'old')""")


def new_rows(keys):
    return [Message({"id": key, "n": 1, "name": "new"}, partition=0) for key in keys]


def write(db, topic, daemon, *among_the_later):
    daemon.start()
    for messages in (new_rows(FIRST_KEYS), [*new_rows(LATER_KEYS), *among_the_later]):
        topic.produce(messages)
        wait_for_checkpoints(db, topic)
    assert daemon.metric("coalesced_conflicts_total") == 0
    assert daemon.metric("coalesced_restarts_total") == 0
    assert daemon.stop() == 0
    assert db.value("SELECT sum(n) FROM t WHERE name = 'new'") == LATER_KEYS.stop
    assert db.value("SELECT count(*) FROM coalesced.dead_letters") == 0


def test_the_later_rows_are_not_looked_for(db, topic, new_daemon):
    db.execute("INSERT INTO t SELECT -id, 0, '' FROM generate_series(1, 100000) id; ANALYZE t")
    write(db, topic, new_daemon(PIPELINE))
    counts = "SELECT n_tup_ins, idx_scan FROM pg_stat_user_tables WHERE relname = 't'"
    wait_until(lambda: db.rows(counts)[0][0] == 100_001 + LATER_KEYS.stop)
    assert 0 < db.rows(counts)[0][1] < LATER_KEYS.stop


@pytest.mark.parametrize(
    ("value", "row"),
    [
        pytest.param({"n": 2, "name": "x"}, [(7, "x")], id="could be inserted"),
        pytest.param({"n": 2}, [(7, "old")], id="lacks a value that a new row needs"),
        pytest.param({"n": -3}, [(2, "old")], id="is out of a new row's bounds"),
        pytest.param(None, [], id="deletes"),
    ],
)
def test_a_row_that_exists_after_all(db, topic, new_daemon, value, row):
    write(db, topic, new_daemon(PIPELINE), Message(value, key=OLD_KEY, partition=0))
    assert db.rows(f"SELECT n, name FROM t WHERE id = {OLD_KEY}") == row


def test_a_default_that_fails_is_no_outage_for_a_row_that_exists(db, topic, new_daemon):
    db.execute("ALTER TABLE t ALTER name SET DEFAULT current_setting('no.such_setting')")
    write(db, topic, new_daemon(PIPELINE), Message({"n": 2}, key=OLD_KEY, partition=0))
    assert db.value(f"SELECT n FROM t WHERE id = {OLD_KEY}") == 7


def test_a_trigger_cannot_hide_that_the_row_exists(db, topic, new_daemon):
    db.execute("""
        CREATE FUNCTION once() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            RETURN CASE WHEN EXISTS (SELECT FROM t WHERE id = NEW.id) THEN NULL ELSE NEW END;
        END $$;
        CREATE TRIGGER once BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION once()""")
    write(db, topic, new_daemon(PIPELINE), Message({"n": 2, "name": "x"}, key=OLD_KEY, partition=0))
    assert db.value(f"SELECT n FROM t WHERE id = {OLD_KEY}") == 7

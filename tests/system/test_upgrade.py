"""The daemon's tables as release 0.1.0 left them."""

from dataclasses import replace

import pytest

from harness import holding, unique_name, wait_for_checkpoints

ADD = {"table": "t", "merge": {"add": ["n"]}}
FORMAT = "SELECT max(version) FROM coalesced.format"
TOTALS = "TABLE t ORDER BY id"


@pytest.fixture
def daemon(db, topic, new_daemon):
    """Stopped, with tables of format 1 in which offset 1 is finished and offset 0 is not."""
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0), (2, 0)")
    topic.produce([{"id": 1, "n": 1}, {"id": 2, "n": 2}])
    daemon = new_daemon(ADD)
    with holding(db, "SELECT FROM t WHERE id = 1 FOR UPDATE"):
        daemon.start()
        db.wait_for_rows(TOTALS, [(1, 0), (2, 2)])
        daemon.stop()
    db.execute("""
        ALTER TABLE coalesced.checkpoints
            DROP witness_mark, DROP marked_offset, DROP was_compacted, DROP partitions,
            DROP target_oid;
        DELETE FROM coalesced.format WHERE version > 1""")
    return daemon


def test_commands_that_only_read_leave_format_1_alone(db, daemon):
    daemon.run("check")
    daemon.run("status")
    daemon.run("dead", "list")
    daemon.run("offsets", "reset", "--pipeline", daemon.pipeline, "--to", "earliest")
    assert db.value(FORMAT) == 1


def test_format_1_is_upgraded_with_its_positions(db, daemon):
    daemon.drain()
    assert (db.value(FORMAT), db.rows(TOTALS)) == (2, [(1, 1), (2, 2)])


def test_an_old_instance_that_moves_the_position_stops_nothing(db, topic, daemon):
    daemon.drain()
    topic.produce([{"id": 1, "n": 1000}])
    db.execute("UPDATE coalesced.checkpoints SET next_offset = 3, witness_offset = 2")
    topic.produce([{"id": 1, "n": 10}])
    daemon.drain()
    assert db.rows(TOTALS) == [(1, 11), (2, 2)]


def test_a_role_that_does_not_own_the_tables_waits_for_the_administrator(
    db, topic, daemon, new_daemon
):
    role = unique_name("role")
    db.execute(f"""CREATE ROLE {role} LOGIN; GRANT USAGE, CREATE ON SCHEMA coalesced TO {role};
                   GRANT ALL ON ALL TABLES IN SCHEMA coalesced, public TO {role}""")
    guest = new_daemon(ADD, db=replace(db, user=role))
    assert "privilege to upgrade" in guest.findings()
    guest.start().wait_for_log("an administrator can run")
    db.execute(daemon.run("schema", "--role", role).stdout)
    wait_for_checkpoints(db, topic)
    assert db.rows(TOTALS) == [(1, 1), (2, 2)]

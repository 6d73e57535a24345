"""What `schema --role` prints is enough for the daemon and its commands, and no more."""

import pytest

from harness import Message, unique_name

TABLES = """
    CREATE SCHEMA app;
    CREATE TABLE app.t (k int PRIMARY KEY, id bigint, number serial, n int CHECK (n < 100), at int);
    CREATE TABLE app.counters (name text PRIMARY KEY, next bigint);
    CREATE SEQUENCE app.pooled INCREMENT 50;
    INSERT INTO app.counters VALUES ('t', 1);
    INSERT INTO app.t (k, n) VALUES (1, 0), (4, 0)"""

WRITES = {"t SELECT", "t UPDATE"}
INSERTS = WRITES | {"t INSERT", "t_number_seq USAGE"}
COUNTER = {"table": "app.counters", "name_column": "name", "next_column": "next", "name": "t"}
CASES = {
    "plain": ({}, INSERTS),
    "no inserts": ({"missing": "ignore"}, WRITES),
    "deletes": ({"tombstones": "delete", "order": "at"}, INSERTS | {"t DELETE"}),
    "dedupe": ({"dedupe": {"field": "/at"}}, INSERTS),
    "sequence": ({"ids": {"column": "id", "sequence": "app.pooled"}}, INSERTS | {"pooled USAGE"}),
    "counter": (
        {"ids": {"column": "id", **COUNTER}},
        INSERTS | {"counters SELECT", "counters UPDATE"},
    ),
    "delta": (
        {"strategy": "delta", "delta": {"fold_every": "50ms"}},
        INSERTS | {"t_delta SELECT", "t_delta INSERT", "t_delta DELETE"},
    ),
}


@pytest.mark.parametrize(("settings", "privileges"), CASES.values(), ids=CASES)
def test_grants_are_enough_and_least(db, topic, new_daemon, settings, privileges):
    role = unique_name("Odd-role")
    db.execute(f'{TABLES}; CREATE ROLE "{role}" LOGIN')
    daemon = new_daemon(
        {"table": "app.t", "merge": {"add": ["n"]}, "tombstones": "ignore", **settings},
        database={"url": f"{db.url}?user={role}"},
    )
    script = daemon.run("schema", "--role", role, "--database", db.url).stdout
    db.execute(script)
    db.execute(script)
    granted = db.rows(
        """SELECT relname || ' ' || privilege_type FROM pg_class, aclexplode(relacl)
           WHERE relnamespace = 'app'::regnamespace AND pg_get_userbyid(grantee) = %s""",
        [role],
    )
    assert {name for (name,) in granted} == privileges
    assert not db.value("SELECT has_schema_privilege(%s, 'coalesced', 'CREATE')", [role])

    daemon.run("check")
    events = [{"k": 2, "n": 1}, {"k": 3, "n": 1}, {"k": 1, "n": 5}, {"k": 4, "n": 500}]
    topic.produce([*({**event, "at": at} for at, event in enumerate(events)), Message(None, 3)])
    daemon.start()
    db.wait_for_rows("SELECT n FROM app.t WHERE k = 1", [(5,)])
    db.wait_for_rows("SELECT sqlstate FROM coalesced.dead_letters", [("23514",)])
    daemon.run("status")
    assert daemon.stop() == 0 and "denied" not in daemon.log

    db.execute("ALTER TABLE app.t DROP CONSTRAINT t_n_check")
    daemon.run("dead", "retry")
    daemon.run("dead", "drop", "--all")
    daemon.run("offsets", "reset", "--pipeline", daemon.pipeline, "--to", "latest", "--yes")
    daemon.run("offsets", "rename", daemon.pipeline, "other")


def test_ddl_is_what_the_daemon_makes_itself_and_needs_no_server(db, new_daemon):
    db.execute(TABLES)
    pipeline = {"table": "app.t", "merge": {"add": ["n"]}}
    new_daemon(pipeline).drain()
    daemon = new_daemon(pipeline)
    nowhere = db.at(daemon.reserve_port()).url
    daemon.configure(pipeline, database={"url": nowhere, "schema": "By Hand"})
    script = daemon.run("schema").stdout
    assert "GRANT" not in script
    db.execute(script)

    columns = """SELECT table_name, column_name, data_type, is_nullable
                 FROM information_schema.columns WHERE table_schema = %s ORDER BY 1, 2"""
    assert db.rows(columns, ["By Hand"]) == db.rows(columns, ["coalesced"]) != []

"""Tables and servers that are unusual give the right result, or are refused."""

import re
import subprocess

import pytest

from harness import Postgres, Proxy, wait_for_checkpoints

ADD = {"table": "t", "merge": {"add": ["n"]}}


@pytest.mark.parametrize(
    "table",
    [
        "CREATE UNLOGGED TABLE t (id int PRIMARY KEY, n int)",
        """CREATE TABLE t (id int PRIMARY KEY, n int) PARTITION BY LIST (id);
           CREATE TABLE rest PARTITION OF t DEFAULT PARTITION BY LIST (id);
           CREATE UNLOGGED TABLE leaf PARTITION OF rest DEFAULT""",
    ],
    ids=["itself", "a partition"],
)
def test_a_table_that_a_crash_would_empty_is_refused(db, new_daemon, table):
    db.execute(table)
    daemon = new_daemon(ADD)
    assert "SET LOGGED" in daemon.findings()
    assert "SET LOGGED" in daemon.drain(status=78)


@pytest.mark.parametrize("name", ["t", "rest"])
def test_a_table_that_becomes_unlogged_is_waited_for(db, topic, new_daemon, name):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int); CREATE TABLE rest () INHERITS (t)")
    topic.produce([{"id": 1, "n": 1}])
    daemon = new_daemon(ADD).start()
    wait_for_checkpoints(db, topic)
    db.execute(f"ALTER TABLE {name} SET UNLOGGED")
    topic.produce([{"id": 1, "n": 2}])
    daemon.wait_for_log("SET LOGGED")
    assert db.rows("TABLE t") == [(1, 1)]
    db.execute(f"ALTER TABLE {name} SET LOGGED")
    db.wait_for_rows("TABLE t", [(1, 3)])


def test_a_key_that_a_table_and_its_heir_both_hold_is_refused(db, topic, new_daemon):
    db.execute("""CREATE TABLE t (id int PRIMARY KEY, n int); CREATE TABLE heir () INHERITS (t);
                  INSERT INTO t VALUES (1, 10); INSERT INTO heir VALUES (1, 500), (2, 0)""")
    topic.produce([{"id": 1, "n": 1}, {"id": 2, "n": 1}])
    new_daemon(ADD).drain()
    assert db.rows("TABLE t ORDER BY id, n") == [(1, 10), (1, 500), (2, 1)]
    assert db.refusals() == [(0, "21000")]


def test_a_table_whose_first_insert_gives_it_an_heir(db, topic, new_daemon):
    """As a hypertable's does."""
    db.execute("""
        CREATE TABLE t (id int PRIMARY KEY, n int);
        CREATE FUNCTION route() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            CREATE TABLE IF NOT EXISTS chunk (PRIMARY KEY (id)) INHERITS (t);
            INSERT INTO chunk VALUES (NEW.*);
            RETURN NULL;
        END $$;
        CREATE TRIGGER route BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION route()""")
    new_daemon(ADD).start()
    for total in (1, 2):
        topic.produce([{"id": 1, "n": 1}])
        db.wait_for_rows("TABLE t", [(1, total)])


@pytest.mark.parametrize(
    ("change", "event", "n"),
    [
        ("ALTER TYPE place ADD ATTRIBUTE z int", {"at": {"x": 1, "z": 2}}, 5),
        ("ALTER TYPE place RENAME ATTRIBUTE x TO y", {"at": {"y": 1}}, 5),
        ("ALTER TYPE place RENAME TO spot", {"at": {"x": 1}}, 5),
        ("ALTER DOMAIN score SET DEFAULT 7", {"n": 1}, 8),
    ],
)
def test_a_changed_type_counts_from_the_next_event(db, topic, new_daemon, change, event, n):
    db.execute("""CREATE TYPE place AS (x int); CREATE DOMAIN score AS int DEFAULT 5;
                  CREATE TABLE t (id int PRIMARY KEY, at place, n score)""")
    topic.produce([{"id": 1, "n": 1}])
    new_daemon({"table": "t", "merge": {"add": ["n"], "last": ["at"]}}).start()
    wait_for_checkpoints(db, topic)
    db.execute(change)
    topic.produce([{"id": 2, **event}])
    wait_for_checkpoints(db, topic)
    assert db.dead_letters() == []
    assert db.rows("SELECT to_json(at), n FROM t WHERE id = 2") == [(event.get("at"), n)]


def test_no_setting_of_the_database_changes_a_result(db, topic, new_daemon):
    db.execute("""
        CREATE TABLE t (id bytea PRIMARY KEY, n int);
        CREATE TABLE u (id bytea PRIMARY KEY, n int CHECK (n <> 3), span interval, tags text[],
                        blobs bytea[], page xml, days daterange[])""")
    settings = {
        "bytea_output": "escape",
        "IntervalStyle": "sql_standard",
        "DateStyle": "'SQL, DMY'",
        "array_nulls": "off",
        "xmloption": "document",
        "quote_all_identifiers": "on",
        "standard_conforming_strings": "off",
    }
    for name, value in settings.items():
        db.execute(f"ALTER DATABASE {db.name} SET {name} = {value}")
    event = {"id": "YWJjZA==", "n": 1, "span": "-1 2:00", "tags": [None], "page": "text"}
    sets = {"blobs": ["YWJjZA=="], "days": ["[2027-01-02,2027-01-03)"]}
    merge = {"add": ["n"], "last": ["span", "tags", "page"], "union": list(sets)}
    deltas = {**ADD, "strategy": "delta", "delta": {"fold_every": "50ms"}}
    new_daemon(deltas, {"table": "u", "merge": merge}).start()
    for total in (1, 2):
        topic.produce([event | sets])
        db.wait_for_rows("TABLE t UNION ALL SELECT id, n FROM u", [(b"abcd", total)] * 2)

    db.execute(f"ALTER DATABASE {db.name} RESET ALL")
    assert db.rows("SELECT span::text, tags, page::text, blobs, days::text FROM u") == [
        ("-1 days +02:00:00", [None], "text", [b"abcd"], '{"[2027-01-02,2027-01-03)"}')
    ]


def test_a_number_is_that_much_money_in_any_locale(topic, new_daemon, use):
    server = Postgres({"fsync": "off"})
    locale = server.folder / "de_DE.UTF-8"
    subprocess.run(["localedef", "--inputfile=de_DE", "--charmap=UTF-8", locale], check=True)
    server.env["LOCPATH"] = f"{server.folder}:/usr/lib/locale"
    server.settings["lc_monetary"] = locale.name
    db = use(server).create_database()
    db.execute("CREATE TABLE t (id int PRIMARY KEY, price money)")
    topic.produce([{"id": 1, "price": 12.34}, {"id": 2, "price": "12,34 €"}])
    new_daemon({"table": "t", "merge": {"last": ["price"]}}, db=db).drain()
    assert db.rows("SELECT price::numeric::text FROM t") == [("12.34",)] * 2


def test_a_catalog_without_multiranges_is_read(db, topic, new_daemon):
    """As on PostgreSQL 13, a query that needs `pg_range.rngmultitypid` fails."""
    db.execute("CREATE TABLE t (id int PRIMARY KEY, span int4range)")
    topic.produce([{"id": 1, "span": "[1,5)"}])
    with Proxy(db) as proxy:
        proxy.rewrite = lambda data: data.replace(b"rngmultitypid", b"rngnosuchname")
        daemon = new_daemon({"table": "t", "merge": {"last": ["span"]}}, db=proxy.db)
        daemon.run("check")
        daemon.drain()
    assert db.rows("SELECT span::text FROM t") == [("[1,5)",)]


def test_a_server_that_is_too_old_is_told_the_lowest_version(db, new_daemon):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int)")
    with Proxy(db) as proxy:
        proxy.rewrite = lambda data: re.sub(rb"(?<=server_version\0)\d\d", b"12", data)
        daemon = new_daemon(ADD, db=proxy.db)
        assert "needs 13 or later" in daemon.findings()
        assert "needs 13 or later" in daemon.drain(status=78)

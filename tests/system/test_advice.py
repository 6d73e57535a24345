"""`check` and `init` say what keeps a table's updates from being HOT, and still succeed."""

import json

import pytest

from harness import run_command

COLUMNS = """(id int PRIMARY KEY, n int, label text, origin text, other int, updated_at timestamptz,
              version int, doubled int GENERATED ALWAYS AS (n * 2) STORED)"""
PIPELINE = {
    "table": "t",
    "version": "version",
    "merge": {"add": ["n"], "last": ["label"], "first": ["origin"], "touch": ["updated_at"]},
}
PARTITIONED = f"""
    CREATE TABLE t {COLUMNS} PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (20000);
    CREATE TABLE rest PARTITION OF t DEFAULT PARTITION BY RANGE (id);
    CREATE TABLE high PARTITION OF rest DEFAULT"""
FILL = """INSERT INTO t (id, n, origin, version)
          SELECT id, 0, repeat('x', 300), 0 FROM generate_series(1, 30000) id"""


def advice(daemon):
    answer = json.loads(daemon.run("check", "--json").stdout)
    assert answer["ok"] and answer["problems"] == []
    return answer["advice"]


def wait_for_updates(db, table, count):
    """Returns how many of them were HOT."""
    where = f"FROM pg_stat_user_tables WHERE relname = '{table}'"
    db.wait_for_rows(f"SELECT n_tup_upd {where}", [(count,)])
    return db.value(f"SELECT n_tup_hot_upd {where}")


@pytest.mark.parametrize(
    ("index", "columns"),
    [
        ("(n)", '"n"'),
        ("(other, version)", '"version"'),
        ("(updated_at, n)", '"n" or "updated_at"'),
        ("(lower(label))", '"label"'),
        ("(other) WHERE n > 0", '"n"'),
        ("(other) INCLUDE (label)", '"label"'),
        ("(doubled)", '"n"'),
        ("((t IS NULL))", '"label" or "n" or "updated_at" or "version"'),
        ("(other, id) WHERE other > 0", None),
        ("(origin)", None),
        ("USING brin (n)", '"n"'),
    ],
)
def test_an_index_is_named_if_it_prevents_hot_updates(db, topic, new_daemon, index, columns):
    db.execute(f"""CREATE TABLE t {COLUMNS}; CREATE INDEX dear ON t {index};
                   INSERT INTO t (id, n, origin, version) VALUES (1, 0, 'a', 0)""")
    if "brin" in index and int(db.value("SHOW server_version_num")) >= 160000:
        columns = None
    daemon = new_daemon(PIPELINE)
    if columns:
        (line,) = advice(daemon)
        assert f"index dear, an update that changes {columns} cannot" in line.replace("public.", "")
    else:
        assert advice(daemon) == []

    topic.produce([{"id": 1, "n": 1, "label": "b", "origin": "b"}])
    assert "HOT" not in daemon.drain()
    assert wait_for_updates(db, "t", 1) == (0 if columns else 1)


def test_advice_goes_to_the_standard_output(db, new_daemon):
    db.execute(f"CREATE TABLE t {COLUMNS}; CREATE INDEX ON t (n)")
    daemon = new_daemon(PIPELINE)
    done = daemon.run("check")
    first, last = done.stdout.splitlines()
    assert first.startswith(f"advice: {daemon.config}:") and ": ok" in last and not done.stderr


def test_deltas_are_folded_by_updates_but_a_refresh_is_unknown(db, new_daemon):
    db.execute(f"CREATE TABLE t {COLUMNS}; CREATE INDEX ON t (n); {FILL}")
    delta = {"table": "t", "version": "version", "strategy": "delta", "merge": {"add": ["n"]}}
    assert len(advice(new_daemon(delta))) == 2
    refresh = {"table": "t", "strategy": "refresh", "refresh": "DELETE FROM t WHERE id = ANY ($1)"}
    assert advice(new_daemon(refresh)) == []


def test_indexes_of_partitions_share_a_line(db, new_daemon):
    db.execute(f"""{PARTITIONED}; CREATE INDEX everywhere ON t (n);
                   CREATE INDEX own_a ON low (label); CREATE INDEX own_b ON high (label)""")
    inherited, own = advice(new_daemon(PIPELINE))
    assert "everywhere, " in inherited and "own_a and 1 more, " in own


def test_a_large_table_needs_a_fillfactor(db, new_daemon):
    db.execute(f"CREATE TABLE t {COLUMNS}")
    daemon = new_daemon(PIPELINE)
    assert advice(daemon) == []
    db.execute(FILL)
    (line,) = advice(daemon)
    db.execute(line[line.index("ALTER TABLE") : line.index(";", line.index("ALTER TABLE"))])
    assert advice(daemon) == []


def test_a_table_whose_updates_are_hot_needs_none(db, new_daemon):
    db.execute(f"CREATE TABLE t {COLUMNS} WITH (fillfactor = 40); {FILL}")
    db.execute("ALTER TABLE t RESET (fillfactor); UPDATE t SET n = 1")
    assert wait_for_updates(db, "t", 30000) == 30000
    assert advice(new_daemon(PIPELINE)) == []


def test_the_fillfactor_is_for_partitions_that_are_written(db, new_daemon):
    db.execute(f"{PARTITIONED}; {FILL}")
    daemon = new_daemon(PIPELINE)
    (line,) = advice(daemon)
    assert "low SET (fillfactor" in line and "1 more of the table's partitions" in line
    db.execute("UPDATE low SET n = 1")
    wait_for_updates(db, "low", 19999)
    (line,) = advice(daemon)
    assert "low SET (fillfactor" in line and "more of" not in line


def test_init_gives_it_as_a_comment(db, topic, new_daemon):
    db.execute(f'CREATE TABLE t {COLUMNS}; CREATE INDEX "two\nlines /*" ON t (version); {FILL}')
    place = ["--topic", topic.name, "--brokers", topic.broker.bootstrap]
    draft = run_command("init", "--database", db.url, "--table", "t", *place).stdout
    assert draft.count("# Advice: ") == 2
    daemon = new_daemon()
    daemon.config.write_text(draft)
    comments = draft.replace("\n    # ", " ")
    assert [line.split(": table: ")[1] in comments for line in advice(daemon)] == [True, True]

"""`init` prints a configuration that runs."""

import pytest

from harness import run_command


@pytest.fixture
def daemon_for(db, topic, new_daemon):
    def configured(table):
        place = ["--topic", topic.name, "--brokers", topic.broker.bootstrap]
        daemon = new_daemon()
        printed = run_command("init", "--database", db.url, "--table", table, *place).stdout
        daemon.config.write_text(printed)
        daemon.run("check")
        return daemon

    return configured


def test_guesses_suit_a_typical_table(db, topic, daemon_for):
    db.execute("""CREATE TABLE articles (
        slug text PRIMARY KEY, number serial, title text, likes int NOT NULL DEFAULT 0,
        doubled int GENERATED ALWAYS AS (likes * 2) STORED, lock_version int NOT NULL DEFAULT 0,
        created_at timestamptz NOT NULL DEFAULT now(), updated_at timestamptz NOT NULL)""")
    topic.produce(
        [{"slug": "a", "title": "x", "likes": 1}, {"slug": "a", "title": "y", "likes": 2}]
    )
    daemon_for("articles").drain()
    query = "SELECT slug, number, title, likes, doubled, updated_at >= created_at FROM articles"
    assert db.rows(query) == [("a", 1, "y", 3, 6, True)]


def test_awkward_names_and_a_unique_index_for_a_key(db, topic, daemon_for):
    table = '"My App"."Order \\ ""zł"""'
    db.execute(f"""CREATE SCHEMA "My App";
        CREATE TABLE {table} (shop int, "select" text, "a""b" text, UNIQUE (shop, "select"))""")
    topic.produce([{"shop": 1, "select": "s", 'a"b': "v"}])
    daemon_for(table).drain()
    assert db.rows(f"TABLE {table}") == [(1, "s", "v")]


def test_table_of_key_columns_only(db, topic, daemon_for):
    db.execute("CREATE TABLE follows (who int, whom int, PRIMARY KEY (who, whom))")
    topic.produce([{"who": 1, "whom": 2}] * 2)
    daemon_for("follows").drain()
    assert db.rows("TABLE follows") == [(1, 2)]


def test_password_is_left_out(db):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int)")
    printed = run_command("init", "--database", f"{db.url}?password=hunter2", "--table", "t").stdout
    assert "hunter2" not in printed and "password_file" in printed and db.name in printed


@pytest.mark.parametrize(("table", "hint"), [("absent", "absent"), ("heap", "primary key")])
def test_unusable_table_prints_nothing(db, table, hint):
    db.execute("CREATE TABLE heap (id int)")
    done = run_command("init", "--database", db.url, "--table", table, status=78)
    assert hint in done.stderr and done.stdout == ""

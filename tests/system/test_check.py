"""`check` against the servers."""

import json

import pytest

from harness import unique_name

TABLE = """
    CREATE TABLE t (id int PRIMARY KEY, n int, label text, code text, total int
                    GENERATED ALWAYS AS (n * 2) STORED);
    CREATE TABLE strict (id int PRIMARY KEY, n int, owner text NOT NULL);
    CREATE TABLE versioned (id int PRIMARY KEY, n int, lock_version int);
    CREATE TABLE heap (id int, n int)"""
PIPELINE = {"table": "t", "merge": {"add": ["n"]}}


@pytest.fixture(autouse=True)
def _tables(db):
    db.execute(TABLE)


def test_good_configuration_passes_and_nothing_changes(db, topic, new_daemon):
    topic.produce([{"id": 1, "n": 1}])
    relations = db.value("SELECT count(*) FROM pg_class")
    delta = {**PIPELINE, "strategy": "delta", "delta": {"table": "t_delta", "view": "t_live"}}
    daemon = new_daemon(PIPELINE, delta)
    answer = json.loads(daemon.run("check", "--json").stdout)
    assert answer == {"ok": True, "problems": [], "advice": []}
    assert db.value("SELECT count(*) FROM pg_class") == relations
    assert db.value("SELECT to_regnamespace('coalesced')") is None
    assert db.rows("TABLE t") == [] and topic.group_offsets(daemon.group) == {}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"table": "absent"}, ["absent"]),
        ({"merge": {"last": ["lable"]}}, ['did you mean "label"']),
        ({"merge": {"add": ["label"]}}, ['"label" is text']),
        ({"merge": {"last": ["total"]}}, ["total", "generated"]),
        ({"key": ["code"]}, ["no unique index"]),
        ({"table": "heap"}, ["no primary key"]),
        ({"table": "versioned"}, ['version = "lock_version"', "version = false"]),
        ({"table": "strict"}, ['"owner" is NOT NULL']),
        ({"fields": [{"column": "label", "default": "no_such()"}]}, ["no_such"]),
        ({"strategy": "refresh", "merge": None, "refresh": "UPDATE t SET x = $1"}, ['"x"']),
        pytest.param({"topic": "absent_topic"}, ["absent_topic"], marks=pytest.mark.real_kafka),
    ],
)
def test_what_would_fail_later_is_found(new_daemon, change, words):
    daemon = new_daemon({**PIPELINE, **change})
    output = daemon.findings()
    assert all(word in output for word in [f"{daemon.config}:", *words]), output


def test_a_serial_key_beside_a_natural_one_is_questioned(db, new_daemon):
    db.execute("""
        CREATE TABLE plain (id serial PRIMARY KEY, n int);
        CREATE TABLE coded (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, sku text UNIQUE, n int)
    """)
    coded = {"table": "coded", "merge": {"add": ["n"]}}
    assert 'did you mean key = [ "sku" ]' in new_daemon(coded).findings()
    meant = [{"table": "plain"}, {"key": ["id"]}, {"key": ["sku"]}, {"missing": "ignore"}]
    new_daemon(*({**coded, **change} for change in meant)).run("check")


def test_every_pipeline_is_checked(new_daemon):
    daemon = new_daemon({**PIPELINE, "table": "absent"}, {**PIPELINE, "table": "heap"})
    answer = json.loads(daemon.run("check", "--json", status=78).stdout)
    first, second = answer["problems"]
    assert not answer["ok"] and "absent" in first and "no primary key" in second


@pytest.mark.real_kafka
def test_adding_from_a_compacted_topic_is_found(broker, new_daemon):
    topic = broker.create_topic(config={"cleanup.policy": "compact"})
    assert "compact" in new_daemon(PIPELINE, topic=topic).findings()


def test_group_that_has_read_without_checkpoints_is_found(topic, new_daemon):
    daemon = new_daemon(PIPELINE)
    topic.produce([{"id": 1, "n": 1}])
    topic.commit_offsets(daemon.group, {0: 1})
    assert "offsets reset" in daemon.findings()


def test_missing_privilege_is_named(db, new_daemon):
    role = unique_name("role")
    db.execute(f"CREATE ROLE {role} LOGIN")
    daemon = new_daemon(PIPELINE, database={"url": f"{db.url}?user={role}"})
    assert "coalesced schema" in daemon.findings()
    db.execute(daemon.run("schema", "--role", role).stdout)
    db.execute(f"REVOKE UPDATE ON t FROM {role}")
    assert "UPDATE" in daemon.findings()


def test_offline_needs_no_server_and_online_names_the_missing_one(db, new_daemon):
    daemon = new_daemon(PIPELINE)
    unused = daemon.reserve_port()
    daemon.configure(PIPELINE, database={"url": db.at(unused).url})
    daemon.run("check", "--offline")
    assert str(unused) in daemon.findings(status=1)
    daemon.configure(PIPELINE, kafka={"brokers": f"127.0.0.1:{unused}"})
    assert str(unused) in daemon.findings(status=1)


def test_missing_password_file_is_named(new_daemon):
    daemon = new_daemon(PIPELINE, database={"password_file": "/nonexistent/secret"})
    assert "/nonexistent/secret" in daemon.findings()

"""`offsets reset` and `offsets rename`."""

import json

import pytest

from harness import Message, holding, wait_until

PIPELINE = {"table": "t", "merge": {"add": ["n"]}}
TOTAL = "SELECT sum(n) FROM t"
NEW_YEAR_MS = 1_577_836_800_000  # 2020-01-01T00:00Z


@pytest.fixture
def daemon(db, topic, new_daemon):
    """Its topic holds events worth 1, 10, 100 and 1000, a minute apart."""
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int)")
    topic.produce(
        Message({"id": minute, "n": 10**minute}, timestamp_ms=NEW_YEAR_MS + minute * 60_000)
        for minute in range(4)
    )
    return new_daemon(PIPELINE)


def reset(daemon, to, *more, **options):
    return daemon.run(
        "offsets", "reset", "--pipeline", daemon.pipeline, "--to", to, *more, **options
    )


def effect(daemon, to, *more):
    answer = json.loads(reset(daemon, to, "--json", *more).stdout)
    assert answer["done"] == ("--yes" in more)
    return answer["skipped"], answer["repeated"]


def test_without_yes_it_only_tells(db, topic, daemon):
    assert effect(daemon, "latest") == (4, 0)
    assert db.value("SELECT to_regnamespace('coalesced')") is None
    daemon.drain()
    topic.produce([{"id": 0, "n": 1}])
    assert (effect(daemon, "earliest"), effect(daemon, "latest")) == ((0, 4), (1, 0))
    assert "--yes" in reset(daemon, "earliest").stdout
    daemon.drain()
    assert db.value(TOTAL) == 1112


@pytest.mark.real_kafka
@pytest.mark.parametrize(
    ("to", "repeated", "total"),
    [
        ("earliest", 4, 2222),
        ("2020-01-01T02:01:30+02:00", 2, 2211),
        ("1h", 0, 1111),
    ],
)
def test_going_back_repeats_what_it_said(db, daemon, to, repeated, total):
    daemon.drain()
    assert effect(daemon, to, "--yes") == (0, repeated)
    daemon.drain()
    assert db.value(TOTAL) == total


@pytest.mark.partitions(2)
def test_taking_over_from_another_group(db, topic, daemon):
    old = f"{topic.name}_old"
    assert "no offsets" in reset(daemon, f"group:{old}", "--yes", status=1).stderr
    topic.produce([Message({"id": 9, "n": 10_000}, partition=1)])
    topic.commit_offsets(old, {0: 3})
    assert effect(daemon, f"group:{old}", "--yes") == (3, 0)
    daemon.drain()
    assert db.value(TOTAL) == 11_000


def test_running_instance_is_fenced_and_follows(db, topic, daemon):
    db.execute("INSERT INTO t VALUES (0, 0)")
    with holding(db, "UPDATE t SET n = n"):
        daemon.start()
        db.wait_for_rows(TOTAL, [(1110,)])
        assert effect(daemon, "earliest") == (0, 3)
        assert effect(daemon, "latest", "--yes") == (1, 0)
    topic.produce([{"id": 0, "n": 10_000}])
    db.wait_for_rows(TOTAL, [(11_110,)])


def test_idle_instance_follows_too(db, daemon):
    daemon.start()
    db.wait_for_rows(TOTAL, [(1111,)])
    reset(daemon, "earliest", "--yes")
    db.wait_for_rows(TOTAL, [(2222,)])


def test_reload_starts_a_pipeline_that_had_stopped(db, topic, daemon):
    db.execute("CREATE TABLE other (LIKE t INCLUDING ALL)")
    daemon.configure(PIPELINE, {**PIPELINE, "table": "other"})
    topic.commit_offsets(daemon.group, {0: 2})
    daemon.start().wait_for_state("stopped")
    reset(daemon, f"group:{daemon.group}", "--yes")
    daemon.reload()
    db.wait_for_rows(TOTAL, [(1100,)])


def test_rename_hands_over_position_and_dead_letters(db, topic, daemon):
    old, new = daemon.pipeline, f"{daemon.pipeline}_new"
    topic.produce(["{"])
    daemon.drain()
    daemon.configure({**PIPELINE, "name": new})
    assert f"offsets rename {old} {new}" in daemon.drain(status=78)

    daemon.run("offsets", "rename", old, new)
    topic.produce([{"id": 0, "n": 1}])
    daemon.drain()
    assert db.value(TOTAL) == 1112
    assert [letter["pipeline"] for letter in db.dead_letters()] == [new]
    assert "no checkpoints" in daemon.run("offsets", "rename", old, "x", status=1).stderr
    assert "of its own" in daemon.run("offsets", "rename", new, new, status=1).stderr


def test_instance_that_still_runs_under_the_old_name_writes_no_more(db, topic, daemon):
    daemon.start()
    db.wait_for_rows(TOTAL, [(1111,)])
    daemon.run("offsets", "rename", daemon.pipeline, "new")
    topic.produce([{"id": 0, "n": 1}])
    wait_until(lambda: not daemon.running)
    assert daemon.process.wait() == 78 and db.value(TOTAL) == 1111


def test_going_back_under_dedupe_says_that_repeats_are_skipped(db, daemon):
    daemon.configure({**PIPELINE, "dedupe": {"field": "/id"}})
    daemon.drain()
    assert json.loads(reset(daemon, "earliest", "--json").stdout).get("dedupe")
    said = reset(daemon, "earliest", "--yes").stdout
    assert "4 will be read again" in said and "dedupe will skip" in said
    daemon.drain()
    assert db.value(TOTAL) == 1111


def test_only_a_position_that_exists_can_be_kept(daemon):
    assert "no position" in reset(daemon, "current", "--yes", status=1).stderr
    daemon.drain()
    assert effect(daemon, "current", "--yes") == (0, 0)

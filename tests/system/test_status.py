"""`status`, and the progress bar of `run --drain`."""

import json
import re
import shlex

import pytest

from harness import Message, wait_for_value, wait_until
from harness.process import run_checked

PIPELINE = {"table": "t", "merge": {"add": ["n"]}}


@pytest.fixture
def daemon(db, new_daemon):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0)")
    return new_daemon(PIPELINE)


def status(daemon, *names):
    [pipeline] = json.loads(daemon.run("status", "--json").stdout)["pipelines"]
    return [pipeline[name] for name in names]


@pytest.mark.partitions(2)
def test_before_during_and_after_a_run(db, topic, daemon):
    topic.produce([{"id": 1, "n": 1}, "{", Message({"id": 2, "n": 1}, partition=1)])
    assert status(daemon, "state", "lag", "partitions") == ["down", 3, []]
    assert db.value("SELECT to_regnamespace('coalesced')") is None

    daemon.start()
    wait_for_value(lambda: status(daemon, "state", "lag", "dead_letters"), ["running", 0, 1])
    [partitions] = status(daemon, "partitions")
    assert [(each["partition"], each["position"]) for each in partitions] == [(0, 2), (1, 1)]
    assert all(str(daemon.process.pid) in each["owner"] for each in partitions)
    assert re.search(rf"{daemon.pipeline} +running +0 ", daemon.run("status").stdout)

    daemon.stop()
    topic.produce([{"id": 1, "n": 1}] * 4)
    state, lag, partitions = status(daemon, "state", "lag", "partitions")
    assert (state, lag) == ("down", 4)
    assert [(each["lag"], each["owner"]) for each in partitions] == [(4, None), (0, None)]


def test_names_the_session_that_holds_a_row(db, topic, daemon):
    daemon.start()
    with db.connect() as holder:
        holder.execute("SET application_name = 'nightly report'; UPDATE t SET n = n")
        topic.produce([{"id": 1, "n": 1}])
        [blocker] = wait_until(lambda: status(daemon, "blocked_by")[0])
        assert (blocker["pid"], blocker["application"]) == (
            holder.info.backend_pid,
            "nightly report",
        )
        wait_for_value(lambda: status(daemon, "lag", "retrying_keys"), [1, 1])
        assert status(daemon, "oldest_unwritten_seconds")[0] > 0
        wait_until(lambda: "nightly report" in daemon.run("status").stdout)
    wait_for_value(lambda: status(daemon, "lag", "blocked_by"), [0, []])


def test_says_why_a_pipeline_waits(db, topic, daemon):
    daemon.start().wait_for_state("running")
    db.execute("ALTER TABLE t DROP COLUMN n")
    topic.produce([{"id": 1, "n": 1}])
    wait_until(lambda: re.search(r'is waiting: .*"n"', daemon.run("status").stdout))


def test_says_why_a_pipeline_stopped_after_the_daemon_has_gone(topic, daemon):
    topic.produce([{"id": 1, "n": 1}])
    topic.commit_offsets(daemon.group, {0: 1})
    daemon.drain(status=78)
    state, cause = status(daemon, "state", "cause")
    assert state == "stopped" and "offsets reset" in cause


def test_one_pipeline_of_several(daemon):
    daemon.configure(PIPELINE, {**PIPELINE, "name": "second"})
    assert daemon.pipeline in daemon.run("status").stdout
    only = daemon.run("status", "--pipeline", "second").stdout
    assert "second" in only and daemon.pipeline not in only


def test_answers_without_kafka_and_fails_without_the_database(db, daemon):
    unused = daemon.reserve_port()
    daemon.configure(PIPELINE, kafka={"brokers": f"127.0.0.1:{unused}"})
    assert status(daemon, "state", "lag") == ["down", None]
    daemon.configure(PIPELINE, database={"url": db.at(unused).url})
    assert "Connection refused" in daemon.run("status", status=1).stderr


def test_drain_shows_progress_only_on_a_terminal(db, topic, daemon):
    topic.produce([{"id": 1, "n": 1}] * 10)
    command = shlex.join(map(str, [*daemon.command(), "--drain"]))
    screen = run_checked(["sh", "-c", 'script -qec "$0" /dev/null </dev/null', command])
    assert re.search(r"\[[# ]+\] +\d+%", screen) and "10 events applied" in screen
    topic.produce([{"id": 1, "n": 1}])
    assert not re.search("[%\x1b]", daemon.drain())
    assert db.rows("TABLE t") == [(1, 11)]

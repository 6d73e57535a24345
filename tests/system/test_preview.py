"""`preview` shows what events would do, and does none of it."""

import json

import pytest

from harness import holding

PIPELINE = {"table": "t", "merge": {"add": ["n"], "last": ["label"]}}
EVENTS = """\
{"id": 1, "n": 2, "label": "a"}
{"id": 2, "n": "many"}

{"id": "1", "n": 3, "label": "b", "colour": "red"}
{"id": 1, "n": -100}
not json
"""


@pytest.fixture
def daemon(db, new_daemon):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int CHECK (n >= 0), label text)")
    db.execute("INSERT INTO t VALUES (1, 10)")
    return new_daemon(PIPELINE, {"table": "t", "merge": {"count": ["n"]}})


def preview(daemon, *arguments, **options):
    return daemon.run("preview", "--pipeline", daemon.pipeline, *arguments, **options)


def test_changes_are_merged_and_refusals_name_their_line(db, daemon):
    done = preview(daemon, stdin=EVENTS)
    change, *refusals = map(json.loads, done.stdout.splitlines())
    steps = [{"add": {"n": 5}, "last": {"label": "b"}}]
    assert change == {"key": {"id": 1}, "events": 2, "steps": steps}
    found = [(each["line"], each["sqlstate"]) for each in refusals]
    assert found == [(2, "22P02"), (5, "23514"), (6, "22P02")]
    assert "many" in refusals[0]["refused"] and "colour" in done.stderr
    assert db.rows("TABLE t") == [(1, 10, None)]
    assert db.value("SELECT to_regnamespace('coalesced')") is None


def test_file_saved_on_windows_gives_the_same(daemon, tmp_path):
    file = tmp_path / "events"
    file.write_text(EVENTS.strip(), encoding="utf-8-sig", newline="\r\n")
    assert preview(daemon, file).stdout == preview(daemon, stdin=EVENTS).stdout


def test_held_row_is_no_obstacle(db, daemon):
    with holding(db, "UPDATE t SET n = 0"):
        assert json.loads(preview(daemon, stdin='{"id": 1, "n": -10}').stdout)["events"] == 1


@pytest.mark.parametrize(
    "more", [{"dedupe": {"field": "/e"}}, {"order": "n", "tombstones": "delete"}]
)
def test_works_before_the_daemon_has_made_its_tables(daemon, more):
    daemon.configure({"table": "t", "merge": {"max": ["n"]}, **more})
    assert json.loads(preview(daemon, stdin='{"id": 2, "n": 1, "e": 1}').stdout)["events"] == 1


def test_no_events_a_missing_file_and_no_choice_of_pipeline(daemon):
    assert preview(daemon).stdout == ""
    assert "/nonexistent" in preview(daemon, "/nonexistent", status=1).stderr
    assert "--pipeline" in daemon.run("preview", status=2).stderr

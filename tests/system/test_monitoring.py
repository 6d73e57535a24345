"""Metrics, health, logs, and the alert rules and dashboard that rest on them."""

import json
import re
import subprocess
from pathlib import Path
from urllib.error import HTTPError

import pytest

from harness import Message, holding, wait_for_growth, wait_for_value, wait_until
from harness.paths import ROOT
from harness.process import run_checked

PIPELINE = {"table": "t", "merge": {"add": ["n"]}, "tombstones": "ignore"}
ALERTS = ROOT / "config/monitoring/alerts.yml"
DASHBOARD = ROOT / "config/monitoring/dashboard.json"
MANUAL = ROOT / "docs/operations.md"


@pytest.fixture
def daemon(db, topic, new_daemon):
    """Running, with one event applied."""
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int)")
    daemon = new_daemon(PIPELINE).start()
    topic.produce([{"id": 1, "n": 1}])
    daemon.wait_for_metric("coalesced_events_applied_total", 1)
    return daemon


def metric_names(text):
    return set(re.findall(r"\bcoalesced_[a-z_]+[a-z]\b(?!_)", text))


def test_metrics_are_well_formed_used_rightly_and_documented(daemon):
    page = daemon.get()
    subprocess.run(["promtool", "check", "metrics"], input=page, text=True, check=True)
    assert metric_names(ALERTS.read_text() + DASHBOARD.read_text()) <= metric_names(page)
    assert set(re.findall(r"# TYPE (\w+)", page)) == metric_names(MANUAL.read_text())


def test_alerts_fire_when_they_should_and_are_in_the_runbook():
    run_checked(["promtool", "check", "rules", ALERTS])
    run_checked(["promtool", "test", "rules", Path(__file__).with_name("alerts_test.yml")])
    for alert in re.findall(r"alert: (\w+)", ALERTS.read_text()):
        assert alert in MANUAL.read_text()


def test_dashboard_queries_are_valid(tmp_path):
    rules = [
        {"record": f"panel{panel['id']}:{target['refId']}", "expr": target["expr"]}
        for panel in json.loads(DASHBOARD.read_text())["panels"]
        for target in panel["targets"]
    ]
    text = json.dumps({"groups": [{"name": "dashboard", "rules": rules}]})
    (tmp_path / "rules").write_text(text.replace("$__rate_interval", "1m"))
    assert f"{len(rules)} rules" in run_checked(["promtool", "check", "rules", tmp_path / "rules"])


def test_every_event_is_accounted_for(topic, daemon):
    topic.produce([{"id": 2, "n": 1}] * 5 + [Message(None, key=1)] * 2 + ["{"] * 3)

    def counts():
        names = "events_total events_applied_total dead_letters_total lag_events queue_keys"
        return [daemon.metric(f"coalesced_{name}") for name in names.split()]

    wait_for_value(counts, [11, 6, 3, 0, 0])
    assert daemon.metric("coalesced_events_skipped_total", cause="tombstone") == 2
    assert daemon.metric("coalesced_partitions", pipeline=daemon.pipeline) == 1
    assert 2 <= daemon.metric("coalesced_rows_written_total") <= 6
    assert daemon.metric("coalesced_write_seconds_count") >= 2


def test_held_row_shows_as_conflicts_lag_and_age(db, topic, daemon):
    with holding(db, "UPDATE t SET n = n"):
        topic.produce([{"id": 1, "n": 1}])
        wait_until(lambda: daemon.metric("coalesced_oldest_unwritten_seconds") > 0.5)
        for name in ("conflicts_total", "retries_total", "lag_events", "queue_bytes"):
            wait_until(lambda name=name: daemon.metric(f"coalesced_{name}"), name)
    daemon.wait_for_metric("coalesced_oldest_unwritten_seconds", 0)


def test_health_follows_an_outage_that_is_logged_once(db, topic, daemon):
    assert daemon.health()[0] == 200
    db.execute("ALTER TABLE t RENAME TO gone")
    topic.produce([{"id": 1, "n": 1}])
    daemon.wait_for_state("waiting")
    attempts = "SELECT xact_rollback FROM pg_stat_database WHERE datname = current_database()"
    wait_for_growth(lambda: db.value(attempts), by=5)
    status, cause = daemon.health()
    assert status == 503 and daemon.pipeline in cause and "exist" in cause
    assert daemon.log.count("exist") <= 2

    db.execute("ALTER TABLE gone RENAME TO t")
    db.wait_for_rows("TABLE t", [(1, 2)])
    wait_until(lambda: daemon.health()[0] == 200)


def test_other_paths_are_not_found(daemon):
    with pytest.raises(HTTPError, match="404"):
        daemon.get("/other")


def test_port_that_is_taken_is_named(daemon):
    assert str(daemon.metrics_port) in daemon.run("run", status=1).stderr


def test_log_is_quiet_when_all_is_well(db, topic, daemon):
    before = daemon.log
    for total in range(2, 7):
        topic.produce([{"id": 1, "n": 1}])
        db.wait_for_rows("TABLE t", [(1, total)])
    assert daemon.log == before


def test_flood_of_bad_events_does_not_flood_the_log(topic, daemon):
    topic.produce({"id": number, "n": "many"} for number in range(1000))
    topic.produce({"id": number, "n": 1, "colour": 1} for number in range(1000))
    daemon.wait_for_metric("coalesced_dead_letters_total", 1000)
    for count in range(1001, 1011):
        topic.produce([{"id": 1, "n": "many"}])
        daemon.wait_for_metric("coalesced_dead_letters_total", count)
    wait_until(lambda: "colour" in daemon.log)
    assert (daemon.log.count("many"), daemon.log.count("colour")) == (5, 1)


def test_events_cannot_forge_log_lines_or_drive_a_terminal(topic, daemon):
    hostile = "\n<2>forged\x1b[2J\r\x9b"
    topic.produce([{"id": 1, "n": 1, hostile: 1}, {"id": 1, "n": hostile}])
    daemon.wait_for_metric("coalesced_dead_letters_total", 1)
    daemon.stop()
    for text in (daemon.log_file.read_bytes().decode(), daemon.run("dead", "list").stdout):
        assert "forged" in text
        assert not re.search("\n<2>|[\x1b\r\x9b]", text)

"""SIGHUP, while events keep coming."""

import pytest

from harness import Feed, verify_totals, wait_for_growth, wait_until

COPY = {**Feed.PIPELINE, "table": "copy"}


def wait_for_progress(db, table):
    wait_for_growth(lambda: db.value(f"SELECT coalesce(sum(events), 0) FROM {table}"))


@pytest.mark.real_kafka
@pytest.mark.partitions(4)
def test_adding_changing_and_removing_pipelines_loses_and_repeats_nothing(
    db, topic, new_daemon, use
):
    db.execute(f"{Feed.TABLE}; CREATE TABLE copy (LIKE totals INCLUDING ALL)")
    daemon = new_daemon(Feed.PIPELINE).start()
    feed = use(Feed(topic, rate=2000, seconds=300, keys=200, zipf=1.1))
    second = f'pipeline="{daemon.pipeline}_2"'
    wait_for_progress(db, "totals")

    def reload(*pipelines):
        daemon.configure(*pipelines)
        daemon.reload()
        wait_until(lambda: (second in daemon.get()) == (len(pipelines) == 2))

    reload(Feed.PIPELINE, COPY)
    wait_for_progress(db, "copy")

    changed = {**Feed.PIPELINE, "window": "20ms", "workers": 2, "strategy": "pessimistic"}
    reload(changed)
    wait_for_progress(db, "totals")
    left_at = db.value("SELECT sum(events) FROM copy")
    wait_for_progress(db, "totals")
    assert db.value("SELECT sum(events) FROM copy") == left_at

    reload(changed, COPY)
    wait_for_progress(db, "copy")
    feed.stop()
    assert daemon.stop() == 0
    daemon.drain()
    verify_totals(db, feed)
    verify_totals(db, feed, query="SELECT id, events, amount FROM copy")


@pytest.fixture
def daemon(db, topic, new_daemon):
    """Running, with one event applied."""
    db.execute(Feed.TABLE)
    daemon = new_daemon({**Feed.PIPELINE, "window": "50ms"}).start()
    topic.produce([{"id": 1, "amount": 1}])
    db.wait_for_rows("SELECT events, amount FROM totals", [(1, 1)])
    return daemon


def test_changed_rule_takes_effect(db, topic, daemon):
    claim = "SELECT claim FROM coalesced.checkpoints"
    before = db.value(claim)
    daemon.configure({**Feed.PIPELINE, "merge": {"count": ["events"], "last": ["amount"]}})
    daemon.reload()
    wait_until(lambda: db.value(claim) != before)
    topic.produce([{"id": 1, "amount": 7}])
    db.wait_for_rows("SELECT events, amount FROM totals", [(2, 7)])


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda file: file.write_text("kafka = {"), "syntax error"),
        (lambda file: file.write_text(file.read_text().replace("window", "widow")), "widow"),
        (lambda file: file.write_text(file.read_text().replace('"amount"', '"amont"')), "amont"),
        (lambda file: file.write_text(f'@include "{file.parent}"\n'), "include"),
        (lambda file: file.write_text(""), "at least one"),
    ],
    ids=["syntax", "setting", "column", "included folder", "empty"],
)
def test_bad_file_leaves_the_old_one_in_force(db, topic, daemon, spoil, complaint):
    spoil(daemon.config)
    daemon.reload()
    daemon.wait_for_log(complaint)
    topic.produce([{"id": 1, "amount": 7}])
    db.wait_for_rows("SELECT events, amount FROM totals", [(2, 8)])
    assert daemon.stop() == 0

"""The parts of the harness whose silent failure would make other tests pass for nothing."""

import pytest

from harness import Daemon, Feed, Standby, verify_totals
from harness.process import run_checked


def test_sanitizer_report_fails_the_daemon_that_logged_it(topic, db):
    with pytest.raises(AssertionError, match="heap-use-after-free"), Daemon(topic, db) as daemon:
        daemon.log_file.write_text("==7==ERROR: AddressSanitizer: heap-use-after-free\n")


@pytest.mark.partitions(3)
@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE totals SET amount = amount + 1 WHERE id = 1",
        "UPDATE totals SET amount = NULL WHERE id = 1",
        "DELETE FROM totals WHERE id = 1",
        "INSERT INTO totals VALUES (0, 1, 1)",
    ],
)
def test_totals_are_those_of_the_topic_and_any_difference_shows(topic, db, use, damage):
    feed = use(Feed(topic, count=2000, keys=50, zipf=1.1)).wait()
    db.execute(
        """CREATE TABLE events (event jsonb);
           CREATE TABLE totals (id bigint, events bigint, amount bigint)"""
    )
    db.execute("INSERT INTO events SELECT unnest(%s::jsonb[])", [read_all(topic)])
    db.execute(
        """INSERT INTO totals SELECT (event->'id')::bigint, count(*), sum((event->'amount')::int)
           FROM events GROUP BY 1"""
    )
    verify_totals(db, feed)

    db.execute(damage)
    with pytest.raises(AssertionError, match="1 rows"):
        verify_totals(db, feed)


def test_promoting_a_paused_standby_loses_later_commits(private_postgres, db, use):
    db.execute("CREATE TABLE t AS SELECT 1 AS n")
    standby = use(Standby(private_postgres))
    standby.catch_up()
    standby.pause()
    db.execute("INSERT INTO t VALUES (2)")
    private_postgres.crash()
    standby.promote()
    assert db.at(standby.port).rows("TABLE t") == [(1,)]


def read_all(topic):
    command = ["kcat", "-C", "-e", "-q", "-b", topic.broker.bootstrap, "-t", topic.name]
    return run_checked(command).splitlines()

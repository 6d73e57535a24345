"""What is not the events' fault is waited for, and never makes a dead letter."""

import time
from dataclasses import replace

import pytest

from harness import (
    Feed,
    Ledger,
    Proxy,
    unique_name,
    verify_totals,
    wait_for_checkpoints,
    wait_until,
)

IMPATIENT = {"attempts": 1, "constraints": "100ms", "give_up": "100ms"}
ADD = {"table": "t", "merge": {"add": ["n"]}}
TOTALS = "SELECT id, n FROM t ORDER BY id"


@pytest.fixture(autouse=True)
def table(db):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0)")


@pytest.fixture
def unprivileged(db):
    """The database as a role that does not own the table, and has its rights as PUBLIC."""
    role = unique_name("role")
    db.execute(f"""CREATE ROLE {role} LOGIN; GRANT CREATE ON DATABASE {db.name} TO {role};
                   GRANT ALL ON t TO PUBLIC""")
    return replace(db, user=role)


def complaint(daemon):
    """Why /healthz fails; empty if it does not."""
    status, text = daemon.health()
    return "" if status == 200 else text


def wait_for_complaint(daemon, cause):
    wait_until(lambda: cause in complaint(daemon), f"a complaint about {cause!r}")


END_SESSIONS = """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                  WHERE datname = current_database() AND usename <> current_user"""
DISK_FULL = """
    CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS
        $$ BEGIN COPY (SELECT 1) TO '/dev/full'; RETURN NULL; END $$;
    CREATE TRIGGER fail BEFORE INSERT ON t EXECUTE FUNCTION fail()"""

# What breaks, what repairs it, and what the daemon must say meanwhile.
BREAKAGES = {
    "insert revoked": (
        "REVOKE INSERT ON t FROM PUBLIC",
        "GRANT INSERT ON t TO PUBLIC",
        "permission denied",
    ),
    "own tables revoked": (
        "REVOKE ALL ON ALL TABLES IN SCHEMA coalesced FROM {role}",
        "GRANT ALL ON ALL TABLES IN SCHEMA coalesced TO {role}",
        "permission denied",
    ),
    "table gone": ("ALTER TABLE t RENAME TO away", "ALTER TABLE away RENAME TO t", "table"),
    "column gone": ("ALTER TABLE t RENAME n TO away", "ALTER TABLE t RENAME away TO n", "column"),
    "row security": (
        "ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY hide ON t USING (id <> 1)",
        "ALTER TABLE t DISABLE ROW LEVEL SECURITY",
        "security",
    ),
    "read-only": (
        "ALTER ROLE {role} SET default_transaction_read_only = on; COMMIT;" + END_SESSIONS,
        "ALTER ROLE {role} RESET ALL",
        "read-only",
    ),
    "login refused": (
        "ALTER ROLE {role} NOLOGIN; COMMIT;" + END_SESSIONS,
        "ALTER ROLE {role} LOGIN",
        "not permitted to log in",
    ),
    "disk full": (DISK_FULL, "DROP TRIGGER fail ON t", "No space left"),
}


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_it_waits_says_why_and_resumes(db, unprivileged, topic, new_daemon, breakage):
    damage, repair, cause = (text.format(role=unprivileged.user) for text in BREAKAGES[breakage])
    events = [{"id": 1, "n": 1}, {"id": 2, "n": 2}]
    topic.produce(events[:1])
    daemon = new_daemon({**ADD, "retry": IMPATIENT}, db=unprivileged).start()
    wait_for_checkpoints(db, topic)

    db.execute(damage)
    topic.produce(events)
    wait_for_complaint(daemon, cause)
    time.sleep(0.5)  # Longer than every limit.
    assert cause in daemon.log
    db.execute(repair)

    wait_for_checkpoints(db, topic)
    assert db.rows(TOTALS) == [(1, 2), (2, 2)]
    assert db.dead_letters() == []
    wait_until(lambda: not complaint(daemon))


@pytest.mark.real_kafka
def test_a_long_outage_keeps_the_group_and_counts_towards_no_limit(
    private_postgres, db, topic, new_daemon
):
    limit_s = 4
    db.execute("""CREATE TABLE parents (id int PRIMARY KEY); INSERT INTO parents VALUES (1);
                  ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES parents""")
    topic.produce([{"id": 2, "n": 2}])
    daemon = new_daemon(
        {**ADD, "retry": {"constraints": f"{limit_s}s", "give_up": f"{limit_s}s"}},
        kafka={"properties": {"max.poll.interval.ms": limit_s * 1000}},
    ).start()
    wait_until(lambda: daemon.metric("coalesced_retries_total"))
    members = topic.broker.group_members(daemon.group)

    private_postgres.stop()
    topic.produce([{"id": 1, "n": 1}])
    wait_for_complaint(daemon, "PostgreSQL")
    time.sleep(limit_s + 2)
    private_postgres.start()

    db.wait_for_rows(TOTALS, [(1, 1)])
    db.execute("INSERT INTO parents VALUES (2)")
    db.wait_for_rows(TOTALS, [(1, 1), (2, 2)])
    assert db.dead_letters() == []
    assert topic.broker.group_members(daemon.group) == members


def test_it_starts_and_stops_while_the_database_is_down(private_postgres, db, topic, new_daemon):
    topic.produce([{"id": 1, "n": 1}])
    private_postgres.stop()
    daemon = new_daemon(ADD).start()
    wait_for_complaint(daemon, "refused")
    assert daemon.stop() == 0

    wait_for_complaint(daemon.start(), "refused")
    private_postgres.start()
    db.wait_for_rows(TOTALS, [(1, 1)])


@pytest.mark.partitions(2)
def test_silent_connections_hit_a_deadline_and_their_sessions_let_go(db, topic, new_daemon):
    ledger = Ledger(db, topic)
    with Proxy(db) as proxy:
        daemon = new_daemon(*ledger.pipelines, db=proxy.db, database={"timeout": "3s"}).start()
        ledger.send()
        ledger.verify()
        with ledger.stalled_writes(), proxy.silence():
            pass
        ledger.send()
        ledger.verify()
        assert daemon.metric("coalesced_restarts_total") > 0


def test_sigterm_ends_it_while_the_database_is_silent(db, topic, new_daemon):
    topic.produce([{"id": 1, "n": 1}])
    with Proxy(db) as proxy:
        daemon = new_daemon({**ADD, "window": "1h"}, db=proxy.db).start()
        daemon.wait_for_metric("coalesced_events_total", 1)
        with proxy.silence():
            assert daemon.stop() == 0
    daemon.configure(ADD, database={"url": db.url})
    daemon.drain()
    assert db.rows(TOTALS) == [(1, 1)]


@pytest.mark.partitions(3)
def test_a_broker_that_is_killed_is_waited_for(private_kafka, db, topic, new_daemon, use):
    db.execute(Feed.TABLE)
    feed = use(Feed(topic, rate=2000))
    daemon = new_daemon({**Feed.PIPELINE, "retry": {"give_up": "1s"}}).start()
    wait_until(lambda: db.value("SELECT count(*) FROM totals"))

    private_kafka.kill()
    wait_for_complaint(daemon, "Kafka")
    applied = db.value("SELECT sum(events) FROM totals")
    private_kafka.start()
    wait_until(lambda: db.value("SELECT sum(events) FROM totals") > applied + 5000)

    feed.stop()
    wait_for_checkpoints(db, topic)
    verify_totals(db, feed, query="SELECT id, events, amount, sequence FROM totals")
    wait_until(lambda: not complaint(daemon))


def test_a_silence_that_ends_in_time_counts_towards_no_limit(db, topic, new_daemon):
    db.execute("CREATE TABLE parents (id int PRIMARY KEY); INSERT INTO parents VALUES (1)")
    db.execute("ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES parents")
    topic.produce([{"id": 2, "n": 1}])
    daemon = new_daemon({**ADD, "retry": {"constraints": "8s"}}).start()
    wait_until(lambda: daemon.metric("coalesced_retries_total"))
    db.execute("""
        CREATE SEQUENCE attempts;
        CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF nextval('attempts') = 1 THEN PERFORM pg_sleep(9); END IF; RETURN NEW; END $$;
        CREATE TRIGGER stall BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION stall()""")
    wait_until(lambda: db.value("SELECT last_value FROM attempts") >= 3 or db.dead_letters())
    db.execute("INSERT INTO parents VALUES (2)")
    wait_for_checkpoints(db, topic)
    assert db.rows(TOTALS) == [(1, 0), (2, 1)]


def test_starting_afresh_without_progress_is_waiting(db, topic, new_daemon):
    db.execute("""
        CREATE FUNCTION change() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN GRANT SELECT (n) ON t TO PUBLIC; RETURN NULL; END';
        CREATE TRIGGER change AFTER UPDATE ON t EXECUTE FUNCTION change()""")
    topic.produce([{"id": 1, "n": 1}])
    daemon = new_daemon(ADD).start()
    wait_for_complaint(daemon, "starting afresh without progress: the definition of t has changed")
    db.execute("DROP TRIGGER change ON t")
    db.wait_for_rows(TOTALS, [(1, 1)])
    wait_until(lambda: not complaint(daemon))

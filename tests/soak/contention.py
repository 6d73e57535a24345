"""How late keys are written when a row is busy, or is held."""

import time
from contextlib import AbstractContextManager, ExitStack, nullcontext

from harness import (
    Daemon,
    Database,
    Feed,
    Kafka,
    Postgres,
    Topic,
    holding,
    repeating,
    wait_for_checkpoints,
)

WINDOW_MS = 200
RATE = 5000
KEYS = 1000
CONTENDED = 1

# Each write logs how long after falling due it came: `sent` is the key's oldest unwritten event.
# The log's row is only there if the write commits.
SCHEMA = f"""
    CREATE TABLE t (id int PRIMARY KEY, events bigint, sent bigint, rival bigint DEFAULT 0);
    INSERT INTO t (id) SELECT generate_series(1, {KEYS});
    CREATE UNLOGGED TABLE delays (id int, ms float);
    CREATE FUNCTION log_delay() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO delays VALUES
            (NEW.id, extract(epoch FROM clock_timestamp()) * 1e3 - NEW.sent / 1e3 - {WINDOW_MS});
        NEW.sent = NULL;
        RETURN NEW;
    END $$;
    CREATE TRIGGER log_delay BEFORE UPDATE ON t
        FOR EACH ROW WHEN (NEW.sent IS NOT NULL) EXECUTE FUNCTION log_delay()"""

PIPELINE = {
    "table": "t",
    "window": f"{WINDOW_MS}ms",
    "merge": {"count": ["events"], "min": ["sent"]},
}


def _measure(
    db: Database, topic: Topic, seconds: float, title: str, rivals: AbstractContextManager[None]
) -> None:
    db.execute("TRUNCATE delays")
    with rivals, Feed(topic, rate=RATE, keys=KEYS, value='{"id":$key,"sent":$now}') as feed:
        time.sleep(seconds)
        feed.stop()
    wait_for_checkpoints(db, topic)
    assert db.value("SELECT sum(events) FROM t") == sum(topic.end_offsets())

    query = f"""SELECT count(*), percentile_disc(ARRAY[0.5, 0.99, 1]) WITHIN GROUP (ORDER BY ms)
                FROM delays WHERE (id = {CONTENDED}) = %s"""
    for keys, is_contended in [("that row", True), ("the others", False)]:
        [(writes, delays)] = db.rows(query, [is_contended])
        print(
            f"{title:28}{keys:12}{writes:8}" + "".join(f"{ms:10.0f}" for ms in delays), flush=True
        )


def run(seconds: float) -> None:
    with ExitStack() as stack:
        db = stack.enter_context(Postgres()).create_database()
        kafka = stack.enter_context(Kafka())
        # A new broker keeps its first idempotent producer waiting half a second for an id.
        stack.enter_context(Feed(kafka.create_topic(), count=1, keys=1)).wait()
        topic = kafka.create_topic()
        db.execute(SCHEMA)
        stack.enter_context(Daemon(topic, db, PIPELINE)).start().wait_for_state("running")

        update = f"UPDATE t SET rival = rival + 1 WHERE id = {CONTENDED}"
        slow_update = f"{update}; SELECT pg_sleep(0.02)"
        phases: dict[str, AbstractContextManager[None]] = {
            "a row left alone": nullcontext(),
            "a row held throughout": holding(db, update),
            "ten connections update it": repeating(db, lambda each: each.execute(update), 10),
            "ten hold it for 20 ms each": repeating(db, lambda each: each.execute(slow_update), 10),
        }
        print(f"{RATE:,} events a second on {KEYS:,} keys, {seconds:g} s a phase.")
        print(f"{'ms from due to written':40}{'writes':>8}{'median':>10}{'p99':>10}{'most':>10}")
        for title, rivals in phases.items():
            _measure(db, topic, seconds, title, rivals)

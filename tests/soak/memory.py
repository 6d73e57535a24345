"""Peak memory while a backlog of distinct keys cannot be written."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from harness import (
    Daemon,
    Feed,
    Kafka,
    Postgres,
    Proxy,
    holding,
    verify_totals,
    wait_for_checkpoints,
    wait_for_growth,
)

from .endurance import MB, OVERHEAD_MB

OUTAGE_S = 20
LANDING_S = 3600


@contextmanager
def _stopped(postgres: Postgres) -> Iterator[None]:
    postgres.stop()
    yield
    postgres.start()


def run(keys: int, memory_mb: int) -> None:
    """The outages follow one another on one backlog, each once writing has resumed."""
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres({"shared_buffers": "1GB", "max_wal_size": "4GB"}))
        topic = stack.enter_context(Kafka()).create_topic(partitions=6)
        db = postgres.create_database()
        db.execute(Feed.TABLE)
        proxy = stack.enter_context(Proxy(db))
        daemon = stack.enter_context(
            Daemon(topic, proxy.db, Feed.PIPELINE, memory=f"{memory_mb}MB")
        )
        daemon.start().wait_for_state("running")

        def report(phase: str) -> None:
            print(
                f"{phase:18}{daemon.metric('coalesced_queue_keys'):12,.0f} keys queued"
                f"{daemon.process.resident_bytes() / MB:6.0f} MB resident"
                f"{daemon.process.peak_resident_bytes() / MB:6.0f} MB peak so far",
                flush=True,
            )

        print(f"{keys:,} distinct keys; the bound is {memory_mb} + {OVERHEAD_MB} MB.")
        report("idle")
        with _stopped(postgres):
            stream = {"count": keys, "keys": keys, "distinct": True}
            feed = stack.enter_context(
                Feed(topic, **stream, property="compression.type=lz4")
            ).wait()
            report("database down")
        for phase, outage in {
            "table locked": holding(db, "LOCK totals"),
            "database silent": proxy.silence(),
        }.items():
            wait_for_growth(lambda: daemon.metric("coalesced_rows_written_total"), timeout=300)
            with outage:
                time.sleep(OUTAGE_S)
                report(phase)

        wait_for_checkpoints(db, topic, timeout=LANDING_S)
        report("all written")
        verify_totals(db, feed)
        print("Every key has landed, once.")
        peak = daemon.process.peak_resident_bytes()
        assert peak <= (memory_mb + OVERHEAD_MB) * MB, "memory has passed its bound"

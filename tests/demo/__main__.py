"""Feed a live stream of hot-row events through the daemon, and verify the totals."""

import argparse
import signal
import sys
import time
from contextlib import suppress
from textwrap import indent

from harness import (
    Daemon,
    EmbeddedBroker,
    Feed,
    Postgres,
    unwind_on_termination,
    verify_totals,
    wait_until,
)

POSTS = 100
EVENTS = 500_000
EVENTS_PER_SECOND = 50_000
PARTITIONS = 8

TABLE = """
    CREATE TABLE post_stats (
        post_id bigint PRIMARY KEY,
        views   bigint NOT NULL DEFAULT 0,
        likes   bigint NOT NULL DEFAULT 0,
        version bigint NOT NULL DEFAULT 1)"""

PIPELINE = """\
table   = "post_stats";
version = "version";
window  = "1s";
merge   = { count = [ "views" ]; add = [ "likes" ]; };"""

EVENT = '{"post_id": $key, "likes": $amount}'


def wait_until_consuming(daemon: Daemon) -> None:
    """The embedded broker forgets old events, so the stream must not start before its reader."""
    daemon.topic.produce([{"post_id": 0}])
    wait_until(lambda: not daemon.running or daemon.db.rows("DELETE FROM post_stats RETURNING 1"))


def show_progress(daemon: Daemon, events_before: int) -> None:
    """Print a line a second until every event is in the table."""
    print(f"{'events in':>12}{'in the table':>15}{'rows written':>15}{'events per write':>19}")
    for _ in range(6 * EVENTS // EVENTS_PER_SECOND):
        time.sleep(1)
        # A row is inserted with version 1, and each later write adds one.
        [(applied, writes)] = daemon.db.rows("SELECT sum(views), sum(version) FROM post_stats")
        if not daemon.running:
            raise ChildProcessError("the daemon has ended")
        if writes:
            sent = sum(daemon.topic.end_offsets()) - events_before
            print(f"{sent:>12,}{applied:>15,}{writes:>15,}{applied / writes:>19,.0f}", flush=True)
            if applied >= EVENTS:
                return
    raise TimeoutError("the daemon has not written every event")


def stream_and_verify(daemon: Daemon) -> None:
    print(f"\n{EVENTS_PER_SECOND:,} events a second for {POSTS} posts, through this pipeline:\n")
    print(indent(PIPELINE, "    "), end="\n\n")
    events_before = sum(daemon.topic.end_offsets())
    with Feed(
        daemon.topic, count=EVENTS, rate=EVENTS_PER_SECOND, keys=POSTS, zipf=1.1, value=EVENT
    ) as feed:
        show_progress(daemon, events_before)
        query = "SELECT post_id AS id, views AS events, likes AS amount FROM post_stats"
        verify_totals(daemon.db, feed, query=query)
    writes = daemon.db.value("SELECT sum(version) FROM post_stats")
    print(f"\nEvery post's totals are exact: {EVENTS:,} events took {writes:,} row writes.")


def stay_up(daemon: Daemon) -> None:
    kcat = f"kcat -P -b {daemon.topic.broker.bootstrap} -t {daemon.topic.name}"
    print(f"""
Send an event of your own, and see its row a second later:

    echo '{{"post_id": 1000, "likes": 5}}' | {kcat}
    psql {daemon.db.url} -c 'SELECT * FROM post_stats WHERE post_id = 1000'

The daemon's configuration is {daemon.config}, and its log {daemon.log_file}.
Ctrl-C stops and removes everything.""")
    sys.stdout.flush()
    with suppress(KeyboardInterrupt):
        signal.pause()


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__)
    parser.add_argument("--keep", action="store_true", help="stay up for events of your own")
    keep = parser.parse_args().keep
    unwind_on_termination()

    print("Starting PostgreSQL, an embedded Kafka broker and the daemon", flush=True)
    with Postgres() as postgres, EmbeddedBroker() as broker:
        db = postgres.create_database()
        db.execute(TABLE)
        with Daemon(broker.create_topic("post-events", PARTITIONS), db, PIPELINE) as daemon:
            wait_until_consuming(daemon.start())
            stream_and_verify(daemon)
            if keep:
                stay_up(daemon)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)

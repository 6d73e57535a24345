"""A workload whose events arrive while a contestant runs."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from harness import Database, Message, Service, wait_until

from .backlog import Backlog, feed_of
from .lab import Lab
from .workloads import Workload


@contextmanager
def stream_of(lab: Lab, workload: Workload) -> Iterator[Backlog]:
    """Serves one run. Each partition holds a greeting: an event for a row with a negative key."""
    topic = lab.kafka.create_topic(partitions=workload.partitions)
    topic.produce(
        Message({"id": -1 - number, "amount": 0, "sequence": 0}, partition=number)
        for number in range(workload.partitions)
    )
    with closing(feed_of(workload, topic, count=workload.events, rate=workload.rate)) as feed:
        yield Backlog(workload, topic, feed)
    topic.delete()


def messages_in(workload: Workload) -> int:
    """All that its topic holds in the end, greetings included."""
    return workload.events + (workload.partitions if workload.rate else 0)


class StreamStart:
    """Starts the feed once a consumer has written every greeting, and so has every partition."""

    def __init__(self, stream: Backlog, db: Database) -> None:
        self._stream = stream
        self._db = db

    def wait(self, consumer: Service) -> None:
        def is_greeted() -> bool:
            assert consumer.running, consumer.log_tail()
            written = self._db.value("SELECT count(*) FROM totals WHERE id < 0")
            return bool(written == self._stream.workload.partitions)

        wait_until(is_greeted, f"{consumer.name} to write the greetings")
        self._db.execute("DELETE FROM totals WHERE id < 0")
        self._stream.feed.start()

"""A daemon that has caught up, for measuring what happens while events arrive, or don't."""

from collections.abc import Iterator
from contextlib import contextmanager

from harness import Daemon, Database, Message, wait_until

from .backlog import copy_of
from .contestants import Coalesced
from .lab import Lab
from .workloads import Workload


@contextmanager
def live_daemon(
    lab: Lab, workload: Workload, template: Database, window: str = "1s"
) -> Iterator[Daemon]:
    """It has written one event, so it has its partitions and its connection."""
    topic = lab.kafka.create_topic(partitions=workload.partitions)
    contestant = Coalesced(settings={"window": window})
    with copy_of(template) as db, contestant.daemon(lab, workload, topic, db) as daemon:
        topic.produce([Message({"id": 0})])
        daemon.launch([*lab.wrap, *daemon.command()])
        wait_until(lambda: db.rows("DELETE FROM totals WHERE id = 0 RETURNING id"))
        yield daemon
    topic.delete()

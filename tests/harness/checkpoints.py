"""Knowing that running daemons have finished, so that a total is final and not just passing by."""

from .broker import Topic
from .database import Database
from .waiting import PATIENCE, wait_for_value, wait_until


def wait_for_checkpoints(
    db: Database, topic: Topic, pipelines: int = 1, timeout: float = PATIENCE
) -> None:
    """Wait until so many pipelines have passed all that is in the topic now."""
    query = """
        SELECT count(*) FROM coalesced.checkpoints
        WHERE topic = %s AND next_offset = (%s::bigint[])[kafka_partition + 1]"""
    ends = topic.end_offsets()
    wait_until(lambda: db.value("SELECT to_regclass('coalesced.checkpoints')"))
    wait_for_value(lambda: db.value(query, [topic.name, ends]), pipelines * len(ends), timeout)

"""expect: an event applies only to the version of the row that its producer saw."""

import pytest
from probes import log_writes

from harness import Message, holding, wait_until

PIPELINE = {
    "table": "docs",
    "version": "version",
    "expect": "/seen",
    "merge": {"last": ["title"], "count": ["edits"]},
}
DOCS = "SELECT title, edits, version FROM docs ORDER BY id"


def edit(seen, title, key=1):
    return {"id": key, "seen": seen, "title": title}


def refused_offsets(db):
    return [letter["kafka_offset"] for letter in db.dead_letters()]


@pytest.fixture(autouse=True)
def docs(db):
    db.execute("""
        CREATE TABLE docs (id int PRIMARY KEY, title text, edits int, version int DEFAULT 1);
        INSERT INTO docs VALUES (1, 'draft', 0, 5)""")


@pytest.mark.parametrize(
    "strategy",
    [{}, {"strategy": "pessimistic"}, {"strategy": "advisory", "advisory": {"key": "id"}}],
    ids=["optimistic", "pessimistic", "advisory"],
)
def test_a_chain_is_one_write(db, topic, new_daemon, strategy):
    log_writes(db, "docs")
    topic.produce(edit(seen, f"after {seen}") for seen in range(5, 105))
    new_daemon({**PIPELINE, **strategy, "window": "1h"}).drain()
    assert db.rows(DOCS) == [("after 104", 100, 105)]
    assert db.rows("SELECT operation FROM writes") == [("UPDATE",)]


@pytest.mark.parametrize("split", [0, 3], ids=["one window", "two windows"])
def test_only_the_events_for_another_version_are_dead_letters(db, topic, new_daemon, split):
    events = [edit(4, "stale"), edit(5, "a"), edit(6, "b"), edit(6, "lost"), edit(9, "early")]
    daemon = new_daemon({**PIPELINE, "window": "1h"})
    for part in (events[:split], [*events[split:], edit(7, "c")]):
        topic.produce(part)
        daemon.drain()

    assert db.rows(DOCS) == [("c", 3, 8)]
    assert refused_offsets(db) == [0, 3, 4]
    assert "expects version 6, but the row is at version 7" in db.dead_letters()[1]["reason"]


def test_an_event_without_a_usable_version_is_a_dead_letter(db, topic, new_daemon):
    topic.produce([{"id": 1, "title": "x"}, edit(None, "x"), edit("five", "x"), edit("5", "a")])
    new_daemon(PIPELINE).drain()
    assert (db.rows(DOCS), refused_offsets(db)) == ([("a", 1, 6)], [0, 1, 2])


def test_a_missing_row_is_at_the_columns_default(db, topic, new_daemon):
    topic.produce([edit(0, "x", key=2), edit(1, "a", key=2), edit(2, "b", key=2)])
    new_daemon(PIPELINE).drain()
    assert (db.rows(DOCS), refused_offsets(db)) == ([("draft", 0, 5), ("b", 2, 3)], [0])


def test_a_tombstone_deletes_any_version(db, topic, new_daemon):
    topic.produce([Message(None, key=1), edit(5, "stale"), edit(1, "new")])
    new_daemon({**PIPELINE, "tombstones": "delete"}).drain()
    assert (db.rows(DOCS), refused_offsets(db)) == ([("new", 1, 2)], [1])


def test_an_event_that_the_database_refuses_breaks_its_chain(db, topic, new_daemon):
    db.execute("ALTER TABLE docs ADD CHECK (title NOT LIKE 'bad%')")
    topic.produce([edit(5, "a"), edit(6, "bad"), edit(7, "bad too")])
    new_daemon({**PIPELINE, "window": "1h"}).drain()
    assert (db.rows(DOCS), refused_offsets(db)) == ([("a", 1, 6)], [1, 2])


def test_a_writer_that_commits_first_makes_the_event_stale(db, topic, new_daemon):
    topic.produce([edit(5, "ours"), edit(6, "after theirs")])
    with holding(db, "UPDATE docs SET title = 'theirs', version = 6"):
        daemon = new_daemon(PIPELINE).start()
        wait_until(lambda: daemon.metric("coalesced_conflicts_total"))

    db.wait_for_rows(DOCS, [("after theirs", 1, 7)])
    assert refused_offsets(db) == [0]


def test_dead_retry_checks_the_version_again(db, topic, new_daemon):
    topic.produce([edit(4, "stale"), edit(6, "early"), edit(5, "a")])
    daemon = new_daemon(PIPELINE)
    daemon.drain()

    daemon.run("dead", "retry", "--force", status=1)
    assert (db.rows(DOCS), refused_offsets(db)) == ([("early", 2, 7)], [0])


def test_it_needs_a_version_column(new_daemon):
    assert "version" in new_daemon({**PIPELINE, "version": False}).findings()

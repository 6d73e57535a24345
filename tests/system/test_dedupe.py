"""`dedupe`: an id is applied once, whichever row, partition or worker meets it."""

import pytest

from harness import Message, Refused, play, wait_until

TABLE = "CREATE TABLE t (id int PRIMARY KEY, n int CHECK (n >= 0), a text CHECK (a <> 'bad'))"


def pipeline(within="24h", **more):
    dedupe = {"field": "/meta/id", "within": within}
    return {"table": "t", "merge": {"add": ["n"], "last": ["a"]}, "dedupe": dedupe, **more}


def event(event_id, row, n, **more):
    return {"meta": {"id": event_id}, "id": row, "n": n, **more}


def test_only_an_applied_event_uses_up_its_id(db, tell):
    db.execute(TABLE)
    long_id = "x" * 10_000
    tell(
        pipeline(tombstones="delete"),
        [event("a", 1, 1), event("b", 1, 2), event("a", 1, 4), event("A", 1, 8)],
        [event(7, 2, 1), event("7", 2, 2), event(7, 3, 4)],
        [Refused(event("c", 4, -1), "23514"), event("d", 4, 5), event("c", 4, -1)],
        [Refused(event("e", 5, 1, a="bad"), "23514"), event("e", 5, 2), event("e", 5, 4)],
        [event(long_id, 6, 1), event(long_id + "y", 6, 2), event(long_id, 6, 4)],
        [event("\0a", 7, 1), event("\0b", 7, 2), event("\0a", 7, 4)],
        [event("f", 8, 1), Message(None, 8), event("f", 8, 1)],
        [Refused(event(bad, 9, 1), "22004", "no id at /meta/id") for bad in (None, "", {})],
    )
    assert dict(db.rows("SELECT id, n FROM t")) == {1: 11, 2: 1, 4: 4, 5: 2, 6: 3, 7: 3}


@pytest.mark.partitions(4)
def test_repeats_in_other_partitions_workers_and_runs(db, topic, new_daemon):
    db.execute(TABLE)
    copies = [
        Message(event(number, number % 50 + partition, 1), partition=partition)
        for number in range(2000)
        for partition in range(4)
    ]
    daemon = new_daemon(pipeline(workers=2))
    for _ in range(2):
        topic.produce(copies)
        daemon.drain()
        assert db.value("SELECT sum(n) FROM t") == 2000
    assert not db.dead_letters()


def test_each_pipeline_has_its_own_ids(db, topic, new_daemon):
    db.execute(f"{TABLE}; CREATE TABLE u (LIKE t INCLUDING ALL)")
    topic.produce([event("a", 1, 1)] * 2)
    new_daemon(pipeline(), pipeline(table="u")).drain()
    assert db.rows("SELECT n FROM t UNION ALL SELECT n FROM u") == [(1,), (1,)]


def test_an_id_is_forgotten_after_its_time(db, new_daemon):
    db.execute(TABLE)
    daemon = new_daemon(pipeline(within="1s"))
    play(daemon, [[event("a", 1, 1)]], merged=False)
    wait_until(lambda: not db.rows("TABLE coalesced.seen_ids"))
    play(daemon, [[event("a", 1, 2)]], merged=False)
    assert db.value("SELECT n FROM t") == 3

"""Change events for a table whose rows are not simply those of the source."""

import pytest

from harness import Message, Refused, play
from harness.debezium_events import REPLICA, change, keyed

POSTS = "CREATE TABLE t (id int PRIMARY KEY, comments int); INSERT INTO t VALUES (1, 0), (9, 0)"
BY_POST = {"column": "id", "from": "/after/post_id"}
COUNTER = {
    "table": "t",
    "format": "debezium",
    "merge": {"add": ["comments"]},
    "fields": [
        BY_POST,
        {"column": "comments", "value": 1, "match": {"field": "/op", "values": ["c"]}},
        {"column": "comments", "value": -1, "match": {"field": "/op", "values": ["d"]}},
    ],
}


@pytest.mark.parametrize(
    "pipeline",
    [COUNTER, {**REPLICA, "merge": {"count": ["comments"]}}, {**REPLICA, "fields": [BY_POST]}],
    ids=["add", "count", "key"],
)
def test_a_pipeline_that_is_no_mirror_must_say_what_a_delete_does(db, new_daemon, pipeline):
    db.execute(POSTS)
    daemon = new_daemon(pipeline)
    assert "delete = false" in daemon.findings()
    assert "delete = false" in daemon.drain(status=78)


def test_a_deleted_comment_lowers_the_count(db, tell):
    db.execute(POSTS)
    tell(
        {**COUNTER, "delete": False},
        [keyed("c", id=8, post_id=1), keyed("c", id=9, post_id=1), keyed("d", id=9, post_id=1)],
        [Refused(keyed("c", id=9, post_id=None), "22004", 'key column "id"')],
        [Refused(keyed("d", id=9, post_id=0, text=""), "22004", "REPLICA IDENTITY FULL")],
    )
    assert db.rows("TABLE t ORDER BY id") == [(1, 1), (9, 0)]


def test_deltas_count_changes_too(db, new_daemon):
    db.execute(POSTS)
    daemon = new_daemon({**COUNTER, "delete": False, "strategy": "delta"})
    play(daemon, [[keyed(op, id=8, post_id=1) for op in "ccd"]])
    assert db.value("SELECT comments FROM t_live WHERE id = 1") == 1


def test_a_copy_that_never_deletes_is_not_blanked(db, tell):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, name text, n int)")
    tell(
        {**REPLICA, "delete": False},
        [keyed("c", id=1, name="kept", n=5), keyed("d", id=1, name="", n=None)],
    )
    assert db.rows("TABLE t") == [(1, "kept", 5)]


def test_a_delete_does_not_take_the_row_that_other_source_rows_share(db, tell):
    db.execute("CREATE TABLE t (post_id int PRIMARY KEY, text text)")
    latest = {"post_id": 1, "text": "latest"}
    tell(
        {**REPLICA, "merge": {"last": ["text"]}},
        [
            keyed("c", id=9, **latest),
            Refused(keyed("d", id=8, **latest), "22000", "delete = false"),
        ],
    )
    assert db.rows("TABLE t") == [(1, "latest")]


def test_a_key_with_further_columns_never_gives_two_rows(db, tell):
    db.execute("CREATE TABLE t (id int, region text, n int, PRIMARY KEY (id, region))")

    def event(op, key, region, n=0):
        return keyed(op, id=key, region=region, n=n)

    def astray(message):
        return Refused(message, "02000", "not the source's")

    moved = {**change("u", id=5, region="us", n=0), "before": {"id": 5, "region": "eu"}}
    tell(
        REPLICA,
        [event("c", 1, "eu"), astray(event("u", 1, "us")), astray(event("u", 1, "us", 1))],
        [event("c", 2, "eu"), astray(event("d", 2, ""))],
        [event("c", 3, "eu"), event("u", 3, "eu", 1)],
        [event("c", 4, "eu"), event("d", 4, "eu")],
        [change("c", id=5, region="eu", n=0), astray(moved), astray(change("d", id=5, region=""))],
    )
    assert db.rows("TABLE t ORDER BY id") == [
        (1, "eu", 0),
        (2, "eu", 0),
        (3, "eu", 1),
        (5, "eu", 0),
    ]


def test_a_key_may_also_name_the_source(db, tell):
    db.execute("CREATE TABLE t (shop text, tenant text, id int, PRIMARY KEY (shop, tenant, id))")
    fields = [{"column": "shop", "value": "a"}, {"column": "tenant", "from": "/source/schema"}]

    def event(op, key):
        routed = {"id": key, "__dbz__physicalTableIdentifier": "x.t"}
        return Message({**change(op, id=key), "source": {"schema": "x"}}, routed)

    tell({**REPLICA, "fields": fields}, [event("u", 1)], [event(op, 2) for op in "cdd"])
    assert db.rows("TABLE t") == [("a", "x", 1)]


def test_a_match_on_the_row_does_not_hide_its_delete(db, tell):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, region text)")
    tell(
        {**REPLICA, "match": {"field": "/after/region", "values": ["eu"]}},
        *(
            [keyed("c", id=key, region="eu"), keyed("d", id=key, region=before)]
            for key, before in enumerate(["eu", "", None, "us"])
        ),
    )
    assert db.rows("TABLE t") == [(3, "eu")]

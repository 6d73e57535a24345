"""The merge rules, missing rows and tombstones: the same rows whether events are merged or not."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest

from harness import Message, Refused, play

INT64_MAX = 2**63 - 1


def delete(key):
    return Message(None, key)


def test_last_count_and_add(db, tell):
    db.execute("""
        CREATE TABLE t (id bigint PRIMARY KEY, a text DEFAULT 'default', b text, n int,
                        bonus int DEFAULT 100, events int, other text DEFAULT 'untouched');
        INSERT INTO t VALUES (1, 'x', 'x', 10, 10, 10, 'mine'), (2, 'x', 'x', NULL, NULL, NULL, '');
    """)
    tell(
        {"table": "t", "merge": {"last": ["a", "b"], "add": ["n", "bonus"], "count": ["events"]}},
        [{"id": 1, "n": 5, "b": "y"}, {"id": 1, "n": None, "events": 50, "other": "theirs"}],
        [{"id": 2, "n": -1}, {"id": 2, "n": "12"}, {"id": 2, "n": 12.0}],
        [{"id": 3}],
        [{"id": 4, "a": "x"}, {"id": 4, "b": "y", "bonus": 1}],
        [{"id": 5, "a": "x"}, {"id": 5, "b": "y"}, {"id": 5, "a": None}],
        [{"id": 6, "a": None, "bonus": None}],
    )
    assert db.rows("TABLE t ORDER BY id") == [
        (1, "x", "y", 15, 10, 12, "mine"),
        (2, "x", "x", 23, None, 3, ""),
        (3, "default", None, 0, 100, 1, "untouched"),
        (4, "x", "y", 0, 101, 2, "untouched"),
        (5, None, "y", 0, 100, 3, "untouched"),
        (6, None, None, 0, 100, 1, "untouched"),
    ]


def test_add_is_exact_and_never_wraps(db, tell):
    db.execute("""
        CREATE TABLE t (id int PRIMARY KEY, n int, big bigint, money numeric(6, 2), huge numeric,
                        ratio float8);
        INSERT INTO t (id, n) VALUES (1, 2147483640);
    """)
    tell(
        {"table": "t", "merge": {"add": ["n", "big", "money", "huge", "ratio"]}},
        [Refused({"id": 1, "n": 10}, "22003", "overflow"), {"id": 1, "n": -20}, {"id": 1, "n": 27}],
        [{"id": 2, "big": INT64_MAX}, Refused({"id": 2, "big": INT64_MAX}, "22003", '"big"')],
        [{"id": 3, "big": -INT64_MAX}, {"id": 3, "big": 2 * INT64_MAX}],
        [
            '{"id": 4, "money": 0.10}',
            Refused('{"id": 4, "money": 0.004}', "22003", "round = true"),
            '{"id": 4, "money": 0.2000}',
            Refused('{"id": 4, "money": 9999.70}', "22003", "numeric(6,2)"),
        ],
        ['{"id": 5, "huge": 12345678901234567890.12}', '{"id": 5, "huge": 1e-20}'],
        [
            {"id": 6, "ratio": 0.5},
            Refused({"id": 6, "ratio": "NaN"}, "22003", "finite"),
            Refused({"id": 6, "huge": "Infinity"}, "22003", "finite"),
            Refused({"id": 6, "n": 12.5}, "22P02", "not a whole number"),
            {"id": 6, "ratio": 0.25},
        ],
    )
    assert db.rows("TABLE t ORDER BY id") == [
        (1, 2**31 - 1, None, None, None, None),
        (2, 0, INT64_MAX, 0, 0, 0),
        (3, 0, INT64_MAX, 0, 0, 0),
        (4, 0, 0, Decimal("0.30"), 0, 0),
        (5, 0, 0, 0, Decimal("12345678901234567890.12000000000000000001"), 0),
        (6, 0, 0, 0, 0, 0.75),
    ]


def test_bounds_hold_for_each_event_in_turn(db, tell):
    db.execute("""
        CREATE DOMAIN percent AS numeric(5, 1) CHECK (VALUE BETWEEN 0 AND 100);
        CREATE TABLE t (id int PRIMARY KEY, stock int CHECK (stock >= 0), fill percent,
                        debt bigint, CHECK (-500 < debt AND debt <> 13));
        INSERT INTO t VALUES (1, 2, 0, 0), (2, 0, 90, 0), (3, 0, 0, 0);
    """)
    tell(
        {"table": "t", "merge": {"add": ["stock", "fill", "debt"]}},
        [Refused({"id": 1, "stock": -5}, "23514", "t_stock_check"), {"id": 1, "stock": 10}],
        [Refused({"id": 2, "fill": 10.1, "stock": 1}, "23514"), {"id": 2, "fill": -50}],
        [
            Refused({"id": 3, "debt": -500}, "23514"),
            {"id": 3, "debt": 12},
            Refused({"id": 3, "debt": 1}, "23514"),
            {"id": 3, "debt": 2},
        ],
        [Refused({"id": 4, "stock": -1}, "23514"), {"id": 4, "stock": 1}, {"id": 4, "stock": -1}],
    )
    assert db.rows("TABLE t ORDER BY id") == [
        (1, 12, 0, 0),
        (2, 0, 40, 0),
        (3, 0, 0, 14),
        (4, 0, 0, 0),
    ]


def test_a_refused_event_leaves_its_neighbours(db, tell):
    db.execute("""
        CREATE TABLE t (id bigint PRIMARY KEY, a text NOT NULL CHECK (a <> 'bad'), b text, n int);
        INSERT INTO t VALUES (1, 'x', NULL, 0);
    """)
    tell(
        {"table": "t", "merge": {"last": ["a", "b"], "add": ["n"]}},
        [{"id": 1, "b": "y"}],
        [Refused({"id": 2, "b": "y"}, "23502", '"a"')],
        [
            {"id": 3, "a": "good", "n": 1},
            Refused({"id": 3, "a": "x\0y", "n": 2}, "22021", "NUL"),
            {"id": 3, "n": 4},
        ],
        [
            {"id": 4, "a": "good", "n": 1},
            Refused({"id": 4, "a": "bad", "n": 2}, "23514", "t_a_check"),
            {"id": 4, "n": 4},
        ],
    )
    assert db.rows("TABLE t ORDER BY id") == [
        (1, "x", "y", 0),
        (3, "good", None, 5),
        (4, "good", None, 5),
    ]


def test_first_min_and_max(db, tell):
    db.execute("""
        CREATE TABLE t (id int PRIMARY KEY, source text DEFAULT 'direct', low numeric DEFAULT 0,
                        high float8, since date, latest timestamptz, opens time);
        INSERT INTO t (id, source, low, high) VALUES (1, 'mail', 5, 5), (2, NULL, NULL, NULL);
    """)
    merge = {"first": ["source"], "min": ["low", "since", "opens"], "max": ["high", "latest"]}
    tell(
        {"table": "t", "merge": merge},
        [{"id": 1, "source": "ad", "low": 6, "high": 6}, {"id": 1, "low": None, "high": 5.5}],
        [{"id": 2, "source": None}, {"id": 2, "source": "ad", "low": 7}, {"id": 2, "source": "x"}],
        [{"id": 3, "source": "ad", "low": 10}, {"id": 3, "source": "x", "low": 9.5}],
        # Once the row exists its defaults are values like any other.
        [{"id": 4, "high": -1}, {"id": 4, "source": "ad", "low": 10}],
        [
            {"id": 5, "since": "2027-01-02", "latest": "2027-01-01T12:00:00Z", "opens": "09:00"},
            {"id": 5, "since": "1999-12-31", "latest": "2027-01-01T13:30+02:00", "opens": "10:00"},
        ],
    )
    noon = datetime(2027, 1, 1, 12, tzinfo=UTC)
    assert db.rows("TABLE t ORDER BY id") == [
        (1, "mail", 5, 6, None, None, None),
        (2, "ad", 7, None, None, None, None),
        (3, "ad", Decimal("9.5"), None, None, None, None),
        (4, "direct", 0, -1, None, None, None),
        (5, "direct", 0, None, date(1999, 12, 31), noon, time(9)),
    ]


def test_touch_is_the_time_of_the_write_in_utc(db, tell):
    db.execute(f"""
        ALTER DATABASE {db.name} SET timezone = 'Pacific/Kiritimati';
        CREATE TABLE t (id int PRIMARY KEY, zoned timestamptz NOT NULL, wall timestamp, day date);
        INSERT INTO t VALUES (1, '2001-01-01', '2001-01-01', '2001-01-01');
    """)
    start = db.value("SELECT now()")
    tell(
        {"table": "t", "merge": {"touch": ["zoned", "wall", "day"]}},
        [{"id": 1, "zoned": "2002-02-02"}],
        [{"id": 2}, {"id": 2}],
    )
    query = """SELECT zoned BETWEEN %s AND now(), wall = zoned AT TIME ZONE 'UTC', day = wall::date
               FROM t"""
    assert db.rows(query, [start]) == [(True, True, True)] * 2


def test_patch(db, tell):
    db.execute("""
        CREATE TABLE t (id int PRIMARY KEY, state jsonb DEFAULT '{"new": true}');
        INSERT INTO t SELECT id, '{"a": {"x": 1}, "b": [1, 2]}' FROM generate_series(1, 6) id;
        INSERT INTO t VALUES (7, NULL), (8, '{"exact": 0.10000000000000000000001}');
    """)
    patches = {
        1: [{"a": {"y": 2}}, {"c": 3}, {"b": [None]}],
        2: [{"a": None}, {"a": {"y": 2}}],
        3: [{"a": {"y": 2}}, {"a": None}],
        4: [{"a": 1}, None],
        5: [None, {"a": {"gone": None}}],
        6: [["an", "array"], {"c": 3}],
        7: [{"a": 1, "b": None}],
        8: [{"big": 2**70 + 1}],
        9: [{"a": 1}],
        10: [{"new": None}, '{"in": "a string"}'],
    }
    tell(
        {"table": "t", "merge": {"patch": ["state"]}},
        *([{"id": key, "state": patch} for patch in story] for key, story in patches.items()),
    )
    assert dict(db.rows("SELECT id, state::text FROM t")) == {
        1: '{"a": {"x": 1, "y": 2}, "b": [null], "c": 3}',
        2: '{"a": {"y": 2}, "b": [1, 2]}',
        3: '{"b": [1, 2]}',
        4: None,
        5: '{"a": {}}',
        6: '{"c": 3}',
        7: '{"a": 1}',
        8: '{"big": 1180591620717411303425, "exact": 0.10000000000000000000001}',
        9: '{"a": 1, "new": true}',
        10: '{"in": "a string"}',
    }


def test_union(db, tell):
    db.execute("""
        CREATE EXTENSION citext;
        CREATE TABLE t (id int PRIMARY KEY, tags text[] DEFAULT '{new}', sizes numeric[],
                        names citext[], days date[], codes char(3)[], hosts inet[]);
        INSERT INTO t VALUES (1, '{b,b,"x,y",NULL}', '{1.0}', '{Ann}', '{2027-01-02}',
                              '{ab}', '{::1,::1}');
    """)
    tell(
        {"table": "t", "merge": {"union": ["tags", "sizes", "names", "days", "codes", "hosts"]}},
        [
            {"id": 1, "tags": ["a", "x,y", "NULL"], "sizes": [1, "2.50"], "names": ["ANN", "Bo"]},
            {"id": 1, "tags": [None, '"\\', "a"], "sizes": [2.5], "names": ["bo"], "days": None},
            {
                "id": 1,
                "days": ["20270102", "2027-01-03"],
                "codes": ["ab", "cd "],
                "hosts": ["0::1"],
            },
        ],
        [{"id": 2, "tags": ["a", "a", "b"], "sizes": [], "hosts": ["::A", "::a", None]}],
        [
            {"id": 3, "sizes": [1]},
            Refused({"id": 3, "tags": "a"}, "22P02", "JSON array"),
            Refused({"id": 3, "tags": [["a"]]}, "22000", "flat"),
            {"id": 3, "tags": ["a"]},
        ],
        database={"url": f"{db.url}?options=-cDateStyle%3DGerman"},
    )
    query = "SELECT tags, sizes::text, names::text, days::text, codes, hosts::text FROM t"
    assert db.rows(f"{query} ORDER BY id") == [
        (
            ["b", "b", "x,y", None, "a", "NULL", '"\\'],
            "{1.0,2.50}",
            "{Ann,Bo}",
            "{2027-01-02,2027-01-03}",
            ["ab ", "cd "],
            "{::1,::1}",
        ),
        (["a", "b"], "{}", None, None, None, "{::a,NULL}"),
        (["new", "a"], "{1}", None, None, None, None),
    ]


def test_union_of_elements_that_only_the_server_can_compare(db, tell):
    """point has no equality operator."""
    db.execute("""
        CREATE TYPE pair AS (a int, b text);
        CREATE TABLE t (id int PRIMARY KEY, hosts inet[], spots point[] DEFAULT '{"(1,1)","(1,1)"}',
                        pairs pair[]);
        INSERT INTO t VALUES (1, '{::9,NULL,::2,::9,NULL}', NULL, '{"(2,x)","(2,x)"}'),
                             (2, '{}', '{}', NULL);
        INSERT INTO t (id, hosts) SELECT 4, array_agg('::'::inet + i ORDER BY i DESC) || '::1'::inet
        FROM generate_series(1, 3000) i;
    """)
    tell(
        {"table": "t", "merge": {"union": ["hosts", "spots", "pairs"]}},
        [
            {"id": 1, "hosts": ["::B", "0::2", None, "::1", "::b"], "spots": ["(2,2)", "2,2"]},
            {"id": 1, "hosts": ["0::1", "::3"], "pairs": ["(02,x)", "(1,)", "(01,)", "(,)", None]},
        ],
        [{"id": 2, "hosts": [], "pairs": []}],
        [{"id": 3, "hosts": ["::2", None, "0::2", "::1"], "spots": ["1,1", "0,0", "(0,0)"]}],
        [{"id": 4, "hosts": ["0::7", "::FFFF", "::ffff"]}],
    )
    query = "SELECT hosts::text, spots::text, pairs::text FROM t ORDER BY id"
    *short, long = db.rows(query)
    assert short == [
        (
            "{::9,NULL,::2,::9,NULL,::b,::1,::3}",
            '{"(2,2)"}',
            '{"(2,x)","(2,x)","(1,)","(,)",NULL}',
        ),
        ("{}", "{}", "{}"),
        ("{::2,NULL,::1}", '{"(1,1)","(0,0)"}', None),
    ]
    assert long[0][1:-1].split(",") == [f"::{i:x}" for i in [*range(3000, 0, -1), 1, 0xFFFF]]


def test_a_delete_starts_the_row_afresh(db, tell):
    db.execute("""
        CREATE TABLE t (id bigint PRIMARY KEY, a text, b text, n int, other int DEFAULT 0,
                        version int DEFAULT 1);
        INSERT INTO t SELECT id, 'x', NULL, 10, 7, 7 FROM generate_series(1, 3) id;
    """)
    merge = {"last": ["a", "b"], "add": ["n"]}
    tell(
        {"table": "t", "merge": merge, "tombstones": "delete", "version": "version"},
        [delete(1), {"id": 1, "b": "y", "n": 1}],
        [{"id": 2, "n": 1}, delete(2), delete(2)],
        [Refused(delete(None), "22004", "no key"), {"id": 3, "n": 1}],
        [{"id": 4, "n": 1}, delete(4)],
        [delete(5)],
    )
    assert db.rows("TABLE t ORDER BY id") == [(1, None, "y", 1, 0, 1), (3, "x", None, 11, 7, 8)]


@pytest.mark.parametrize("missing", ["ignore", "reject"])
def test_missing_rows_are_not_inserted(db, tell, missing):
    def absent(event):
        return Refused(event, "02000", "no such row") if missing == "reject" else event

    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0), (2, 0)")
    tell(
        {"table": "t", "merge": {"add": ["n"]}, "missing": missing, "tombstones": "delete"},
        [{"id": 1, "n": 1}, {"id": 1, "n": 2}],
        [{"id": 2, "n": 1}, delete(2), absent({"id": 2, "n": 2})],
        [absent({"id": 3, "n": 1}), delete(3), absent({"id": 3, "n": 2})],
    )
    assert db.rows("TABLE t") == [(1, 3)]


@pytest.mark.parametrize("tombstones", ["ignore", None])
def test_tombstones_delete_nothing_unless_asked(db, tell, tombstones):
    tombstone = delete(1) if tombstones else Refused(delete(1), "22004", 'tombstones = "delete"')
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int)")
    tell(
        {"table": "t", "merge": {"add": ["n"]}, "tombstones": tombstones},
        [{"id": 1, "n": 1}, tombstone, {"id": 1, "n": 2}],
    )
    assert db.rows("TABLE t") == [(1, 3)]


def test_order_keeps_late_events_from_replacing(db, tell):
    db.execute("""
        CREATE TABLE t (id bigint PRIMARY KEY, a text, b text, n int, state jsonb, ver bigint);
        INSERT INTO t SELECT id, 'row', 'row', 0, '{}', 5 FROM generate_series(1, 3) id;
        INSERT INTO t (id, n) VALUES (4, 0);
    """)
    merge = {"last": ["a", "b"], "add": ["n"], "patch": ["state"]}
    tell(
        {"table": "t", "merge": merge, "order": "ver", "tombstones": "delete"},
        [
            {"id": 1, "ver": 4, "a": "late", "n": 1, "state": {"late": 1}},
            {"id": 1, "ver": 6, "b": "new", "n": 2, "state": {"new": 1}},
        ],
        [{"id": 2, "ver": 5, "a": "tie"}, Refused({"id": 2, "a": "none"}, "22004", '"ver"')],
        [delete(3), {"id": 3, "ver": 1, "a": "back"}],
        [{"id": 4, "ver": -1, "a": "any"}, Refused({"id": 4, "ver": None, "n": 1}, "22004")],
        [{"id": 5, "ver": 5, "a": "new"}, {"id": 5, "ver": 4, "a": "old", "b": "old", "n": 1}],
    )
    assert db.rows("TABLE t ORDER BY id") == [
        (1, "row", "new", 3, {"new": 1}, 6),
        (2, "tie", "row", 0, {}, 5),
        (3, "back", None, 0, None, 1),
        (4, "any", None, 0, None, -1),
        (5, "new", None, 1, None, 5),
    ]


@pytest.mark.parametrize(
    ("kind", "whole", "finer"),
    [
        ("timestamp(0)", "2027-01-31T12:00:00Z", "2027-01-31T12:00:00.400Z"),
        ("time(0)", "12:00:00", "12:00:00.4"),
        ("date", "2027-01-31", "2027-01-31T12:00:00Z"),
        ("numeric(9, 1)", "5.10", "5.14"),
        ("real", 16777216, 16777217),
    ],
)
def test_an_order_value_is_rounded_only_when_asked(db, new_daemon, kind, whole, finer):
    db.execute(f"CREATE TABLE t (id int PRIMARY KEY, state text, at {kind})")
    pipeline = {"table": "t", "merge": {"last": ["state"]}, "order": "at"}
    paid = {"id": 1, "state": "paid", "at": finer}
    daemon = new_daemon(pipeline)
    play(daemon, [[{"id": 1, "state": "new", "at": whole}, Refused(paid, "22003", "round = true")]])
    assert db.value("SELECT state FROM t") == "new"
    daemon.configure({**pipeline, "fields": [{"column": "at", "round": True}]})
    play(daemon, [[paid]])
    assert db.value("SELECT state FROM t") == "paid"


def test_a_stored_document_that_cannot_be_patched(db, tell):
    db.execute(r"""
        CREATE TABLE t (id int PRIMARY KEY, n int, doc json DEFAULT '{"x": "\ud83d"}');
        INSERT INTO t VALUES (1, 0, DEFAULT), (2, 0, '{"a\u0000b": 1}'), (3, 0, '{}');
    """)

    def refused(key):
        return Refused({"id": key, "n": 1, "doc": {"y": 1}}, "22P02", 'column "doc"')

    tell(
        {"table": "t", "merge": {"add": ["n"], "patch": ["doc"]}},
        [refused(1), {"id": 1, "n": 2}],
        [refused(2)],
        [{"id": 3, "doc": {"y": 1}}],
        [refused(4)],
    )
    assert db.rows("SELECT id, n, doc::text FROM t ORDER BY id") == [
        (1, 2, r'{"x": "\ud83d"}'),
        (2, 0, r'{"a\u0000b": 1}'),
        (3, 0, '{"y":1}'),
    ]

"""Which part of a message feeds which column: names, keys, `root`, `match` and `fields`."""

import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

from harness import Message, Refused, play


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def test_names_match_ignoring_case_and_underscores(db, new_daemon):
    db.execute("""
        CREATE TABLE t (user_id int PRIMARY KEY, page_views int, "żółw" text, a_b text, ab text)
    """)
    daemon = new_daemon({"table": "t", "merge": {"add": ["page_views"], "last": ["*"]}})
    events = [
        {"userId": 1, "PageViews": 1, "ŻÓŁW": "x", "traceId": "a"},
        {"USER_ID": 1, "page_views": 2, "pageViews": 100, "traceId": "b"},
        {"user_id": 1, "a_b": "exact", "AB": "either of two"},
        Refused({"user_id": 1, "pageViews": 4, "PAGEVIEWS": 8}, "22000", "both feed"),
        Refused('{"user_id": 1, "page_views": 4, "page_views": 8}', "22000", "duplicate"),
        Refused({"user_id": 2, "views": 1, "traceId": "c"}, "22004", "feeds no column"),
    ]
    play(daemon, [events])
    assert db.rows("TABLE t") == [(1, 3, "x", "exact", None)]
    assert [daemon.log.count(f'"{name}"') for name in ("traceId", "AB", "userId")] == [1, 1, 0]


def test_a_star_takes_the_writable_columns_even_new_ones(db, new_daemon):
    db.execute("""
        CREATE TABLE t (id int PRIMARY KEY, a text, n int, version int,
                        twice int GENERATED ALWAYS AS (n * 2) STORED,
                        serial int GENERATED ALWAYS AS IDENTITY)
    """)
    daemon = new_daemon(
        {"table": "t", "merge": {"last": ["*"], "add": ["n"]}, "version": "version"}
    )
    event = {"id": 1, "a": "x", "n": 2, "version": 50, "twice": 50, "serial": 50, "b": "y"}
    play(daemon, [[event]], merged=False)
    assert db.rows("TABLE t") == [(1, "x", 2, 0, 4, 1)]
    db.execute("ALTER TABLE t ADD b text")
    play(daemon, [[event]])
    assert db.rows("TABLE t") == [(1, "x", 4, 1, 8, 1, "y")]


def test_the_message_key_completes_a_composite_key(db, tell):
    db.execute("CREATE TABLE t (shop_id int, sku text, n int, PRIMARY KEY (shop_id, sku))")
    wrapped = {"schema": {"type": "struct"}, "payload": {"shop_id": 1, "sku": "a"}}
    tell(
        {"table": "t", "merge": {"add": ["n"]}, "tombstones": "delete"},
        [
            {"shop_id": 1, "sku": "a", "n": 1},
            Message({"n": 2}, {"shopId": "1", "sku": "a"}),
            Message({"sku": "a", "n": 4}, {"shop_id": 1, "sku": "other"}),
            Message({"shop_id": None, "n": 8}, wrapped),
        ],
        [Message({"shop_id": 1, "sku": "", "n": 1}, b"\xff not looked at")],
        [{"shop_id": 2, "sku": "a", "n": 1}, Message(None, {"shop_id": 2, "sku": "a"})],
        [
            Refused({"shop_id": 3, "n": 1}, "22004", '"sku"'),
            Refused(Message({"shop_id": 3, "n": 1}, "a"), "22004", "message key"),
            Refused(Message({"n": 1}, {"shop_id": "x", "sku": "a"}), "22P02", "message key"),
        ],
    )
    assert db.rows("TABLE t ORDER BY sku") == [(1, "", 1), (1, "a", 15)]


def test_a_bare_message_key_and_another_unique_index(db, tell):
    db.execute("CREATE TABLE t (id serial PRIMARY KEY, code text UNIQUE, n int)")
    spellings = {"abc": ["abc", '"abc"', {"code": "abc"}], "007": ["007"], "1.50": ["1.50"]}
    tell(
        {"table": "t", "key": ["code"], "merge": {"add": ["n"]}},
        *([Message({"n": 1}, key) for key in keys] for keys in spellings.values()),
        [Message({"n": 1}, 'say "hi" {'), Refused(Message({"n": 1}, b"\0\0\0\7"), "22004")],
    )
    assert dict(db.rows("SELECT code, n FROM t")) == {
        "abc": 3,
        "007": 1,
        "1.50": 1,
        'say "hi" {': 1,
    }


def test_a_column_with_a_pointer_takes_no_unrelated_part_of_the_message_key(db, tell):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (9, 0)")
    fields = [{"column": "id", "from": "/post_id"}]
    unrelated = [
        Message({"id": 9, "post_id": None}, {"id": 9}),
        Message({"id": 9, "post_id": None}, 9),
        Message({"id": 9}, 9),
        Message({}, {"id": 9}),
        Message(None, {"id": 9}),
    ]
    tell(
        {"table": "t", "merge": {"count": ["n"]}, "fields": fields, "tombstones": "delete"},
        [Refused(message, "22004", 'key column "id"') for message in unrelated],
        [Message({"id": 9}, {"id": 9, "post_id": 1}), Message({}, 1)],
    )
    assert db.rows("TABLE t ORDER BY id") == [(1, 2), (9, 0)]


def test_a_message_key_that_holds_a_structure_is_refused(db, tell):
    db.execute("CREATE TABLE t (id text PRIMARY KEY, n int); INSERT INTO t VALUES ('k1', 0)")
    oid = {"$oid": "k1"}
    keys = ["Struct{id=k1}", "Key(id=k1)", {"id": oid}, {"_id": json.dumps(oid)}, {"id": '"k1"'}]
    tell(
        {"table": "t", "merge": {"count": ["n"]}, "tombstones": "delete"},
        [Refused(Message(None, key), "22P02", "holds a structure") for key in keys],
        [Refused(Message({}, "Struct{id=k1}"), "22P02", "JsonConverter")],
    )
    assert db.rows("TABLE t") == [("k1", 0)]


def test_an_event_without_a_serial_key_is_told_what_to_set(db, new_daemon):
    db.execute("CREATE TABLE t (id serial PRIMARY KEY, n int)")
    events = [{"id": 5, "n": 1}, Refused({"n": 1}, "22004", "set key to a unique index")]
    play(new_daemon({"table": "t", "merge": {"add": ["n"]}}), [events])
    assert db.rows("TABLE t") == [(5, 1)]


def test_a_value_that_looks_like_a_comparison_can_be_matched(db, new_daemon):
    db.execute("CREATE TABLE t (id int PRIMARY KEY)")
    match = {"field": "/age", "values": ["\\<18", "<none>"]}
    events = [{"id": key, "age": age} for key, age in enumerate(["<18", "<none>", 17])]
    play(new_daemon({"table": "t", "merge": {"last": ["*"]}, "match": match}), [events])
    assert db.rows("TABLE t ORDER BY id") == [(0,), (1,)]


def test_root_and_match_and_what_they_skip_is_counted(db, new_daemon):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int, type text)")
    daemon = new_daemon(
        {
            "table": "t",
            "merge": {"add": ["n"], "last": ["type"]},
            "root": "/a~1b/0",
            "match": {"field": "/type", "values": ["view", "7", "true"]},
            "tombstones": "ignore",
        }
    )
    kinds = ["view", 7, True, "View", "view\0", None, ["view"]]
    events = [{"type": kind, "a/b": [{"id": 1, "n": 2**i}]} for i, kind in enumerate(kinds)]
    others = [{"no": "type"}, Message(None, 1), Refused({"type": "view"}, "22000", "/a~1b/0")]
    play(daemon, [[event] for event in events + others], merged=False)
    assert db.rows("TABLE t") == [(1, 7, None)]
    for cause, count in {"unmatched": 5, "tombstone": 1}.items():
        daemon.wait_for_metric("coalesced_events_skipped_total", count, cause=cause)


def test_pointers_constants_and_matches(db, tell):
    def when(*kinds):
        return {"field": "/type", "values": kinds}

    db.execute("""
        CREATE TABLE t (site text, id int, likes int, views int, title text, whole jsonb,
                        PRIMARY KEY (site, id))
    """)
    fields = [
        {"column": "site", "value": "blog"},
        {"column": "id", "from": "/post/id"},
        {"column": "likes", "value": 1, "match": when("liked")},
        {"column": "likes", "value": -1, "match": when("unliked", "liked")},
        {"column": "likes", "match": when("imported")},
        {"column": "views", "match": when("viewed")},
        {"column": "title", "from": "/post/titles/1"},
        {"column": "whole", "from": "", "match": when("imported")},
    ]
    merge = {"add": ["likes"], "count": ["views"], "last": ["title", "whole"]}
    imported = {"type": "imported", "post": {"id": 2}, "likes": 40}
    tell(
        {"table": "t", "merge": merge, "fields": fields, "tombstones": "delete"},
        [
            {"type": kind, "post": {"id": 1}, "likes": 100, "title": "by name", "site": "x"}
            for kind in ("liked", "viewed", "liked", "unliked", "viewed", "other")
        ],
        [imported, Message({"type": "liked", "post": {"titles": ["a", "b"]}}, {"id": 2})],
        [{"type": "liked", "post": {"id": 3}}, Message(None, {"id": 3})],
        [Refused({"type": "liked", "post": {"id": "x"}}, "22P02", '"/post/id" = "x"')],
    )
    assert db.rows("TABLE t ORDER BY id") == [
        ("blog", 1, 1, 2, None, None),
        ("blog", 2, 41, 0, "b", imported),
    ]


def test_units_truncation_and_rounding(db, new_daemon):
    warsaw, kolkata = {"zone": "Europe/Warsaw"}, {"zone": "Asia/Kolkata"}
    instant = utc(2023, 11, 14, 22, 13, 20)
    columns = [
        ("date", {"unit": "d"}, {19675: date(2023, 11, 14), -1: date(1969, 12, 31)}),
        ("timestamptz", {"unit": "s"}, {1700000000.5: instant.replace(microsecond=500000)}),
        ("timestamptz", {"unit": "ms"}, {"1700000000000": instant, str(instant): instant}),
        ("timestamp", {"unit": "us"}, {-1: datetime(1969, 12, 31, 23, 59, 59, 999999)}),
        ("timestamptz", {"unit": "ns"}, {1700000000000001499: instant.replace(microsecond=1)}),
        ("time", {"unit": "ms"}, {3_600_001: time(1, 0, 0, 1000)}),
        ("interval", {"unit": "s"}, {-90.5: timedelta(seconds=-90.5)}),
        (
            "timestamptz",
            {"unit": "s", "truncate": "minute"},
            {1700000000: instant.replace(second=0)},
        ),
        ("timestamptz", {"truncate": "hour", **kolkata}, {str(instant): utc(2023, 11, 14, 21, 30)}),
        (
            "timestamptz",
            {"truncate": "hour", **warsaw},
            {
                "2026-10-25T02:30+02:00": utc(2026, 10, 25, 0),
                "2026-10-25T02:30+01:00": utc(2026, 10, 25, 1),
            },
        ),
        (
            "date",
            {"truncate": "day", **warsaw},
            {
                "2027-01-01T22:59:59Z": date(2027, 1, 1),
                "2027-01-01T23:00:00Z": date(2027, 1, 2),
                "2027-07-01T22:00:00Z": date(2027, 7, 2),
                "2050-07-01T22:00:00Z": date(2050, 7, 2),
            },
        ),
        ("date", {"truncate": "day", "zone": "America/Lima"}, {"2027-01-01": date(2027, 1, 1)}),
        ("timestamptz", {"truncate": "day", **warsaw}, {"2027-03-28T12:00Z": utc(2027, 3, 27, 23)}),
        ("date", {"truncate": "month"}, {"2028-02-29T23:59:59Z": date(2028, 2, 1)}),
        ("int", {"round": True}, {12.5: 13, -12.5: -13, 12.49: 12}),
        ("numeric(5, 2)", {"round": True}, {"0.005": Decimal("0.01")}),
    ]
    names = [f"c{i}" for i in range(len(columns))]
    db.execute("CREATE TABLE t (id int PRIMARY KEY)")
    fields, cases = [], []
    for name, (kind, options, values) in zip(names, columns, strict=True):
        db.execute(f"ALTER TABLE t ADD {name} {kind}")
        fields.append({"column": name, **options})
        cases += [(name, given, stored) for given, stored in values.items()]

    daemon = new_daemon(
        {"table": "t", "merge": {"last": ["*"], "add": names[-1:]}, "fields": fields}
    )
    play(daemon, [[{"id": i, name: given}] for i, (name, given, _) in enumerate(cases)])
    rows = db.records("TABLE t ORDER BY id")
    assert [(c, given, row[c]) for (c, given, _), row in zip(cases, rows, strict=True)] == cases


def test_defaults_stand_in_for_the_tables(db, tell):
    db.execute("""
        CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL DEFAULT 1, a text NOT NULL,
                        state jsonb NOT NULL, token uuid NOT NULL UNIQUE, version int NOT NULL);
        INSERT INTO t VALUES (1, 0, 'row', '{}', gen_random_uuid(), 7);
    """)
    defaults = {
        "n": "50 * 2",
        "a": "'100% ' || 'new'",
        "state": """'{"new": true}'""",
        "token": "gen_random_uuid()",
        "version": "1",
    }
    tell(
        {
            "table": "t",
            "version": "version",
            "merge": {"add": ["n"], "last": ["a"], "patch": ["state"]},
            "fields": [{"column": column, "default": sql} for column, sql in defaults.items()],
        },
        [{"id": 1, "n": 1}],
        [{"id": 2, "n": 1, "state": {"x": 1}}],
        [{"id": 3, "a": "given"}],
        [Refused({"id": 4, "a": None}, "23502")],
    )
    assert db.rows("SELECT id, n, a, state, version FROM t ORDER BY id") == [
        (1, 1, "row", {}, 8),
        (2, 101, "100% new", {"new": True, "x": 1}, 1),
        (3, 100, "given", {"new": True}, 1),
    ]

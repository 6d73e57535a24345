"""Values of any column type, in the JSON forms that the manual promises to read or refuse."""

import json
from decimal import Decimal
from unittest.mock import ANY
from urllib.parse import quote

from harness import Refused, play

UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"

# None of these settings may change what is stored.
SESSION = "-c TimeZone=America/New_York -c DateStyle=SQL,DMY -c standard_conforming_strings=off"

SETUP = """
    CREATE EXTENSION ltree;
    CREATE SCHEMA other;
    CREATE EXTENSION citext SCHEMA other;
    CREATE EXTENSION hstore SCHEMA other;
    CREATE TYPE other.mood AS ENUM ('ok', 'so so');
    CREATE TYPE pair AS (n int, label varchar(3));
    CREATE TYPE stay AS (guest pair, arrival timestamptz, rooms int[]);
    CREATE DOMAIN code AS varchar(3) CHECK (VALUE <> 'bad');
    CREATE DOMAIN codes AS code[];
"""

# For each type: the JSON value, then the literal that it equals or (SQLSTATE, words of the reason).
CASES = {
    "smallint": [
        ("12", "12"),
        (Decimal("1.20e1"), "12"),
        (" -32768 ", "-32768"),
        (32768, ("22003", "out of range for smallint")),
        (12.5, ("22P02", "not a whole number")),
        ("", ("22P02", "not a number")),
        ("1,000", ("22P02", "not a number")),
        (True, ("22P02", "not a number")),
        ([1], ("22P02", "an array")),
    ],
    "bigint": [(2**63 - 1, str(2**63 - 1)), (2**53 + 1, str(2**53 + 1)), (2**63, ("22003", ""))],
    "numeric": [(Decimal("12345678901234567890.120"), "12345678901234567890.120"), ("nan", "NaN")],
    "numeric(4, 2)": [(-1.005, "-1.01"), (99.995, ("22003", "numeric(4,2)"))],
    "real": [(0.1, "0.1"), ("-Infinity", "-Infinity"), (1e39, ("22003", "real"))],
    "money": [(12.34, "12.34"), ("-1,000.50", "-1000.50")],
    "boolean": [(True, "t"), ("FALSE", "f"), (1, "t"), (2, ("22P02", "not a boolean"))],
    "text": [
        ("", ""),
        (" NULL \\ '\"\r\n😀", " NULL \\ '\"\r\n😀"),
        (Decimal("1.50"), "1.50"),
        ({"a": [1]}, '{"a":[1]}'),
        ("x\0y", ("22021", "NUL")),
    ],
    "varchar(3)": [("żół", "żół"), ("abcd", ("22001", "too long")), ("abc ", ("22001", ""))],
    "char(3)": [("a", "a  "), ("abc  ", "abc"), ("abcd", ("22001", "too long"))],
    "name": [("x" * 63, "x" * 63), ("x" * 64, ("22001", "too long"))],
    "other.citext": [("MiXed", "MiXed")],
    "uuid": [(UUID.upper(), UUID), (UUID[:-1], ("22P02", "not a uuid"))],
    "bytea": [
        ("AP/+", "\\x00fffe"),
        ("AP_-AQ", "\\x00fffe01"),
        ("\\x00Ff", "\\x00ff"),
        ("", "\\x"),
        ("not base64!", ("22P02", "base64")),
    ],
    "date": [
        *((each, "2027-01-31") for each in ("20270131", "2027-031", "2027-W04-7", "2027/1/31")),
        ("2027-01-31T23:30:00-01:00", "2027-02-01"),
        ("-0043-03-15", "0044-03-15 BC"),
        ("01/02/2027", ("22007", "ambiguous")),
        ("2027-02-29", ("22007", "ISO 8601")),
        ("today", ("22007", "ISO 8601")),
        (20270131, ("22007", "unit")),
    ],
    "timestamp": [("2024-01-01T02:00:00+02:00", "2024-01-01 00:00"), ("-infinity", "-infinity")],
    "timestamptz": [
        *(
            (each, "2024-01-01 00:00+00")
            for each in (
                "2024-01-01",
                "2024-01-01T02:00:00+02:00",
                "2024-01-01 00:00:00",
                "2024-01-01t00:00:00,000z",
                "20231231T1830-0530",
                "2023-12-31T24:00Z",
                "2024-01-01 00:00:00 UTC",
                "2024-01-01T01:00+01:00[Europe/Warsaw]",
            )
        ),
        ("infinity", "infinity"),
        ("2024-01-01T00:00:00.123456789Z", "2024-01-01 00:00:00.123457+00"),
        ("2024-01-01 00:00:00 EST", ("22007", "ISO 8601")),
        (1700000000, ("22007", "unit")),
    ],
    "time": [("24:00", "24:00"), ("01:30:00+02:00", "23:30"), ("1 PM", ("22007", "ISO 8601"))],
    "timetz": [("12:00+02", "12:00+02"), ("12:00", "12:00+00")],
    "interval": [
        ("P1Y2M3DT4H5M6.5S", "P1Y2M3DT4H5M6.5S"),
        ("1 day -02:00", "P1DT-2H"),
        (90, ("22007", "unit")),
        ("soon", ("22007", "interval")),
    ],
    "jsonb": [
        ({"a": [1, None]}, '{"a": [1, null]}'),
        (Decimal("0.10000000000000000000001"), "0.10000000000000000000001"),
        ('{"in": "a string"}', '{"in": "a string"}'),
        ("12", '"12"'),
        ("{broken", '"{broken"'),
        ({"a": "\\u0000"}, '{"a": "\\\\u0000"}'),
        ({"a": "\0"}, ("22021", "NUL")),
    ],
    "json": [({"b": 1, "a": 2}, '{"b":1,"a":2}'), ('{"b":  1}', '{"b":  1}')],
    "xml": [("<a>é</a>", "<a>é</a>"), ("<a>", ("2200N", "XML"))],
    "other.hstore": [
        ({"a": 1, "b": None, 'c"': "=>"}, 'a=>1, b=>NULL, "c\\""=>"=>"'),
        ("a=>1", "a=>1"),
        ("a=>", (ANY, "end of string")),
        ([1], ("22P02", "object")),
    ],
    "other.mood": [("so so", "so so"), ("OK", ("22P02", "enum"))],
    "code": [("abc", "abc"), ("abcd", ("22001", "too long")), ("bad", ("23514", "code"))],
    "pair": [
        ('(1,"a b")', '(1,"a b")'),
        ({"label": "a,b", "n": 1}, '(1,"a,b")'),
        ({"n": 1}, "(1,)"),
        ({"n": 1, "lable": "a"}, ("22P02", "lable")),
        ("(1,abcd)", ("22001", "too long")),
    ],
    "stay": [
        (
            {"guest": {"n": 1}, "arrival": "2027-01-02 12:00", "rooms": [1, 2]},
            '("(1,)",2027-01-02 12:00Z,"{1,2}")',
        ),
        ({"guest": {"label": "abcd"}}, ("22001", 'member "guest": member "label"')),
        ("(,2027-01-02 12:00,)", ("22P02", "JSON object")),
    ],
    "bit(4)": [("0101", "0101"), ("01010", ("22026", "length"))],
    "varbit(4)": [("01", "01"), ("01010", ("22001", "too long"))],
    "inet": [("10.0.0.1/8", "10.0.0.1/8"), ("10.0.0.256", ("22P02", "inet"))],
    "cidr": [("2001:DB8::/32", "2001:db8::/32"), ("10.0.0.1/8", ("22P02", "cidr"))],
    "macaddr": [("08-00-2B-01-02-03", "08:00:2b:01:02:03")],
    "ltree": [("a.b", "a.b"), ("x" * 2000, ("42622", "too long"))],
    "point": [("(1.5, 2)", "(1.5,2)")],
    "tsvector": [("b a:1", "a:1 b"), ("'open", ("42601", "tsvector"))],
    "int4range": [("[1,3]", "[1,4)"), ("[3,1]", ("22000", "bound"))],
    "int4multirange": [("{[1,3), [2,5)}", "{[1,5)}")],
    "daterange": [("[2027-01-02,)", "[2027-01-02,)"), ("[01/02/2027,)", ("22007", "ambiguous"))],
    "tstzrange": [
        ('["2027-01-01 00:00", 2027-01-02T02:00+02:00)', "[2027-01-01 00:00Z,2027-01-02 00:00Z)"),
        ("empty", "empty"),
    ],
    "text[]": [
        (["a,b", None, "NULL", "", '{"\\}'], '{"a,b",NULL,"NULL","","{\\"\\\\}"}'),
        ([], "{}"),
        (None, None),
        ("{a,b}", "{a,b}"),
    ],
    "int[]": [
        ([[1, "2"], [3.0, None]], "{{1,2},{3,NULL}}"),
        ([[1], [2, 3]], ("22P02", "")),
        ([1.5], ("22P02", "not a whole number")),
        (1, ("22P02", "JSON array")),
    ],
    "varchar(3)[]": [(["abc"], "{abc}"), (["abcd"], ("22001", "")), ("{abcd}", ("22001", ""))],
    "codes": [(["abc"], "{abc}"), (["abcd"], ("22001", "")), (["bad"], ("23514", "code"))],
    "timestamptz[]": [(["2024-01-01 00:00"], '{"2024-01-01 00:00Z"}')],
    "bytea[]": [(["AP8="], '{"\\\\x00ff"}')],
    "jsonb[]": [([{"a": 1}, [2], None], '{"{\\"a\\": 1}",[2],NULL}')],
    "other.mood[]": [(["so so"], '{"so so"}')],
    "pair[]": [([{"n": 1, "label": '"'}, "(2,b)"], '{"(1,\\"\\"\\"\\")","(2,b)"}')],
    "box[]": [(["(1,1),(0,0)", "(2,2),(0,0)"], "{(1,1),(0,0);(2,2),(0,0)}")],
}
PIPELINE = {"table": "t", "merge": {"last": ["*"]}}
COLUMNS = {kind: f"c{number}" for number, kind in enumerate(CASES)}
ALL = [(kind, *case) for kind, cases in CASES.items() for case in cases]


def event(number, kind, given, outcome):
    value = given if isinstance(given, Decimal) else json.dumps(given)
    text = f'{{"id": {number}, "{COLUMNS[kind]}": {value}}}'
    return Refused(text, *outcome) if isinstance(outcome, tuple) else text


def create_table(db):
    columns = ", ".join(f"{name} {kind}" for kind, name in COLUMNS.items())
    db.execute(f"{SETUP} CREATE TABLE t (id int PRIMARY KEY, {columns})")


def test_each_value_is_stored_exactly_or_refused(db, tell):
    create_table(db)
    # Merged, each value is inserted; one by one, it updates.
    stories = [
        [{"id": number, "c0": None}, event(number, *case)] for number, case in enumerate(ALL)
    ]
    tell(PIPELINE, *stories, database={"url": f"{db.url}?options={quote(SESSION)}"})
    with db.connect() as connection:
        for number, (kind, given, outcome) in enumerate(ALL):
            query = f"SELECT {COLUMNS[kind]}::text, %s::{kind}::text FROM t WHERE id = {number}"
            literal = None if isinstance(outcome, tuple) else outcome
            stored, expected = connection.execute(query, [literal]).fetchone()
            assert stored == expected, f"{given!r} as {kind}"


def test_all_types_share_one_transaction(db, new_daemon):
    create_table(db)
    accepted = [case for case in ALL if not isinstance(case[2], tuple)]
    db.execute(f"INSERT INTO t SELECT generate_series(0, {len(accepted) - 1}, 2)")
    events = [event(number, *case) for number, case in enumerate(accepted)]
    play(new_daemon({**PIPELINE, "window": "1h"}), [events])
    assert db.rows("SELECT count(*), count(DISTINCT xmin::text) FROM t") == [(len(accepted), 1)]


def create_stand_in(db, name):
    """A type with the name of an extension's, which keeps whatever literal it is given."""
    db.execute(f"""
        CREATE FUNCTION {name}_in(cstring) RETURNS {name} AS 'textin' LANGUAGE internal STRICT;
        CREATE FUNCTION {name}_out({name}) RETURNS cstring AS 'textout' LANGUAGE internal STRICT;
        CREATE TYPE {name} (INPUT = {name}_in, OUTPUT = {name}_out, LIKE = text);
    """)


def test_ranges_of_times_binary_uuids_vectors_and_geometries(db, new_daemon):
    cases = {
        "hours": ("[09:00,17:00)", "[09:00:00,17:00:00)"),
        "uuid": ("oO68mZwLTvi7bWu5vTgKEQ==", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
        "vector": ([1, 2.5], "[1,2.5]"),
        "sparsevec": ({"dimensions": 5, "vector": [[1, 0.5]]}, "{1:0.5}/5"),
        "geometry": (
            {"wkb": "AQEAAAAAAAAAAADwPwAAAAAAAABA", "srid": 4326},
            "0101000020e6100000000000000000f03f0000000000000040",
        ),
    }
    for name in ("vector", "sparsevec", "geometry"):
        create_stand_in(db, name)
    db.execute("CREATE TYPE hours AS RANGE (subtype = time)")
    db.execute(f"CREATE TABLE t (id int PRIMARY KEY, {', '.join(f'{c} {c}' for c in cases)})")
    events = [{"id": 1, kind: given} for kind, (given, _) in cases.items()]
    play(new_daemon({"table": "t", "merge": {"last": ["*"]}}), [events])
    stored = db.rows(f"SELECT {', '.join(f'{kind}::text' for kind in cases)} FROM t")
    assert stored == [tuple(literal for _, literal in cases.values())]

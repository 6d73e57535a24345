"""Generated values go through the daemon and through PostgreSQL's own input, and must end alike.

COALESCED_SEED picks other values, and COALESCED_SAMPLES says how many for each type.
"""

import base64
import json
import os
import random
import re
from decimal import Decimal

import psycopg
import pytest

SEED = int(os.environ.get("COALESCED_SEED", "1"))
SAMPLES = int(os.environ.get("COALESCED_SAMPLES", "60"))

JSON_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?")
REFUSED = "refused"


class Values(random.Random):
    """Text for PostgreSQL to read: mostly valid, and often at the edge of a type."""

    def pick(self, *choices):
        return self.choice(choices)

    def digits(self, most):
        return "".join(self.choices("0123456789", k=self.randint(1, most)))

    def integer(self):
        edge = 2 ** self.pick(15, 31, 63) + self.randint(-2, 1)
        return self.pick("", "", "-", "+") + self.pick(self.digits(4), self.digits(20), str(edge))

    def decimal(self):
        fraction = self.pick("", ".", ".5", ".995", "." + self.digits(4), "." + self.digits(30))
        exponent = self.pick("", "", "", f"e{self.randint(-8, 8)}", f"E{self.randint(-330, 330):+}")
        number = (
            self.pick("", "-") + self.pick(self.digits(3), self.integer()) + fraction + exponent
        )
        special = self.pick("NaN", "-inf", "Infinity", "", ".", "1e", "-.5", " 7 ", "1 2", "-0.0")
        return number if self.random() < 0.85 else special

    def boolean(self):
        word = self.pick(
            "true", "false", "t", "f", "yes", "no", "y", "n", "on", "off", "1", "0", "2"
        )
        return self.pick(word, word.upper(), f" {word}")

    def text(self):
        pieces = ["a", "Z", " ", "é", "😀", "\\", '"', "'", ",", "{", "}", "\n", "\t", "NULL", "\1"]
        return "".join(self.choices(pieces, k=self.randint(0, 6)))

    def uuid(self):
        digits = f"{self.getrandbits(128):032x}"[: self.pick(32, 32, 32, 31)]
        hyphens = self.pick([8, 12, 16, 20], [], range(4, 32, 4), [self.randint(0, 32)])
        text = "".join("-" * (at in hyphens) + digit for at, digit in enumerate(digits))
        return self.pick(text, text.upper(), f"{{{text}}}")

    def bytea(self):
        return "\\x" + self.randbytes(self.randint(0, 9)).hex()

    def date(self):
        year = self.pick(self.randint(1, 9999), self.randint(1890, 2110), 1582, 1900, 2000, 294000)
        return f"{year:04}-{self.randint(1, 12):02}-{self.pick(self.randint(1, 31), 28, 29):02}"

    def time(self):
        hour = f"{self.randint(0, 23):02}:{self.randint(0, 60):02}"
        fraction = self.pick("", ".5", ".9999995", "." + self.digits(9))
        full = f"{hour}:{self.randint(0, 59):02}{fraction}"
        return self.pick(hour, full, full, "24:00:00", f"23:59:59{fraction}")

    def offset(self):
        hours = f"{self.pick('+', '-')}{self.randint(0, 16):02}"
        return self.pick("", "Z", hours, f"{hours}:30", f"{hours}45", f"{hours}:07:09")

    def timetz(self):
        return self.time() + self.offset()

    def timestamp(self):
        instant = self.date() + self.pick("T", " ") + self.timetz()
        return self.pick(*[instant] * 6, f"{instant} BC", self.date(), "infinity", "-infinity")

    def interval(self):
        a, b, c = (self.randint(-400, 400) for _ in range(3))
        return self.pick(
            f"P{a}Y{b}DT{c}.5S", f"{a} mons {b} days {self.time()}", f"{a} {self.time()}"
        )

    def quoted(self, prefix=""):
        return json.dumps(prefix + self.text(), ensure_ascii=False)

    def json(self, depth=0):
        members = [self.json(depth + 1) for _ in range(self.randint(0, 3 - depth))]
        named = [f"{self.quoted(str(i))}:{each}" for i, each in enumerate(members)]
        scalars = [self.quoted(), f"1{self.digits(30)}.{self.digits(9)}", "null", "true"]
        return self.pick(f"[{','.join(members)}]", f"{{{','.join(named)}}}", *scalars * depth)

    def inet(self):
        v4 = ".".join(str(self.pick(self.randint(0, 260), 0)) for _ in range(4))
        v6 = f"{self.getrandbits(16):X}::{self.getrandbits(16):x}"
        return self.pick(v4, v6) + self.pick("", f"/{self.randint(8, 40)}")

    def bits(self):
        return "".join(self.choices("01", k=self.pick(4, 4, 4, 3, 5)))

    def range_of(self, bound):
        low, high = (self.pick(f'"{each}"', "") for each in sorted([bound(), bound()]))
        return f"{self.pick('[', '(')}{low},{high}{self.pick(']', ')')}"


GENERATORS = {
    "numbers": {
        **dict.fromkeys(["smallint", "int", "bigint", "oid"], Values.integer),
        **dict.fromkeys(["numeric", "numeric(6, 2)", "numeric(40, 20)"], Values.decimal),
        **dict.fromkeys(["numeric(3, -2)", "numeric(2, 4)", "real", "float8"], Values.decimal),
        "money": lambda values: f"{values.integer()}.{values.digits(2)}",
        "boolean": Values.boolean,
    },
    "times": {
        **dict.fromkeys(
            ["timestamptz", "timestamptz(0)", "timestamp", "timestamp(2)"], Values.timestamp
        ),
        **dict.fromkeys(["time", "time(1)"], Values.time),
        **dict.fromkeys(["timetz", "timetz(0)"], Values.timetz),
        **dict.fromkeys(["interval", "interval(0)"], Values.interval),
        "date": lambda values: values.date() + values.pick("", "", "", " BC"),
        "daterange": lambda values: values.range_of(values.date),
        "tstzrange": lambda values: values.range_of(values.timestamp),
    },
    "others": {
        **dict.fromkeys(["text", "varchar(5)", "char(5)", "citext", "short"], Values.text),
        **dict.fromkeys(["json", "jsonb"], Values.json),
        **dict.fromkeys(["inet", "cidr"], Values.inet),
        **dict.fromkeys(["bit(4)", "varbit(4)"], Values.bits),
        "uuid": Values.uuid,
        "bytea": Values.bytea,
        "mood": lambda values: values.pick("ok", "ok", "so so", "so so", "OK"),
        "numrange": lambda values: values.range_of(lambda: values.digits(1)),
    },
}


def as_json(values, kind, text):
    """One of the ways in which a producer would send that text."""
    if text is None:
        return "null"
    if kind == "bytea":
        return json.dumps(base64.b64encode(bytes.fromhex(text[2:])).decode())
    may_be_bare = kind.startswith("json") or (
        kind in GENERATORS["numbers"] and JSON_NUMBER.fullmatch(text)
    )
    return text if may_be_bare and values.pick(True, False) else json.dumps(text)


def contract(kind, text):
    """The text for PostgreSQL to read, or REFUSED, where the manual departs from its input."""
    if text is not None and kind in ("varchar(5)", "short") and len(text) > 5:
        return REFUSED  # PostgreSQL would cut surplus spaces off.
    return text


def postgres_input(connection, kind, texts, *, is_array):
    """What an INSERT in the zone UTC stores, as text."""
    # A timestamp's offset counts here, whereas PostgreSQL's input drops it.
    parameter = "%s::timestamptz" if re.fullmatch(r"timestamp(\(.\))?", kind) else "%s"
    texts = [contract(kind, text) for text in texts]
    if REFUSED in texts:
        return REFUSED
    try:
        with connection.transaction(force_rollback=True):
            table = f'"oracle {kind}"'
            for text in texts:
                connection.execute(f"INSERT INTO {table} VALUES ({parameter})", [text])
            value = "coalesce(array_agg(v ORDER BY n), '{}')" if is_array else "v"
            return connection.execute(f"SELECT {value}::text FROM {table}").fetchone()[0]
    except (psycopg.DataError, psycopg.IntegrityError):
        return REFUSED


@pytest.mark.parametrize("family", GENERATORS)
def test_a_value_is_stored_as_postgresql_would(db, topic, new_daemon, family):
    print(f"COALESCED_SEED={SEED}")
    values = Values(SEED)
    db.execute("""
        CREATE EXTENSION citext;
        CREATE TYPE mood AS ENUM ('ok', 'so so');
        CREATE DOMAIN short AS varchar(5) CHECK (VALUE <> '');
        CREATE TABLE t (id int PRIMARY KEY);
    """)
    cases = []
    with db.connect() as connection:
        for kind, generate in GENERATORS[family].items():
            connection.execute(f"""
                ALTER TABLE t ADD "{kind}" {kind}, ADD "{kind}[]" {kind}[];
                CREATE TABLE "oracle {kind}" (v {kind}, n serial);
            """)
            for number in range(SAMPLES):
                is_array = number % 4 == 0
                texts = [
                    None if values.random() < 0.05 else generate(values)
                    for _ in range(values.randint(0, 3) if is_array else 1)
                ]
                sent = ",".join(as_json(values, kind, text) for text in texts)
                expected = postgres_input(connection, kind, texts, is_array=is_array)
                cases.append(
                    (f"{kind}[]", f"[{sent}]", expected) if is_array else (kind, sent, expected)
                )

    topic.produce(f'{{"id": {i}, "{column}": {sent}}}' for i, (column, sent, _) in enumerate(cases))
    new_daemon({"table": "t", "merge": {"last": ["*"]}}).drain()

    reasons = {letter["kafka_offset"]: letter["reason"] for letter in db.dead_letters()}
    differences = []
    with db.connect() as connection:
        for i, (column, sent, expected) in enumerate(cases):
            row = connection.execute(f'SELECT "{column}"::text FROM t WHERE id = {i}').fetchone()
            stored = REFUSED if i in reasons and not row else row[0]
            if stored != expected:
                differences.append(f"{sent} as {column}: {reasons.get(i, stored)}, not {expected}")
    assert not differences, "\n".join(differences)
    assert 0 < len(reasons) < len(cases) / 2


def test_sums_and_extremes_are_postgresqls(db, topic, new_daemon):
    values = Values(SEED)
    numbers = [
        (
            values.randint(1, 20),
            str(Decimal(f"{values.integer()}.{values.digits(25)}e{values.randint(-9, 9)}")),
        )
        for _ in range(SAMPLES * 20)
    ]
    db.execute("CREATE TABLE t (id int PRIMARY KEY, sum numeric, min numeric, max numeric)")
    daemon = new_daemon(
        {
            "table": "t",
            "merge": {"add": ["sum"], "min": ["min"], "max": ["max"]},
            "fields": [{"column": column, "from": "/n"} for column in ("sum", "min", "max")],
        }
    )
    for half in (numbers[::2], numbers[1::2]):
        topic.produce(f'{{"id": {key}, "n": {number}}}' for key, number in half)
        daemon.drain()
    query = """SELECT id, sum(n), min(n), max(n) FROM unnest(%s::int[], %s::numeric[]) AS e (id, n)
               GROUP BY id ORDER BY id"""
    assert db.rows("TABLE t ORDER BY id") == db.rows(
        query, [*map(list, zip(*numbers, strict=True))]
    )

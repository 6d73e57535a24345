"""The real Debezium connector streams a changing database, and the replicas end identical."""

import os
import random

import pytest

from harness import Debezium, unique_name, wait_until

pytestmark = pytest.mark.real_kafka

SEED = int(os.environ.get("COALESCED_SEED", "1"))

DEFAULTS = {
    "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
    "plugin.name": "pgoutput",
    "key.converter": "org.apache.kafka.connect.json.JsonConverter",
    "value.converter": "org.apache.kafka.connect.json.JsonConverter",
    "value.converter.replace.null.with.default": "false",
}
NO_SCHEMAS = {"key.converter.schemas.enable": "false", "value.converter.schemas.enable": "false"}
INTERVALS_AS_TEXT = {"interval.handling.mode": "string"}
ALL_AS_TEXT = {
    **INTERVALS_AS_TEXT,
    "decimal.handling.mode": "string",
    "time.precision.mode": "isostring",
}

TYPES = """
    CREATE EXTENSION citext;
    CREATE EXTENSION hstore;
    CREATE EXTENSION ltree;
    CREATE TYPE mood AS ENUM ('ok', 'sad');
    CREATE DOMAIN price AS numeric(8, 2);
"""

INSTANT = "timestamptz '1970-01-01 00:00Z' + (random() - 0.4) * interval '100000 days'"
AMOUNT = "((random() - 0.5) * 1e6)::numeric"
WORD = "left(md5(random()::text), 5) || E' é\"\\\\,'"
ADDRESS = "inet '10.0.0.0' + (random() * 1e6)::int"
NOISE = "(SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 400))"

# For each type, SQL expressions for its values.
COMMON = {
    "smallint": ["random() * 32767", "-32768"],
    "int DEFAULT 7": [AMOUNT],
    "bigint": ["random() * 9e18", "9223372036854775807"],
    "numeric(30, 4)": [f"{AMOUNT} * 1234567890123456789", "-0.0001", "0"],
    "numeric(9)": [AMOUNT],
    "numeric": [f"trim_scale({AMOUNT})", "1e40"],
    "price": [AMOUNT],
    "money": [AMOUNT],
    "real": [AMOUNT, "'NaN'", "1e-40"],
    "float8": ["random() / 3", "'-Infinity'", "1e300"],
    "boolean": ["random() < 0.5"],
    "text": [WORD, "''"],
    "varchar(12)": [WORD],
    "char(12)": [WORD],
    "citext": [f"upper({WORD})"],
    "uuid": ["gen_random_uuid()"],
    "bytea": ["uuid_send(gen_random_uuid())", "''"],
    "json": ["""' {"b":  1, "a": 2} '""", f"to_json({WORD})"],
    "jsonb": [f"jsonb_build_object({WORD}, {AMOUNT})", "'null'", "'12'", """'"[1]"'"""],
    "xml": ["xmlelement(name a, random())"],
    "hstore": [f"hstore(ARRAY[{WORD}, 'b'], ARRAY[{WORD}, NULL])", "''"],
    "date": [INSTANT, "'0044-03-15 BC'", "'infinity'", "'-infinity'"],
    "time": [f"({INSTANT})::time"],
    "time(3)": ["time '00:00' + random() * interval '23 hours'"],
    "timetz": [INSTANT],
    "timestamp": [INSTANT, "'infinity'", "'-infinity'"],
    "timestamp(3)": [INSTANT, "'infinity'", "'-infinity'"],
    "timestamptz": [INSTANT, "'infinity'", "'-infinity'", "'0044-03-15 BC'"],
    "interval": ["random() * interval '30 months -3 days'", "'-0.5 seconds'"],
    "inet": [ADDRESS, "'::1'"],
    "cidr": [f"set_masklen({ADDRESS}, 24)"],
    "macaddr": ["left(md5(random()::text), 12)"],
    "bit(1)": ["'1'", "'0'"],
    "mood": ["'ok'", "'sad'"],
    "ltree": ["'a.b'"],
    "point": ["point(random(), random())"],
    "tsvector": [f"to_tsvector({WORD})"],
    "int4range": ["int4range(0, (random() * 3)::int)"],
    "tstzrange": [f"tstzrange({INSTANT}, NULL)"],
    "daterange": [f"daterange('-infinity', ({INSTANT})::date)"],
    "int[]": [f"ARRAY[{AMOUNT}, NULL]", "'{}'"],
    "text[]": [f"ARRAY[{WORD}, NULL, 'NULL']"],
    "numeric(9, 2)[]": [f"ARRAY[{AMOUNT}]"],
    "timestamp[]": [f"ARRAY[{INSTANT}]"],
    "uuid[]": ["ARRAY[gen_random_uuid()]"],
    "jsonb[]": [f"ARRAY[to_jsonb({WORD}), '[1]']"],
    "mood[]": ["'{ok,sad}'"],
}
TOASTED = {
    "text": [NOISE],
    "jsonb": [f"jsonb_build_array({NOISE})"],
    "bytea": [f"decode({NOISE}, 'hex')"],
    "hstore": [f"hstore('a', {NOISE})"],
    "text[]": [f"ARRAY[{NOISE}]"],
    "bigint[]": ["ARRAY(SELECT random() * 9e18 FROM generate_series(1, 600))"],
    "uuid[]": ["ARRAY(SELECT gen_random_uuid() FROM generate_series(1, 300))"],
    "int": [AMOUNT],
}
# Only REPLICA IDENTITY FULL carries these, and any unchanged TOAST value through a key change.
WITHOUT_PLACEHOLDER = {"float8[]": ["ARRAY(SELECT random() FROM generate_series(1, 600))"]}
TABLES = {"common": COMMON, "toasted": TOASTED, "toasted_full": TOASTED | WITHOUT_PLACEHOLDER}


def create_tables(db):
    db.execute(TYPES)
    for table, kinds in TABLES.items():
        columns = ", ".join(f"c{number} {kind}" for number, kind in enumerate(kinds))
        db.execute(f"CREATE TABLE {table} (id int, part text, {columns}, PRIMARY KEY (id, part))")


def random_statement(rng):
    table = rng.choice(list(TABLES))
    values = {
        f"c{number}": f"({rng.choice([*choices * 4, 'NULL'])})::{kind.partition(' DEFAULT')[0]}"
        for number, (kind, choices) in enumerate(TABLES[table].items())
    }
    key, other = rng.sample(range(40), 2)
    changes = ", ".join(f"{name} = {values[name]}" for name in rng.sample(list(values), 2))
    row = ", ".join(values.values())
    is_free = f"{other} NOT IN (SELECT id FROM {table})"
    statements = [
        f"INSERT INTO {table} VALUES ({key}, 'é', {row}) ON CONFLICT DO NOTHING",
        f"UPDATE {table} SET {changes} WHERE id = {key}",
        f"DELETE FROM {table} WHERE id = {key}",
        f"UPDATE {table} SET id = {other} WHERE id = {key} AND {is_free}",
    ]
    return rng.choices(statements, [4, 4, 1, 0 if table == "toasted" else 2])[0]


def change_randomly(db, rng, count):
    with db.connect(autocommit=True) as connection:
        connection.execute("SELECT setseed(%s)", [rng.random()])
        for _ in range(count):
            connection.execute(random_statement(rng))


def create_topics(broker, prefix, tables, partitions):
    return {table: broker.create_topic(f"{prefix}.public.{table}", partitions) for table in tables}


def replica_pipelines(topics):
    return [
        {"topic": topic.name, "table": table, "format": "debezium", "merge": {"last": ["*"]}}
        for table, topic in topics.items()
    ]


def contents(db):
    return {
        (table, row["id"], column): value
        for table, kinds in TABLES.items()
        for row in db.records(
            f"SELECT id, {', '.join(f'c{i}::text' for i in range(len(kinds)))} FROM {table}"
        )
        for column, value in zip(["id", *kinds], row.values(), strict=True)
    }


@pytest.mark.parametrize(
    "settings", [INTERVALS_AS_TEXT, NO_SCHEMAS | ALL_AS_TEXT], ids=["schemas", "no_schemas"]
)
def test_a_replica_ends_identical(db, source, broker, new_daemon, use, settings):
    print(f"COALESCED_SEED={SEED}")
    rng = random.Random(SEED)
    create_tables(db)
    create_tables(source)
    source.execute("ALTER TABLE toasted_full REPLICA IDENTITY FULL")
    change_randomly(source, rng, 200)

    prefix = unique_name("source")
    topics = create_topics(broker, prefix, TABLES, partitions=3)
    daemon = new_daemon(*replica_pipelines(topics)).start()
    debezium = use(Debezium(broker, source, {prefix: DEFAULTS | settings}))
    change_randomly(source, rng, 1000)
    debezium.wait_until_sent()
    assert daemon.stop() == 0
    daemon.drain()

    assert [letter["reason"] for letter in db.dead_letters()] == []
    assert contents(db) == contents(source)
    assert len(contents(db)) > 1000
    toast = "SELECT pg_relation_size(reltoastrelid) FROM pg_class WHERE relname = 'toasted'"
    assert source.value(toast) > 0


def test_a_value_that_needs_its_schema_names_the_setting(db, source, broker, new_daemon, use):
    # The value, then the setting named without schemas, and with them.
    times, decimals = "time.precision.mode=isostring", "decimal.handling.mode=string"
    intervals, schemas = "interval.handling.mode=string", "schemas.enable=true"
    cases = {
        "numeric(8, 2)": ("-12.34", decimals, None),
        "numeric(8)": ("1234567", decimals, None),
        "numeric(8, 2)[]": ("{1.5}", decimals, None),
        "money": ("12.34", decimals, None),
        "date": ("2027-01-02", times, None),
        "time": ("12:00", times, None),
        "timestamp": ("2027-01-02 12:00", times, None),
        "interval": ("1 month", intervals, intervals),
        "bit(10)": ("0010000011", schemas, None),
        "numeric": ("-12.34", None, None),
    }
    columns = ", ".join(f"c{number} {kind}" for number, kind in enumerate(cases))
    source.execute(f"CREATE TABLE t (id int PRIMARY KEY, {columns})")
    for number, (value, *_) in enumerate(cases.values()):
        source.execute(f"INSERT INTO t (id, c{number}) VALUES (%s, %s)", [number, value])

    bare, wrapped = unique_name("bare"), unique_name("wrapped")
    topics = {name: broker.create_topic(f"{name}.public.t") for name in (bare, wrapped)}
    use(Debezium(broker, source, {bare: DEFAULTS | NO_SCHEMAS, wrapped: DEFAULTS}))
    for name, topic in topics.items():
        db.execute(f"CREATE TABLE {name} (id int PRIMARY KEY, {columns})")
        wait_until(lambda topic=topic: topic.end_offsets() == [len(cases)])
    new_daemon(*replica_pipelines(topics)).drain()

    reasons = {(each["topic"], each["kafka_offset"]): each["reason"] for each in db.dead_letters()}
    for number, (_, *remedies) in enumerate(cases.values()):
        for (table, topic), remedy in zip(topics.items(), remedies, strict=True):
            query = "SELECT r::text FROM {} r WHERE id = %s"
            if remedy:
                assert remedy in reasons[topic.name, number]
            else:
                copy = db.value(query.format(table), [number])
                assert copy == source.value(query.format("t"), [number])

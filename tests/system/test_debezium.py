"""The real Debezium connector streams a changing database, and the replicas end identical."""

import json
import os
import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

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
    "line": ["line(point(random(), 2), point(3, random()))"],
    "lseg": ["lseg(point(random(), 2), point(3, random()))"],
    "box": ["box(point(random(), 2), point(3, random()))"],
    "path": ["'[(1,2),(3,4.5),(0,0)]'", "'((1,2),(3,4.5),(0,0))'"],
    "polygon": ["polygon(5, circle(point(1, 2), random() + 1))"],
    "circle": ["circle(point(random(), 2), random())"],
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


def wait_for_remedy(daemon, pipeline, remedy):
    wait_until(lambda: re.search(f"{pipeline}.*{re.escape(remedy)}", daemon.log), remedy)
    daemon.wait_for_metric("coalesced_pipeline_state", 1, pipeline=pipeline, state="waiting")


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
    tables = [f"t{number}" for number in range(len(cases))]
    bare, wrapped = unique_name("bare"), unique_name("wrapped")
    topics, outcomes = {}, {}
    for table, (kind, (value, *remedies)) in zip(tables, cases.items(), strict=True):
        source.execute(f"CREATE TABLE {table} (id int PRIMARY KEY, v {kind})")
        source.execute(f"INSERT INTO {table} VALUES (1, %s)", [value])
        for name, remedy in zip((bare, wrapped), remedies, strict=True):
            db.execute(f"CREATE TABLE {name}_{table} (id int PRIMARY KEY, v {kind})")
            topics[f"{name}_{table}"] = broker.create_topic(f"{name}.public.{table}")
            outcomes[f"{name}_{table}"] = (table, remedy)
    use(Debezium(broker, source, {bare: DEFAULTS | NO_SCHEMAS, wrapped: DEFAULTS}))
    pipelines = [{**each, "name": each["table"]} for each in replica_pipelines(topics)]
    daemon = new_daemon(*pipelines).start()

    for copy, (table, remedy) in outcomes.items():
        if remedy:
            wait_for_remedy(daemon, copy, remedy)
        else:
            db.wait_for_rows(
                f"SELECT v::text FROM {copy}", source.rows(f"SELECT v::text FROM {table}")
            )
    assert not db.dead_letters()


FLATTENED = {
    "transforms": "flatten",
    "transforms.flatten.type": "io.debezium.transforms.ExtractNewRecordState",
    "transforms.flatten.delete.tombstone.handling.mode": "rewrite",
    "transforms.flatten.add.fields": "op,lsn",
    "transforms.flatten.replace.null.with.default": "false",
}
ACCOUNTS = "accounts (id int PRIMARY KEY, name text NOT NULL, balance numeric(9, 2), body text)"
ACCOUNT_WORK = [
    f"INSERT INTO accounts VALUES ({{key}}, 'new', 0, {NOISE}) ON CONFLICT DO NOTHING",
    *["UPDATE accounts SET balance = balance + 1.25 WHERE id = {key}"] * 3,
    "DELETE FROM accounts WHERE id = {key}",
]


@contextmanager
def under_load(source):
    """Keep changing the accounts whose id is below 100."""
    rng = random.Random(SEED)
    done = threading.Event()

    def write():
        with source.connect(autocommit=True) as connection:
            while not done.wait(0.02):
                connection.execute(rng.choice(ACCOUNT_WORK).format(key=rng.randrange(100)))

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write)
        try:
            yield
        finally:
            done.set()
        writing.result()


def test_a_replica_follows_snapshots_and_a_new_column(db, source, broker, new_daemon, use):
    source.execute(f"""
        CREATE TABLE {ACCOUNTS};
        INSERT INTO accounts SELECT id, 'old', id, {NOISE} FROM generate_series(0, 119) id;
        CREATE TABLE signals (id text PRIMARY KEY, type text, data text);
    """)
    enveloped, flattened = unique_name("enveloped"), unique_name("flattened")
    settings = DEFAULTS | {
        "signal.data.collection": "public.signals",
        "incremental.snapshot.chunk.size": "50",
    }
    connectors = {enveloped: settings, flattened: settings | NO_SCHEMAS | ALL_AS_TEXT | FLATTENED}
    pipelines = {
        enveloped: {"format": "debezium", "fields": [{"column": "lsn", "from": "/source/lsn"}]},
        flattened: {"tombstones": "delete", "unknown_fields": "wait"},
    }
    topics = {name: broker.create_topic(f"{name}.public.accounts", 3) for name in connectors}
    for name, topic in topics.items():
        db.execute(f"CREATE TABLE {ACCOUNTS.replace('accounts', name)}")
        db.execute(f"ALTER TABLE {name} ADD lsn bigint NOT NULL")
        pipelines[name] |= {"name": name, "topic": topic.name, "table": name, "order": "lsn"}
    daemon = new_daemon(*({**each, "merge": {"last": ["*"]}} for each in pipelines.values()))
    daemon.start()

    with under_load(source):
        debezium = use(Debezium(broker, source, connectors))
        # Only a further snapshot can bring back these rows, which the load leaves alone.
        for name in connectors:
            db.wait_for_rows(f"SELECT count(*) FROM {name} WHERE id >= 100", [(20,)])
            db.execute(f"DELETE FROM {name} WHERE id >= 100")
        request = json.dumps({"data-collections": ["public.accounts"]})
        source.execute("INSERT INTO signals VALUES ('again', 'execute-snapshot', %s)", [request])
        for name in connectors:
            db.wait_for_rows(f"SELECT count(*) FROM {name} WHERE id >= 100", [(20,)])

        source.execute("ALTER TABLE accounts ADD email text")
        source.execute("UPDATE accounts SET email = id || '@example.com' WHERE id >= 100")
        for name in connectors:
            wait_for_remedy(daemon, name, f"add a column for it to public.{name}")
            db.execute(f"ALTER TABLE {name} ADD email text")

    debezium.wait_until_sent()
    query = "SELECT id, name, balance, md5(body), email FROM {} ORDER BY id"
    for name in connectors:
        db.wait_for_rows(query.format(name), source.rows(query.format("accounts")))
    assert [letter["reason"] for letter in db.dead_letters()] == []

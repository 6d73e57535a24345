"""After a run of rows that exist, the daemon updates without reading first. It may be wrong."""

import random
from datetime import date
from decimal import Decimal

import pytest

from harness import Message, holding, wait_for_checkpoints, wait_until

KEYS = range(200)
ODD = 1000
MERGE = {
    "add": ["n", "price"],
    "count": ["hits"],
    "last": ["name"],
    "first": ["origin"],
    "min": ["low"],
    "max": ["seen"],
}
PIPELINE = {"table": "t", "version": "v", "merge": MERGE, "tombstones": "delete", "writers": 1}

pytestmark = pytest.mark.partitions(1)


@pytest.fixture(autouse=True)
def table(db):
    """Its trigger notes whether each transaction has read the table before it writes."""
    db.execute(f"""
        CREATE TABLE t (id int PRIMARY KEY, v smallint, n smallint, hits int, name text,
                        price numeric(6, 2) CHECK (price >= 0), origin json, low int, seen date);
        INSERT INTO t (id) SELECT generate_series(0, {KEYS.stop - 1});
        CREATE TABLE statements (number serial, is_unread boolean);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO statements (is_unread) VALUES (current_query() !~ 'xmin');
            RETURN NULL;
        END $$;
        CREATE TRIGGER note AFTER UPDATE ON t EXECUTE FUNCTION note()""")


def write(db, topic, messages):
    topic.produce(messages)
    wait_for_checkpoints(db, topic)


def last_write_was_unread(db):
    return db.value("SELECT is_unread FROM statements ORDER BY number DESC LIMIT 1")


@pytest.fixture
def daemon(db, topic, new_daemon):
    """One that has stopped reading its rows."""
    daemon = new_daemon(PIPELINE).start()
    write(db, topic, [{"id": key} for key in KEYS])
    write(db, topic, [{"id": 0}])
    assert last_write_was_unread(db)
    return daemon


def apply(row, event):
    for column, value in event.items():
        stored = row.get(column)
        if value is None and column != "name":
            continue
        if stored is None or column in ("id", "name"):
            row[column] = value
        elif column in ("n", "price"):
            row[column] = stored + value
        elif column != "origin":
            row[column] = (min if column == "low" else max)(stored, value)


def test_every_rule_gives_what_it_would_with_a_read(db, topic, daemon):
    rng = random.Random(1)
    rows = {key: {} for key in KEYS}
    for _ in range(4):
        events = []
        for key in rng.choices(KEYS, k=150):
            fields = {
                "n": rng.randint(-99, 99),
                "price": Decimal(rng.randrange(999)) / 100,
                "name": str(rng.random()),
                "origin": {"from": rng.randrange(9)},
                "low": rng.randrange(99),
                "seen": date(2027, 1, rng.randint(1, 31)),
            }
            given = {
                name: rng.choice([value] * 3 + [None])
                for name, value in fields.items()
                if rng.random() < 0.5
            }
            apply(rows[key], given)
            events.append(
                {"id": key}
                | {
                    name: str(value) if isinstance(value, Decimal | date) else value
                    for name, value in given.items()
                }
            )
        write(db, topic, events)
        assert last_write_was_unread(db)
    columns = ["n", "price", "name", "origin", "low", "seen"]
    assert db.rows(f"SELECT {', '.join(columns)} FROM t ORDER BY id") == [
        tuple(row.get(column) for column in columns) for row in rows.values()
    ]
    assert db.value("SELECT sum(hits) FROM t") == len(KEYS) + 1 + 4 * 150
    assert db.value("SELECT sum(v) FROM t") == daemon.metric("coalesced_rows_written_total")


@pytest.mark.parametrize(
    ("stored", "events", "row", "refused"),
    [
        pytest.param(None, [{"n": 2}], [(0, 2, 0)], [], id="is missing"),
        pytest.param("1, 5, 5", [None], [], [], id="is deleted"),
        pytest.param("1, 5, 5", [None, {"n": 2}], [(0, 2, 0)], [], id="is made anew"),
        pytest.param("32767, 5, 5", [{"n": 1}], [(-32768, 6, 5)], [], id="has the last version"),
        pytest.param(
            "1, 32700, 5",
            [{"n": 99}, {"n": -99}],
            [(2, 32601, 5)],
            ["22003"],
            id="overflows on the way",
        ),
        pytest.param("1, 5, 5", [{"n": 30000}], [(2, 30005, 5)], [], id="gets a large sum"),
        pytest.param("1, 5, 5", [{"price": -4}], [(2, 5, 1)], [], id="stays within a bound"),
        pytest.param(
            "1, 5, 5",
            [{"price": -6}, {"price": 9}],
            [(2, 5, 14)],
            ["23514"],
            id="breaks a bound on the way",
        ),
    ],
)
def test_a_row_that_is_not_as_presumed(db, topic, daemon, stored, events, row, refused):
    if stored:
        db.execute(f"INSERT INTO t (id, v, n, price) VALUES ({ODD}, {stored})")
    write(db, topic, [{"id": 1, "n": 1}, *(Message(event, key=ODD) for event in events)])
    assert db.rows(f"SELECT v, n, price FROM t WHERE id = {ODD}") == row
    assert db.rows("SELECT n, hits FROM t WHERE id = 1") == [(1, 2)]
    assert [sqlstate for _, sqlstate in db.refusals()] == refused
    assert daemon.metric("coalesced_conflicts_total") == 0


def test_no_rivals_update_is_lost(db, topic, daemon):
    with holding(db, "SELECT FROM t WHERE id = 2 FOR UPDATE"):
        db.execute("UPDATE t SET n = 100, v = v + 1 WHERE id = 1")
        topic.produce([{"id": 1, "n": 1}, {"id": 2, "n": 1}])
        wait_until(lambda: db.value("SELECT n FROM t WHERE id = 1") == 101)
    wait_for_checkpoints(db, topic)
    assert db.rows("SELECT v, n FROM t WHERE id IN (1, 2) ORDER BY id") == [(3, 101), (2, 1)]

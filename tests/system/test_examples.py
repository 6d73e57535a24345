"""The jobs in config/examples, run from their own files."""

import json
import random
import re
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from harness import Debezium, repeating, wait_for_checkpoints
from harness.examples import Example
from harness.paths import ROOT


@pytest.fixture
def job(new_daemon):
    return lambda name: Example(ROOT / "config/examples" / name, new_daemon())


def test_posts(db, job):
    job("posts").run()
    assert db.rows("SELECT post_id, views, likes, is_pinned FROM blog_poststats ORDER BY 1") == [
        (7, 4, 0, False),
        (8, 1, 1, False),
    ]
    assert db.rows("SELECT post_id, day, views, likes FROM blog_dailystats ORDER BY 1, 2") == [
        (7, date(2027, 3, 1), 3, 1),
        (7, date(2027, 3, 2), 1, -1),
        (8, date(2027, 3, 1), 1, 0),
        (8, date(2027, 3, 2), 0, 1),
    ]
    assert not db.refusals()


def test_stock_beside_an_application(db, job):
    stock = job("stock")
    start = db.value("SELECT now()")
    stock.run()
    query = "SELECT sku, on_hand, shelf, version > 0, updated_at > %s FROM stock ORDER BY sku"
    assert db.rows(query, [start]) == [
        ("KETTLE", 11, "A1", True, True),
        ("MUG", 37, "B3", True, True),
    ]
    assert db.refusals() == [(1, "23514"), (4, "02000")]

    found = []

    def find_a_mug(connection):
        row = connection.execute("SELECT on_hand, version FROM stock WHERE sku = 'MUG'").fetchone()
        update = """UPDATE stock SET on_hand = %s + 1, version = version + 1
                    WHERE sku = 'MUG' AND version = %s"""
        found.append(connection.execute(update, row).rowcount)

    topic = stock.topics["stock-movements"]
    stock.daemon.start()
    with repeating(db, find_a_mug):
        for _ in range(3):
            topic.produce([{"sku": "MUG", "quantity": n} for n in (3, -1)] * 100, key="sku")
            wait_for_checkpoints(db, topic)
    assert sum(found) > 0
    assert db.value("SELECT on_hand FROM stock WHERE sku = 'MUG'") == 37 + 600 + sum(found)


def test_devices(db, job):
    job("devices").run()
    first, second = (row[1:] for row in db.rows("TABLE device_shadows ORDER BY device_id"))
    state = {"battery": 80, "door": {"open": False, "locked": False}}
    at = datetime(2027, 3, 1, 9, 2, tzinfo=UTC)
    assert first == (at, "2.1", state, ["tamper", "battery"], 9, 3)
    assert second == (at.replace(minute=5), "2.1", {"battery": 55}, ["jam"], 55, 2)
    assert not db.refusals()


def test_billing(db, job):
    billing = job("billing")
    nine, ten = (datetime(2027, 3, 1, hour, tzinfo=UTC) for hour in (9, 10))
    for _ in range(2):
        billing.run()
        assert db.rows("TABLE usage_hours ORDER BY account_id, hour") == [
            (42, "storage", nine, Decimal("0.3"), Decimal("0.0069"), 2),
            (42, "storage", ten, Decimal("1.5"), Decimal("0.0345"), 1),
            (77, "egress", nine, 9007199254740993, Decimal("90071992547.40993"), 1),
        ]
    assert db.refusals() == [(5, "22003"), (12, "22003")]


def test_replica_of_the_sample_events(db, job):
    replica = job("replica")
    for name, topic in replica.topics.items():
        table = name.removeprefix("shop.public.")
        topic.produce(e for e in replica.events if json.loads(e)["source"]["table"] == table)
    replica.daemon.drain()
    assert db.rows("TABLE customers") == [(1, "Corner Bakery Ltd", {"tier": "gold"})]
    placed = datetime(2027, 3, 1, 9, tzinfo=UTC)
    assert db.rows("TABLE orders") == [(10, 1, "paid", placed, date(2027, 3, 4))]
    assert db.rows("TABLE order_lines") == [(10, 1, "FLOUR-25", 4, Decimal("18.90"))]
    assert not db.refusals()


SHOP_WORK = [
    """INSERT INTO customers VALUES ({new}, 'name', '{{"since": {new}}}')""",
    "INSERT INTO orders SELECT {new}, id, 'new', now(), current_date FROM customers {any}",
    "INSERT INTO orders SELECT {new}, id, 'new', now() FROM customers {any}",
    "INSERT INTO order_lines SELECT id, {new}, 'sku', 1, random() * 100 FROM orders {any}",
    "INSERT INTO order_lines SELECT id, {new}, 'sku', 2, random() * 100 FROM orders {any}",
    "UPDATE orders SET status = 'paid' WHERE id = (SELECT id FROM orders {any})",
    "UPDATE customers SET id = {new} WHERE id = (SELECT id FROM customers {any})",
    """DO $$ DECLARE reused bigint; BEGIN
           DELETE FROM customers WHERE id = (SELECT id FROM customers {any})
               RETURNING id INTO reused;
           INSERT INTO customers VALUES (coalesce(reused, {new}), 'back');
           INSERT INTO orders VALUES ({new}, coalesce(reused, {new}), 'new', now());
       END $$""",
    "DELETE FROM orders WHERE id = (SELECT id FROM orders {any})",
    "DELETE FROM customers WHERE {new} % 3 = 0 AND id = (SELECT id FROM customers {any})",
]


@pytest.mark.real_kafka
def test_replica_of_a_live_database(db, source, broker, job, use):
    replica = job("replica")
    source.execute(
        re.sub(r"REFERENCES \w+", r"\g<0> ON DELETE CASCADE ON UPDATE CASCADE", replica.schema)
    )
    properties = (replica.folder / "connector.properties").read_text()
    settings = dict(re.findall(r"^([\w.]+)=(.*)", properties, re.MULTILINE))
    debezium = use(Debezium(broker, source, {replica.prefix + settings["name"]: settings}))
    replica.daemon.start()

    rng = random.Random(1)
    with source.connect(autocommit=True) as connection:
        for number in range(2000):
            connection.execute(
                rng.choice(SHOP_WORK).format(new=number, any="ORDER BY random() LIMIT 1")
            )
    debezium.wait_until_sent()
    for topic in replica.topics.values():
        wait_for_checkpoints(db, topic)
    assert not db.refusals()
    for table in ("customers", "orders", "order_lines"):
        query = f"TABLE {table} ORDER BY 1, 2"
        assert db.rows(query) == source.rows(query) != []

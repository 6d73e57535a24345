"""strategy = "pessimistic": rows are locked in key order, then written."""

import pytest
from probes import LOCK_WAITS

from harness import Feed, Gate, holding, repeating, verify_totals, wait_for_checkpoints, wait_until

PIPELINE = {**Feed.PIPELINE, "strategy": "pessimistic"}


@pytest.fixture(autouse=True)
def totals(db):
    db.execute(Feed.TABLE)


def test_rows_are_locked_before_the_write_yet_can_be_referenced(db, topic, new_daemon):
    db.execute("INSERT INTO totals (id) VALUES (1), (2), (3)")
    db.execute("CREATE TABLE orders (total bigint REFERENCES totals)")
    gate = Gate(db).place("BEFORE UPDATE ON totals")
    topic.produce([{"id": 3, "amount": 5}, {"id": 1, "amount": 7}])
    new_daemon(PIPELINE).start()

    gate.wait_for_arrivals()
    assert db.rows("SELECT id FROM totals FOR NO KEY UPDATE SKIP LOCKED") == [(2,)]
    db.execute("SET lock_timeout = '5s'; INSERT INTO orders VALUES (1)")
    gate.open()
    db.wait_for_rows("SELECT amount, version FROM totals ORDER BY id", [(7, 1), (0, 0), (5, 1)])


def test_a_writer_that_locks_in_key_order_meets_no_deadlock(db, topic, new_daemon):
    db.execute("INSERT INTO totals (id) SELECT generate_series(20, 1, -1)")

    daemon = new_daemon({**PIPELINE, "window": "5ms"}).start()
    wait_until(lambda: daemon.metric("coalesced_partitions"))
    with Feed(topic, keys=20, rate=5000, seconds=1.5) as feed, db.connect() as rival:
        # Look for a deadlock before the daemon's own short wait can end it.
        rival.execute("SET deadlock_timeout = '1ms'")
        while feed.running:
            for key in (1, 20):
                rival.execute("SELECT FROM totals WHERE id = %s FOR UPDATE", [key])
            rival.commit()
        wait_for_checkpoints(db, topic)
        verify_totals(db, feed)


def test_a_row_that_others_update_constantly_gets_every_event(db, topic, new_daemon):
    db.execute("INSERT INTO totals (id) VALUES (1)")
    sales = []

    def sell(connection):
        connection.execute("UPDATE totals SET amount = amount - 1; SELECT pg_sleep(0.005)")
        sales.append(1)

    new_daemon(PIPELINE).start()
    with repeating(db, sell, connections=4):
        for events in range(100, 600, 100):
            topic.produce([{"id": 1, "amount": 3}] * 100)
            db.wait_for_rows("SELECT events FROM totals", [(events,)])

    assert db.value("SELECT amount FROM totals") == 3 * 500 - len(sales)


def test_a_held_row_is_waited_for_at_once_while_other_keys_flow(db, topic, new_daemon):
    db.execute("INSERT INTO totals (id) VALUES (1), (2)")
    amounts = "SELECT amount FROM totals ORDER BY id"
    new_daemon({**PIPELINE, "retry": {"attempts": 1000}}).start()

    with holding(db, "UPDATE totals SET amount = 100 WHERE id = 1"):
        topic.produce([{"id": 1, "amount": 1}, {"id": 2, "amount": 2}, {"id": 3, "amount": 3}])
        db.wait_for_rows(amounts, [(0,), (2,), (3,)])
        wait_until(lambda: db.value(LOCK_WAITS))
        topic.produce([{"id": 1, "amount": 10}, {"id": 2, "amount": 20}])
        db.wait_for_rows(amounts, [(0,), (22,), (3,)])

    db.wait_for_rows(amounts, [(111,), (22,), (3,)])

"""strategy = "advisory": each write holds a lock that application code can take too."""

import pytest
from probes import LOCK_WAITS

from harness import Feed, Gate, holding, repeating, verify_totals, wait_for_value, wait_until

PIPELINE = {**Feed.PIPELINE, "strategy": "advisory", "advisory": {"key": "id + 1000"}}
AMOUNTS = "SELECT id, amount FROM totals ORDER BY id"
LOCK_IS_FREE = "SELECT pg_try_advisory_xact_lock(1001)"


@pytest.fixture(autouse=True)
def totals(db):
    db.execute(Feed.TABLE)
    db.execute("INSERT INTO totals (id) VALUES (1)")


@pytest.mark.parametrize("function", ["pg_advisory_xact_lock", "pg_advisory_lock_shared"])
def test_the_applications_lock_holds_back_only_its_keys(db, topic, new_daemon, function):
    topic.produce({"id": key, "amount": key} for key in (1, 2, 3))

    with holding(db, f"SELECT {function}(1001), {function}(1002)"):
        new_daemon(PIPELINE).start()
        wait_until(lambda: db.value(LOCK_WAITS))
        topic.produce({"id": key, "amount": 10} for key in (1, 2, 3))
        db.wait_for_rows(AMOUNTS, [(1, 0), (3, 13)])

    db.wait_for_rows(AMOUNTS, [(1, 11), (2, 12), (3, 13)])


def test_the_lock_is_only_tried_until_the_attempts_are_used_up(db, topic, new_daemon):
    topic.produce([{"id": 1, "amount": 5}])

    with holding(db, "SELECT pg_advisory_xact_lock(1001)"):
        daemon = new_daemon({**PIPELINE, "retry": {"attempts": 9, "backoff": "5ms"}}).start()
        wait_until(lambda: db.value(LOCK_WAITS))
        assert daemon.metric("coalesced_conflicts_total") >= 9

    db.wait_for_rows(AMOUNTS, [(1, 5)])


def test_an_application_that_relies_on_the_lock_alone_loses_no_update(db, topic, new_daemon):
    sales = []

    def read_then_overwrite(connection):
        with connection.transaction():
            connection.execute("SELECT pg_advisory_xact_lock(1001)")
            amount, _ = connection.execute("SELECT amount, pg_sleep(0.005) FROM totals").fetchone()
            connection.execute("UPDATE totals SET amount = %s", [amount - 1])
        sales.append(1)

    new_daemon(PIPELINE).start()
    with repeating(db, read_then_overwrite, connections=3):
        for events in range(100, 600, 100):
            topic.produce([{"id": 1, "amount": 3}] * 100)
            db.wait_for_rows("SELECT events FROM totals", [(events,)])

    assert db.rows(AMOUNTS) == [(1, 3 * 500 - len(sales))]


def test_a_writer_that_ignores_the_lock_loses_no_update_either(db, topic, new_daemon):
    topic.produce([{"id": 1, "amount": 5}, {"id": 2, "amount": 6}])

    with holding(db, "UPDATE totals SET amount = 100"):
        new_daemon(PIPELINE).start()
        db.wait_for_rows(AMOUNTS, [(1, 0), (2, 6)])

    db.wait_for_rows(AMOUNTS, [(1, 105), (2, 6)])


@pytest.mark.parametrize("mishap", ["kill", "freeze"])
def test_an_instance_that_stops_in_mid_write_lets_go(db, topic, new_daemon, mishap):
    gate = Gate(db).place("BEFORE UPDATE ON totals")
    topic.produce([{"id": 1, "amount": 5}])
    daemon = new_daemon(PIPELINE, database={"timeout": "3s"}).start()
    gate.wait_for_arrivals()
    assert not db.value(LOCK_IS_FREE)

    getattr(daemon, mishap)()
    gate.open()
    wait_for_value(lambda: db.value(LOCK_IS_FREE), True)

    daemon.thaw() if mishap == "freeze" else daemon.start()
    topic.produce([{"id": 1, "amount": 10}])
    db.wait_for_rows("SELECT events, amount FROM totals", [(2, 15)])


def test_the_expression_may_use_several_columns_and_give_keys_one_lock(db, topic, new_daemon):
    db.execute('CREATE TABLE seats ("Hall" text, seat int, n int, PRIMARY KEY ("Hall", seat))')
    seats = "TABLE seats ORDER BY 1, 2"
    lock = {"key": 'hashtextextended("Hall", seat / 10)'}
    topic.produce({"Hall": hall, "seat": seat} for hall in "ab" for seat in (1, 2, 11))

    with holding(db, "SELECT pg_advisory_xact_lock(hashtextextended('a', 0))"):
        new_daemon(
            {"table": "seats", "merge": {"count": ["n"]}, "strategy": "advisory", "advisory": lock}
        ).start()
        db.wait_for_rows(seats, [("a", 11, 1), ("b", 1, 1), ("b", 2, 1), ("b", 11, 1)])

    db.wait_for_rows(seats, [(hall, seat, 1) for hall in "ab" for seat in (1, 2, 11)])


def test_more_keys_than_the_servers_lock_table_holds(private_postgres, db, topic, new_daemon):
    with Feed(topic, count=30_000, keys=30_000, distinct=True) as feed:
        feed.wait()
        new_daemon({**PIPELINE, "window": "1h"}).drain()
        verify_totals(db, feed)
    assert "out of shared memory" not in private_postgres.log


@pytest.mark.parametrize(
    ("advisory", "hint"),
    [(None, "advisory"), ({"key": "sku"}, "sku"), ({"key": "now()"}, "advisory.key")],
    ids=["absent", "unknown column", "not a bigint"],
)
def test_check_finds_an_unusable_expression(new_daemon, advisory, hint):
    assert hint in new_daemon({**PIPELINE, "advisory": advisory}).findings()

"""A Hibernate application with @Version and a pooled sequence writes the same table."""

import re

import pytest

from harness import Feed, Service, maven, wait_for_checkpoints, wait_until
from harness.kafka import QUICK_JVM
from harness.paths import ROOT
from harness.service import LOOPBACK

HOT_ITEMS = 2


class Shop(Service):
    """The application in tests/hibernate."""

    def __init__(self, db, optimizer):
        super().__init__()
        url = f"jdbc:postgresql://{LOOPBACK}:{db.port}/{db.name}?user={db.user}"
        self.arguments = [url, optimizer, str(HOT_ITEMS)]

    def command(self):
        classpath = maven.classpath(ROOT / "tests" / "hibernate")
        return ["java", *QUICK_JVM, "-cp", classpath, "Shop", *self.arguments]

    def ready(self):
        return "open" in self.log.splitlines()

    def finish(self):
        """Return how many sales and listings it has committed."""
        self.process.tell("stop")
        assert self.process.wait() == 0
        return map(int, re.search(r"sales=(\d+) listings=(\d+)", self.log).groups())


@pytest.mark.real_kafka
@pytest.mark.parametrize(
    ("optimizer", "strategy"), [("pooled", "optimistic"), ("pooled-lo", "pessimistic")]
)
def test_no_update_is_lost_and_no_id_collides(db, topic, use, new_daemon, optimizer, strategy):
    shop = use(Shop(db, optimizer))
    # Without this index a collision would be retried with another id, and go unseen.
    db.execute("ALTER TABLE items DROP CONSTRAINT items_pkey; CREATE INDEX ON items (id)")
    new_daemon(
        {
            "table": "items",
            "key": ["sku"],
            "version": "version",
            "window": "10ms",
            "strategy": strategy,
            "merge": {"count": ["sold"]},
            "ids": {"column": "id", "sequence": "items_seq", "optimizer": optimizer},
        }
    ).start()

    sale = {"value": '{"sku":$key}', "rate": 500}
    hot = use(Feed(topic, keys=HOT_ITEMS, **sale))
    new = use(Feed(topic, first_key=1000, keys=1_000_000, distinct=True, **sale))
    turns_at_the_sequence = """
        SELECT count(*) FROM (SELECT sign(sku) <> lag(sign(sku)) OVER (ORDER BY id) AS is_turn
                              FROM items) AS neighbours WHERE is_turn"""
    wait_until(lambda: not shop.running or shop.log.count("version conflict") >= 20)
    wait_until(lambda: not shop.running or db.value(turns_at_the_sequence) >= 10)
    sales, listings = shop.finish()
    hot.stop()
    new.stop()

    wait_for_checkpoints(db, topic)
    assert db.value("SELECT sum(sold) FROM items") == sales + sum(topic.end_offsets())
    assert db.value("SELECT count(*) FROM items WHERE sku < 0") == listings
    assert db.value("SELECT count(*) - count(DISTINCT id) FROM items") == 0
    assert db.dead_letters() == []

"""Exactly once through a failover to an older state, and through a pooler, with every strategy."""

import pytest

from harness import STRATEGIES, Ledger, PgBouncer, Proxy, Standby

pytestmark = pytest.mark.partitions(3)


@pytest.fixture
def ledger(db, topic):
    return Ledger(db, topic)


@pytest.fixture
def standby(private_postgres, ledger, use):
    return use(Standby(private_postgres))


def leave_behind(standby, ledger):
    """Have the daemon write events that the standby misses, though it has their entries."""
    ledger.send()
    ledger.verify()
    missed = ledger.book(count=1000, keys=200)
    standby.catch_up()
    standby.pause()
    ledger.topic.produce(missed, key="id")
    ledger.verify()


def test_a_promoted_standby_gets_what_it_missed(db, ledger, standby, new_daemon):
    hosts = f"host=127.0.0.1,127.0.0.1 port={standby.port},{db.port}"
    new_daemon(
        *ledger.pipelines, database={"url": f"{hosts} dbname={db.name} user={db.user}"}
    ).start()
    leave_behind(standby, ledger)

    standby.primary.crash()
    ledger.db = db.at(standby.port)
    assert list(ledger.wrong_rows()) == list(STRATEGIES)
    standby.promote()
    ledger.verify()  # With no new event to prompt it.
    ledger.send()
    ledger.verify()


def test_a_pooler_hides_a_failover_to_an_older_state(db, ledger, standby, new_daemon, use):
    """The daemon's own connections stay open, so only the checkpoints can tell it."""
    with Proxy(db) as proxy:
        pooler = use(PgBouncer(proxy.db, {"server_login_retry": 0.1}))
        daemon = new_daemon(*ledger.pipelines, db=pooler.db).start()
        leave_behind(standby, ledger)

        standby.promote()
        ledger.db = db.at(standby.port)
        daemon.freeze()
        proxy.target_port = standby.port
        proxy.cut()
        daemon.thaw()
        ledger.send(keys=10)
        ledger.verify()


def test_many_writes_through_pgbouncer_in_transaction_mode(db, ledger, new_daemon, use):
    # Few server sessions, taken in turn and wiped after each transaction.
    pooler = use(
        PgBouncer(
            db, {"default_pool_size": 3, "server_round_robin": 1, "server_reset_query_always": 1}
        )
    )
    daemon = new_daemon(*ledger.pipelines, db=pooler.db, defaults={"window": "5ms"}).start()
    while daemon.metric("coalesced_transactions_total") < 200:
        ledger.send(count=50)
    ledger.verify()
    assert daemon.metric("coalesced_restarts_total") == 0

    pooler.kill()
    ledger.send()
    pooler.start()
    ledger.verify()

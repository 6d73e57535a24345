"""Real servers and the real daemon, for the system tests, the demo, the benchmark and the soak.

Everything runs on loopback, in temporary folders, and is gone after its `with` block:

    with Postgres() as postgres, Kafka() as kafka:
        db = postgres.create_database()
        db.execute("CREATE TABLE posts (id int PRIMARY KEY, likes int)")
        topic = kafka.create_topic()
        topic.produce([{"id": 7, "likes": 1}, {"id": 7, "likes": 2}])
        with Daemon(topic, db, {"table": "posts", "merge": {"add": ["likes"]}}) as daemon:
            daemon.drain()
        assert db.rows("TABLE posts") == [(7, 3)]
"""

from .broker import Broker, Message, Topic
from .daemon import Daemon, run_command
from .database import Database
from .embedded_broker import EmbeddedBroker
from .feed import Feed, verify_totals
from .kafka import Kafka
from .pgbouncer import PgBouncer
from .postgres import Postgres, Standby
from .process import Process
from .proxy import Proxy
from .service import Service, unique_name, unwind_on_termination
from .waiting import wait_for_value, wait_until

__all__ = [
    "Broker",
    "Daemon",
    "Database",
    "EmbeddedBroker",
    "Feed",
    "Kafka",
    "Message",
    "PgBouncer",
    "Postgres",
    "Process",
    "Proxy",
    "Service",
    "Standby",
    "Topic",
    "run_command",
    "unique_name",
    "unwind_on_termination",
    "verify_totals",
    "wait_for_value",
    "wait_until",
]

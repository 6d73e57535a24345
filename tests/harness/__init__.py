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
from .checkpoints import wait_for_checkpoints
from .daemon import Daemon, run_command
from .database import Database
from .debezium import Debezium
from .embedded_broker import EmbeddedBroker
from .feed import Feed, verify_totals
from .gate import Gate
from .kafka import Kafka
from .kafka_cluster import KafkaCluster
from .ledger import STRATEGIES, Ledger, create_totals
from .pgbouncer import PgBouncer
from .postgres import Postgres, Standby
from .proxy import Proxy
from .rivals import holding, repeating, versioned_update
from .service import Service, unique_name, unwind_on_termination
from .story import Refused, play
from .waiting import wait_for_growth, wait_for_value, wait_until

__all__ = [
    "STRATEGIES",
    "Broker",
    "Daemon",
    "Database",
    "Debezium",
    "EmbeddedBroker",
    "Feed",
    "Gate",
    "Kafka",
    "KafkaCluster",
    "Ledger",
    "Message",
    "PgBouncer",
    "Postgres",
    "Proxy",
    "Refused",
    "Service",
    "Standby",
    "Topic",
    "create_totals",
    "holding",
    "play",
    "repeating",
    "run_command",
    "unique_name",
    "unwind_on_termination",
    "verify_totals",
    "versioned_update",
    "wait_for_checkpoints",
    "wait_for_growth",
    "wait_for_value",
    "wait_until",
]

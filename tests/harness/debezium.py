"""Debezium's PostgreSQL connector, on a standalone Kafka Connect worker."""

from collections.abc import Mapping
from pathlib import Path

from . import maven
from .broker import Broker
from .database import Database
from .kafka import QUICK_JVM
from .process import Command
from .service import LOOPBACK, Service
from .waiting import wait_until

_JSON = "org.apache.kafka.connect.json.JsonConverter"


class Debezium(Service):
    """Streams `source`, whose server needs wal_level=logical, once for each of `connectors`.

    These map a name to further settings. Table t goes to the topic <name>.public.t, which gets
    three partitions unless it exists. It is ready when every connector has taken its snapshot.
    """

    def __init__(
        self, broker: Broker, source: Database, connectors: Mapping[str, Mapping[str, str]]
    ) -> None:
        self._classpath = maven.classpath(Path(__file__).with_name("debezium_server"))
        super().__init__()
        self._source = source
        self._connectors = connectors
        self._worker = {
            "bootstrap.servers": broker.bootstrap,
            "listeners": f"http://{LOOPBACK}:{self.reserve_port()}",
            "key.converter": _JSON,
            "value.converter": _JSON,
            "offset.storage.file.filename": self.folder / "offsets",
            "offset.flush.interval.ms": 100,
            "plugin.discovery": "service_load",
        }

    def command(self) -> Command:
        files = [self.write_properties("worker", self._worker)]
        for name, settings in self._connectors.items():
            place = {
                "name": name,
                "topic.prefix": name,
                "slot.name": name,
                "publication.name": name,
                "topic.creation.default.partitions": 3,
                "topic.creation.default.replication.factor": 1,
                "status.update.interval.ms": 100,
                "poll.interval.ms": 50,
                "database.hostname": LOOPBACK,
                "database.port": self._source.port,
                "database.user": self._source.user,
                "database.dbname": self._source.name,
            }
            files.append(self.write_properties(name, {**settings, **place}))
        main = "org.apache.kafka.connect.cli.ConnectStandalone"
        return ["java", *QUICK_JVM, "-classpath", self._classpath, main, *files]

    def ready(self) -> bool:
        streaming = self._source.value("SELECT count(*) FROM pg_replication_slots WHERE active")
        return bool(streaming == len(self._connectors))

    def wait_until_sent(self) -> None:
        """Wait until all that the source has committed is in Kafka."""
        end = self._source.value("SELECT pg_current_wal_insert_lsn()")
        # A slot is confirmed only as far as an event that was sent, so each look causes one.
        query = """SELECT bool_and(confirmed_flush_lsn >= %s),
                          pg_logical_emit_message(true, 'x', '')
                   FROM pg_replication_slots"""
        wait_until(lambda: self._source.value(query, [end]), "Debezium to catch up")

"""Apache Kafka: one KRaft node."""

import base64
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

from . import maven
from .broker import MAX_MESSAGE_BYTES, Broker
from .process import Command, run_checked
from .service import LOOPBACK, Service

QUICK_JVM = ("-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData")

_SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    "message.max.bytes": MAX_MESSAGE_BYTES,
    # One node, and no waiting for others.
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.min.isr": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 500,
    # After a kill, the node cannot register again until its old session has expired.
    "broker.heartbeat.interval.ms": 250,
    "broker.session.timeout.ms": 4000,
    # Nothing expires unless its topic says so, and then within a test's time.
    "log.retention.ms": -1,
    "log.cleaner.backoff.ms": 500,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    "log.retention.check.interval.ms": 1000,
    "log.initial.task.delay.ms": 1000,
}


def kafka_classpath() -> str:
    """Download Kafka and its tools unless they are cached. Raises `maven.MavenError`."""
    return maven.classpath(Path(__file__).with_name("kafka_server"))


def new_cluster_id() -> str:
    return base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")


class Kafka(Service, Broker):
    """A new cluster. `settings` override server.properties, from the next start when changed.

    `listeners` adds ports beside the plain one, by name and protocol: {"SECURE": "SASL_SSL"}
    listens at `.addresses["SECURE"]`. `format_options` go to the storage tool (--add-scram).
    The default `jvm` options favour a quick start over peak speed.
    """

    def __init__(
        self,
        settings: Mapping[str, object] | None = None,
        listeners: Mapping[str, str] | None = None,
        format_options: Sequence[str] = (),
        jvm: Sequence[str] = QUICK_JVM,
    ) -> None:
        self._java = ["java", *jvm, "-classpath", kafka_classpath()]
        Service.__init__(self)
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self.addresses = {name: f"{LOOPBACK}:{self.reserve_port()}" for name in protocols}
        Broker.__init__(self, self.addresses["PLAINTEXT"])
        self.data = self.folder / "data"
        self.settings = {
            **_SETTINGS,
            "log.dirs": self.data,
            "listeners": ",".join(f"{name}://{at}" for name, at in self.addresses.items()),
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            **(settings or {}),
        }
        self.cluster_id: str | None = None
        """Set it before the start to join other nodes."""
        self._format_options = format_options
        self._log_start = 0

    def command(self) -> Command:
        """A node without `.data`, new or wiped, becomes a cluster with a new id."""
        config = self.write_properties("server", self.settings)
        if not self.data.exists():
            cluster = self.cluster_id or new_cluster_id()
            options = [f"--config={config}", f"--cluster-id={cluster}", *self._format_options]
            run_checked([*self._java, "kafka.tools.StorageTool", "format", *options])
        self._log_start = len(self.log)
        return [*self._java, "kafka.Kafka", config]

    def ready(self) -> bool:
        return "Kafka Server started" in self.log[self._log_start :]

    def allow(self, operation: str, topic: str) -> None:
        """Add an ACL that lets everyone do that to the topic."""
        run_checked([
            *self._java, "org.apache.kafka.tools.AclCommand", "--add",
            f"--bootstrap-server={self.bootstrap}", "--allow-principal=User:*",
            f"--operation={operation}", f"--topic={topic}",
        ])  # fmt: skip

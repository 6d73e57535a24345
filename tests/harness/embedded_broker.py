"""librdkafka's mock cluster, which needs no Java."""

from .broker import Broker
from .paths import TOOLS
from .process import Command
from .service import Service


class EmbeddedBroker(Service, Broker):
    """Keeps the last 5 MiB of each partition, in memory. A group's first join takes 3 s."""

    def command(self) -> Command:
        return [TOOLS / "embedded-broker"]

    def ready(self) -> bool:
        self.bootstrap, complete, _ = self.log.partition("\n")
        return bool(complete)

    def _create(self, name: str, partitions: int, config: dict[str, str]) -> None:
        assert not config, "the embedded broker has no topic settings"
        self.process.tell(f"{name} {partitions}")
        self.wait_for_log(f"created {name}\n")

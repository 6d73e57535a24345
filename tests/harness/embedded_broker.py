"""librdkafka's mock cluster, which needs no Java."""

from .broker import Broker
from .paths import TOOLS
from .process import Command
from .service import Service
from .waiting import wait_until


class EmbeddedBroker(Service, Broker):
    """Keeps the last 5 MiB of each partition, in memory. A group's first join takes 3 s."""

    def __init__(self, brokers: int = 1) -> None:
        Service.__init__(self)
        self._brokers = brokers

    def command(self) -> Command:
        return [TOOLS / "embedded-broker", str(self._brokers)]

    def tell(self, *words: object) -> None:
        """Have it carry out one of the commands that embedded_broker.c lists."""
        line = " ".join(map(str, words))
        before = len(self.log)
        self.process.tell(line)
        wait_until(lambda: f"done {line}\n" in self.log[before:], f"the broker to {line}")

    def ready(self) -> bool:
        self.bootstrap, complete, _ = self.log.partition("\n")
        return bool(complete)

    def _create(self, name: str, partitions: int, config: dict[str, str]) -> None:
        assert not config, "the embedded broker has no topic settings"
        self.tell("create", name, partitions)

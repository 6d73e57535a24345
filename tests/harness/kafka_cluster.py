"""Apache Kafka: three brokers, for what a single node hides."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Self

from confluent_kafka.admin import AdminClient, NewTopic

from .broker import Broker, Topic
from .kafka import Kafka, new_cluster_id
from .service import unique_name
from .waiting import PATIENCE

_REPLICATED = {
    "offsets.topic.replication.factor": 3,
    "offsets.topic.num.partitions": 3,
    "transaction.state.log.replication.factor": 3,
}


class KafkaCluster(Broker):
    """`nodes` holds brokers 1 to 3 by id. The first is also the controller, so leave it running."""

    def __init__(self) -> None:
        self._cleanup = ExitStack()
        self.nodes = {number: Kafka({**_REPLICATED, "node.id": number}) for number in (1, 2, 3)}
        cluster_id = new_cluster_id()
        for number, node in self.nodes.items():
            self._cleanup.callback(node.close)
            node.cluster_id = cluster_id
            if number > 1:
                node.settings |= {
                    "process.roles": "broker",
                    "listeners": f"PLAINTEXT://{node.bootstrap}",
                    "controller.quorum.voters": self.nodes[1].settings["controller.quorum.voters"],
                }
        super().__init__(",".join(node.bootstrap for node in self.nodes.values()))

    def place_topic(self, replicas: Sequence[Sequence[int]]) -> Topic:
        """A new topic, given each partition's brokers with its leader first."""
        topic = Topic(self, unique_name("topic"))
        placed = [list(brokers) for brokers in replicas]
        self.administer("create_topics", NewTopic(topic.name, len(placed), -1, placed))
        topic.wait_for_partitions(len(placed))
        return topic

    def leaders(self, topic: Topic) -> list[int]:
        """Each partition's leader, or -1, as the first node knows them."""
        admin = AdminClient(self.nodes[1].client_settings())
        partitions = admin.list_topics(topic.name, PATIENCE).topics[topic.name].partitions
        return [partitions[number].leader for number in sorted(partitions)]

    def log_tail(self, lines: int = 30) -> str:
        return "\n".join(node.log_tail(lines) for node in self.nodes.values())

    def close(self) -> None:
        self._cleanup.close()

    def __enter__(self) -> Self:
        try:
            with ThreadPoolExecutor() as pool:
                list(pool.map(Kafka.start, self.nodes.values()))
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

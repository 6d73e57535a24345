"""Everything that races: the daemon, its peers, and the baselines that bound them all."""

from .baselines import BatchedStatement, ConsumeOnly, IdInserts, TransactionPerEvent
from .coalesced import Coalesced, LastValue
from .connect_sink import ConnectSink
from .contestant import Attempt, Contestant
from .java_consumer import JavaConsumer, LeanJavaConsumer

__all__ = [
    "Attempt",
    "BatchedStatement",
    "Coalesced",
    "ConnectSink",
    "ConsumeOnly",
    "Contestant",
    "IdInserts",
    "JavaConsumer",
    "LastValue",
    "LeanJavaConsumer",
    "TransactionPerEvent",
]

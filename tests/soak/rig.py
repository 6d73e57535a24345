"""The servers and daemons that the faults act on."""

from collections import Counter
from contextlib import ExitStack

from harness import Daemon, Database, Kafka, Postgres, Proxy, create_totals

STRATEGIES = ("optimistic", "pessimistic", "advisory", "delta")
"""Those that apply the events themselves, so that a repeated event would show."""

BOUNDED = ("optimistic", "pessimistic", "advisory")
"""Those whose amounts have a CHECK, which would keep deltas from being merged."""

MEMORY_MB = 64
ROLE = "daemon"


class Rig:
    """Two instances run a pipeline for each strategy, from a topic and into a table of its name.

    They reach PostgreSQL through `proxy`, as a role that does not own the tables. The `survivor`
    is never restarted, so whatever leaks adds up there.
    """

    def __init__(self, stack: ExitStack) -> None:
        self.stack = stack
        self.kafka = stack.enter_context(Kafka())
        self.postgres = stack.enter_context(Postgres({"max_connections": 200}))
        self.topics = {name: self.kafka.create_topic(name, partitions=6) for name in STRATEGIES}
        self.bad_events: Counter[str] = Counter()
        """How many dead letters each pipeline must end with."""

        pipelines = [
            {**create_totals(self.db, name), "name": name, "topic": name} for name in STRATEGIES
        ]
        for name in BOUNDED:
            self.db.execute(f"ALTER TABLE {name} ADD CHECK (amount >= 0)")
        self.db.execute(f"""
            CREATE ROLE {ROLE} LOGIN;
            GRANT CREATE ON DATABASE {self.db.name} TO {ROLE};
            GRANT CREATE ON SCHEMA public TO {ROLE};
            GRANT ALL ON ALL TABLES IN SCHEMA public TO {ROLE}""")
        self.proxy = stack.enter_context(Proxy(Database(self.postgres.port, user=ROLE)))
        self.rivals_proxy = stack.enter_context(Proxy(self.db))
        """Follows failovers, and is spared the other faults."""

        topic = self.topics[STRATEGIES[0]]
        settings = {"memory": f"{MEMORY_MB}MB", "database": {"timeout": "10s"}}
        self.survivor, self.victim = self.instances = [
            stack.enter_context(Daemon(topic, self.proxy.db, *pipelines, **settings))
            for _ in range(2)
        ]

    @property
    def db(self) -> Database:
        """The database on the current primary, reached directly."""
        return self.postgres.admin

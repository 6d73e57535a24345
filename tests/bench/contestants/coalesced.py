"""The daemon, with its default settings."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

from harness import Daemon, Database, Topic

from ..backlog import Backlog
from ..lab import Lab
from ..routes import librdkafka_route
from ..stream import messages_in
from ..workloads import Workload
from .contestant import Attempt, Contestant, has_exited, start_of


class Coalesced(Contestant):
    """Counts events, adds amounts, and checks and advances the version."""

    rules: Mapping[str, str] = {"events": "count", "amount": "add", "sequence": "last"}

    def __init__(
        self,
        name: str = "coalesced",
        settings: Mapping[str, object] | None = None,
        instances: int = 1,
    ) -> None:
        self.name = name
        self._instances = instances
        self._settings = settings or {}

    def daemon(self, lab: Lab, workload: Workload, topic: Topic, db: Database) -> Daemon:
        merge: dict[str, list[str]] = {}
        further = {column.name: column.rule for column in workload.columns}
        for column, rule in {**self.rules, **further}.items():
            merge.setdefault(rule, []).append(column)
        # Named after the run's database, so that its consumer group is new as well.
        pipeline = {"name": db.name, "table": "totals", "version": "version", "merge": merge}
        # None takes back the short timeouts that the harness gives a test.
        usual_timeouts = {"session.timeout.ms": None, "heartbeat.interval.ms": None}
        route = librdkafka_route(lab, workload)
        kafka = {"brokers": route.pop("bootstrap.servers"), "properties": route | usual_timeouts}
        settings = {**pipeline, **workload.settings, **self._settings}
        return Daemon(topic, db, settings, kafka=kafka)

    @contextmanager
    def attempt(self, lab: Lab, backlog: Backlog, db: Database) -> Iterator[Attempt]:
        with ExitStack() as running:
            daemons = [
                running.enter_context(self.daemon(lab, backlog.workload, backlog.topic, db))
                for _ in range(self._instances)
            ]
            is_live = bool(backlog.workload.rate)
            start = start_of(lab, backlog, db)
            for daemon in daemons:
                daemon.launch([*lab.wrap, *daemon.command(), *([] if is_live else ["--drain"])])
            start.wait(daemons[0])

            def is_finished() -> bool:
                if is_live:
                    return sum(map(events_settled, daemons)) == self.events_to_settle(backlog)
                return all(map(has_exited, daemons))

            yield Attempt(daemons, is_finished)

    def events_to_settle(self, stream: Backlog) -> int:
        """How many the daemon has to apply or refuse before a live run is over."""
        return messages_in(stream.workload)


def events_settled(daemon: Daemon) -> int:
    """Those applied or refused. Asking the daemon costs PostgreSQL nothing."""
    counters = ("coalesced_events_applied_total", "coalesced_dead_letters_total")
    return int(sum(map(daemon.metric, counters)))


class LastValue(Coalesced):
    """Does only what the Connect sink can do."""

    rules: Mapping[str, str] = {"amount": "last", "sequence": "last"}
    totals = ("sequence",)

    def __init__(self) -> None:
        super().__init__("coalesced-last", {"version": False})

"""Programs that do one half of the job and nothing else."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path

from harness import Database, Service
from harness.paths import BUILD

from ..backlog import Backlog
from ..lab import Lab
from ..routes import librdkafka_route
from ..workloads import Workload
from .contestant import Attempt, Contestant, FirstFetch, has_exited

_PROGRAMS = BUILD / "tests" / "bench" / "baselines"
_BATCH_ROWS = 5000

_CONSUMER_SETTINGS = {
    "auto.offset.reset": "earliest",
    "enable.auto.commit": "false",
    "enable.auto.offset.store": "false",
    "check.crcs": "true",
    "fetch.queue.backoff.ms": "1",
    "fetch.wait.max.ms": "10",
    "max.partition.fetch.bytes": "262144",
    # Over TLS, each fetch would otherwise wait for a delayed acknowledgement.
    "socket.nagle.disable": "true",
}


class ConsumeOnly(Contestant):
    name = "consume-only"

    @contextmanager
    def attempt(self, lab: Lab, backlog: Backlog, db: Database) -> Iterator[Attempt]:
        place = {**librdkafka_route(lab, backlog.workload), "group.id": db.name}
        properties = chain.from_iterable((place | _CONSUMER_SETTINGS).items())
        events = str(backlog.workload.events)
        with closing(Service()) as loop:
            first_fetch = FirstFetch(lab)
            loop.launch([_PROGRAMS / "consume", backlog.topic.name, events, *properties])
            first_fetch.wait(loop)
            yield Attempt(
                [loop],
                lambda: has_exited(loop),
                lambda: int(loop.log.partition("finished at")[2].split()[0]) / 1e6,
            )

    def verify(self, backlog: Backlog, db: Database) -> None:
        """It writes nothing, and ends only once it has counted every event."""


class _Statements(Contestant):
    """Sends parameters that were worked out beforehand from `fed`, the totals of each key."""

    connections = 1

    @abstractmethod
    def statement(self, workload: Workload) -> str: ...

    @abstractmethod
    def parameters(self, workload: Workload) -> str:
        """A query with one row for each execution."""

    def _save_parameters(self, backlog: Backlog, db: Database, file: Path) -> None:
        with db.connect() as connection, file.open("wb") as output:
            cursor = connection.cursor()
            cursor.execute(
                "CREATE TEMP TABLE fed (number int8, events int8, amount int8, sequence int8)"
            )
            with cursor.copy("COPY fed FROM STDIN (FORMAT csv)") as copy:
                copy.write(backlog.feed.totals_file.read_bytes())
            query = self.parameters(backlog.workload)
            with cursor.copy(f"COPY ({query}) TO STDOUT (FORMAT binary)") as copy:
                output.writelines(copy)

    @contextmanager
    def attempt(self, lab: Lab, backlog: Backlog, db: Database) -> Iterator[Attempt]:
        file = backlog.feed.folder / type(self).__name__
        if not file.exists():
            self._save_parameters(backlog, lab.postgres.admin, file)
        arguments = [db.url, self.statement(backlog.workload), str(file), str(self.connections)]
        with closing(Service()) as sender:
            sender.launch([_PROGRAMS / "send-statements", *arguments])
            sender.wait_for_log("\n")
            assert sender.log == "ready\n", sender.log
            sender.process.tell("go")
            yield Attempt([sender], lambda: has_exited(sender))


class BatchedStatement(_Statements):
    """For workloads with one event a key: batches in the order of arrival, each sorted by key."""

    def __init__(self, connections: int) -> None:
        self.name = f"bare-{connections}"
        self.connections = connections

    def statement(self, workload: Workload) -> str:
        types = workload.types | {"events": "bigint"}
        names = ", ".join(types)
        arrays = ", ".join(f"${number}::{kind}[]" for number, kind in enumerate(types.values(), 1))
        if not workload.rows_exist:
            return f"INSERT INTO totals ({names}) SELECT * FROM unnest({arrays})"
        last = ["sequence", *(column.name for column in workload.columns)]
        return f"""
            UPDATE totals t SET version = t.version + 1, events = t.events + u.events,
                amount = t.amount + u.amount, {", ".join(f"{name} = u.{name}" for name in last)}
            FROM unnest({arrays}) AS u({names}) WHERE t.id = u.id"""

    def parameters(self, workload: Workload) -> str:
        further = [column.expected for column in workload.columns]
        values = [workload.key.expected, "amount", "sequence", *further, "events"]
        arrays = ", ".join(f"array_agg({value} ORDER BY number)" for value in values)
        return f"SELECT {arrays} FROM fed GROUP BY (sequence - 1) / {_BATCH_ROWS}"


class TransactionPerEvent(_Statements):
    """What a plain consumer does, less the consuming."""

    name = "per-event"

    def events(self, workload: Workload) -> int:
        return 5000

    def statement(self, workload: Workload) -> str:
        return """
            UPDATE totals SET version = version + 1, events = events + 1, amount = amount + $2,
                sequence = $3 WHERE id = $1"""

    def parameters(self, workload: Workload) -> str:
        return """
            SELECT number, CASE WHEN turn = 1 THEN amount - events + 1 ELSE 1 END, sequence
            FROM fed, generate_series(1, events) AS turn ORDER BY turn, sequence"""


class IdInserts(_Statements):
    """The least that remembering each event's id can cost."""

    written_table = "ids"

    def __init__(self, connections: int) -> None:
        self.name = f"bare-ids-{connections}"
        self.connections = connections

    @contextmanager
    def attempt(self, lab: Lab, backlog: Backlog, db: Database) -> Iterator[Attempt]:
        db.execute("CREATE TABLE ids (id text PRIMARY KEY, sequence int8 DEFAULT 0)")
        with super().attempt(lab, backlog, db) as attempt:
            yield attempt

    def statement(self, workload: Workload) -> str:
        return "INSERT INTO ids (id) SELECT unnest($1::text[]) ON CONFLICT DO NOTHING"

    def parameters(self, workload: Workload) -> str:
        return f"""
            SELECT array_agg(id::text ORDER BY id::text)
            FROM generate_series(1, {workload.events}) AS id GROUP BY (id - 1) / {_BATCH_ROWS}"""

    def verify(self, backlog: Backlog, db: Database) -> None:
        assert db.value("SELECT count(*) FROM ids") == backlog.workload.events

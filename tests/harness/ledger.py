"""One job done by every strategy, for putting them all through the same fault."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from .broker import Topic
from .checkpoints import wait_for_checkpoints
from .database import Database
from .gate import Gate

STRATEGIES = ("optimistic", "pessimistic", "advisory", "delta", "refresh")

_RECOMPUTE = """
    INSERT INTO refresh (id, events, amount)
    SELECT id, count(*), sum(amount) FROM entries WHERE id = ANY($1) GROUP BY id
    ON CONFLICT (id) DO UPDATE SET events = excluded.events, amount = excluded.amount"""

_SUMS = {"count": ["events"], "add": ["amount"]}
_ORDERED: dict[str, object] = {"version": "version", "merge": {**_SUMS, "last": ["sequence"]}}
_SETTINGS: dict[str, dict[str, object]] = {
    "optimistic": _ORDERED,
    "pessimistic": _ORDERED,
    "advisory": {**_ORDERED, "advisory": {"key": "id"}},
    "delta": {
        "version": "version",
        "merge": _SUMS,
        "delta": {"table": "delta_log", "view": "delta_live", "fold_every": "200ms"},
    },
    "refresh": {"version": False, "refresh": " ".join(_RECOMPUTE.split())},
}


def create_totals(db: Database, strategy: str) -> dict[str, object]:
    """Create a table for a `Feed`'s events, named after the strategy; return its pipeline."""
    db.execute(f"""
        CREATE TABLE {strategy} (
            id       bigint PRIMARY KEY,
            events   bigint NOT NULL DEFAULT 0,
            amount   bigint NOT NULL DEFAULT 0,
            sequence bigint,
            rival    bigint NOT NULL DEFAULT 0,
            version  bigint NOT NULL DEFAULT 0)""")
    return {"table": strategy, "strategy": strategy, **_SETTINGS[strategy]}


class Ledger:
    """Entries that are booked in the table `entries` and announced on a topic.

    Each of `.pipelines` keeps their totals in a table of its own, which must end up equal to the
    sums of `entries`. The refresh strategy recomputes it from there.
    """

    def __init__(self, db: Database, topic: Topic, strategies: Sequence[str] = STRATEGIES) -> None:
        self.db = db
        self.topic = topic
        self.strategies = strategies
        self.pipelines = [create_totals(db, strategy) for strategy in strategies]
        self._random = random.Random(1)
        db.execute("CREATE TABLE entries (id bigint, amount int); CREATE INDEX ON entries (id)")

    def book(self, count: int, keys: int) -> list[dict[str, int]]:
        """Store entries, and return the events that are to announce them."""
        ids = [self._random.randint(1, keys) for _ in range(count)]
        amounts = [self._random.randint(1, 9) for _ in range(count)]
        self.db.execute(
            "INSERT INTO entries SELECT * FROM unnest(%s::bigint[], %s::int[])", [ids, amounts]
        )
        return [{"id": key, "amount": amount} for key, amount in zip(ids, amounts, strict=True)]

    def send(self, count: int = 1000, keys: int = 100) -> None:
        self.topic.produce(self.book(count, keys), key="id")

    def wrong_rows(self) -> dict[str, int]:
        """For each strategy whose table differs from the entries, in how many rows."""
        counts = {
            strategy: self.db.value(f"""
                SELECT count(*) FROM {strategy} AS totals FULL JOIN
                    (SELECT id, count(*), sum(amount) FROM entries GROUP BY id) AS booked USING (id)
                WHERE (totals.events, totals.amount) IS DISTINCT FROM (booked.count, booked.sum)""")
            for strategy in self.strategies
        }
        return {strategy: count for strategy, count in counts.items() if count}

    def verify(self) -> None:
        """Wait until running daemons have finished the topic, and insist on exact totals."""
        wait_for_checkpoints(self.db, self.topic, len(self.pipelines))
        if "delta" in self.strategies:
            self.db.wait_for_rows("SELECT count(*) FROM delta_log", [(0,)])
        assert not (wrong := self.wrong_rows()), f"wrong rows: {wrong}"
        assert not (letters := self.db.dead_letters()), letters[0]

    @contextmanager
    def stalled_writes(self) -> Iterator[None]:
        """Send entries, and keep each pipeline in the middle of writing them during the block."""
        gate = Gate(self.db)
        for strategy in self.strategies:
            gate.place(f"AFTER INSERT OR UPDATE ON {strategy} FOR EACH ROW")
        self.send()
        gate.wait_for_arrivals(len(self.strategies))
        yield
        gate.open()

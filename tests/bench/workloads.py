"""Streams of events, and the table `totals` that each is meant for."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self


@dataclass(frozen=True)
class Column:
    """A column and the event's field that feeds it."""

    name: str
    type: str
    template: str
    """The field's value, for the `feed` tool."""
    expected: str
    """SQL for the value that it ends with, from the key's `number` and its last `sequence`."""
    rule: str = "last"


_INTEGER_KEY = Column("id", "bigint", "$key", "number")
_TEXT_KEY = Column("id", "text", '"customer-$key"', "'customer-' || number")
_UUID_KEY = Column(
    "id",
    "uuid",
    '"$uuid"',
    "(lpad(to_hex(number * 2654435761 & 4294967295), 8, '0') || '-0000-4000-8000-'"
    " || lpad(number::text, 12, '0'))::uuid",
)

_FILLER = "the quick brown fox jumps over the lazy dog and runs off to the hills"
_WIDE_COLUMNS = (
    *(Column(f"number_{n}", "bigint", "$sequence", "sequence") for n in range(17)),
    *(
        Column(f"text_{n}", "text", f'"$sequence {_FILLER}"', f"sequence || ' {_FILLER}'")
        for n in range(18)
    ),
)

_CONNECT_TYPES: Mapping[str, Mapping[str, str]] = {
    "bigint": {"type": "int64"},
    "text": {"type": "string"},
    "uuid": {"type": "string", "name": "io.debezium.data.Uuid"},
}


@dataclass(frozen=True)
class Workload:
    """Each event has an `id`, an `amount`, a `sequence`, and two fields that feed no column."""

    name: str
    events: int
    keys: int
    spread: Mapping[str, object] = field(default_factory=dict)
    """How `feed` picks keys; evenly unless this says otherwise."""
    key: Column = _INTEGER_KEY
    columns: tuple[Column, ...] = ()
    rows_exist: bool = True
    envelope: str = "%s"
    capitalised: bool = False
    """Whether `number_1` is fed by a field called `Number1`."""
    settings: Mapping[str, object] = field(default_factory=dict)
    """What the daemon's pipeline needs for these events."""
    partitions: int = 8
    round_trip_s: float = 0
    rate: float = 0
    """Events a second of a live stream; 0 for a backlog."""
    table_partitions: int = 0
    shapes: tuple[str, ...] = ()
    """Templates that replace the usual one, at random. Further columns then start as NULL."""
    compression: str = "none"
    over_tls: bool = False
    fewest_events: int = 5000
    """--scale leaves at least so many."""
    setup: str = ""
    """SQL that finishes the table. `{keys}` stands for the number of keys."""
    invariant: str = "true"
    """An SQL condition that must hold after a run."""

    @property
    def is_distinct(self) -> bool:
        return "distinct" in self.spread

    @property
    def types(self) -> dict[str, str]:
        """The columns that fields feed."""
        further = {column.name: column.type for column in self.columns}
        return {"id": self.key.type, "amount": "bigint", "sequence": "bigint", **further}

    @property
    def template(self) -> str:
        fields = {"id": self.key.template, "amount": "$amount", "sequence": "$sequence"}
        fields |= {column.name: column.template for column in self.columns}
        fields |= {"source": '"storefront"', "at": '"2026-01-01T00:00:00Z"'}
        if self.capitalised:
            fields = {name.title().replace("_", ""): value for name, value in fields.items()}
        members = ",".join(f'"{name}":{value}' for name, value in fields.items())
        return self.envelope % f"{{{members}}}"

    @property
    def connect_schema(self) -> str:
        fields = [{"field": name, **_CONNECT_TYPES[kind]} for name, kind in self.types.items()]
        return json.dumps({"type": "struct", "fields": fields}, separators=(",", ":"))

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)

    def wrapped(self) -> Self:
        """The same events as Kafka Connect writes them, each with its schema."""
        return self.but(envelope=f'{{"schema":{self.connect_schema},"payload":%s}}')


HOT = Workload("hot", events=6_000_000, keys=100)
HOT_WRAPPED = HOT.wrapped().but(name="hot-wrapped", events=2_000_000)
HOT_WIDE = HOT.but(name="hot-wide", events=150_000, columns=_WIDE_COLUMNS)
ZIPF = Workload("zipf", events=2_000_000, keys=1_000_000, spread={"zipf": 1.1})
TEXT_KEYS = ZIPF.but(name="text-keys", events=1_000_000, key=_TEXT_KEY)
UUID_KEYS = TEXT_KEYS.but(name="uuid-keys", key=_UUID_KEY)
DISTINCT = Workload("distinct", events=250_000, keys=1_000_000, spread={"distinct": True})
INSERTS = DISTINCT.but(name="inserts", events=400_000, rows_exist=False)
WIDE = DISTINCT.but(name="wide", events=50_000, keys=50_000, columns=_WIDE_COLUMNS)
REMOTE = DISTINCT.but(name="remote", round_trip_s=0.005)

"""Five types of event with optional fields, interleaved on hot keys, beside events of one shape.

The Connect sink is not entered: it sets a column to NULL when an event lacks the field.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..contestants import Coalesced, ConsumeOnly, JavaConsumer
from ..lab import Lab
from ..publish import Result
from ..race import race
from ..summary import cost_ratio, measurements, speed_ratio, targets
from ..workloads import HOT, Column, Workload

# Each type has its own order of fields, one field that feeds a column, and others that feed none.
_TYPES = {
    "order": "type id amount sequence basket source at",
    "visit": "id type at pageid sequence amount client",
    "share": "sequence at type target id amount tags",
    "rated": "at amount rating id locale type sequence",
    "click": "type position sequence id widget amount at",
}
# An event has one of the two on average, as every event of the single shape does.
_OPTIONAL = ((), ("coupon",), ("region",), ("coupon", "region"))

_COLUMNS = (
    *(
        Column(name, "bigint", f"{digit}$key", f"('{digit}' || number)::bigint")
        for digit, name in enumerate(("basket", "pageid", "target", "rating", "widget"), 1)
    ),
    *(Column(name, "text", f'"{name}-$key"', f"'{name}-' || number") for name in _OPTIONAL[-1]),
)
_VALUES = {
    "id": "$key",
    "amount": "$amount",
    "sequence": "$sequence",
    "at": '"2026-01-01T00:00:00Z"',
    "source": '"storefront"',
    "client": '{"os":"ios"}',
    "tags": '["new","sale"]',
    "locale": '"en-GB.utf8"',
    "position": "[120,4800]",
    **{column.name: column.template for column in _COLUMNS},
}


def _shape(kind: str, optional: Sequence[str]) -> str:
    names = _TYPES[kind].split()
    names[3:3] = optional
    values = {**_VALUES, "type": f'"{kind}"'}
    return "{" + ",".join(f'"{name}":{values[name]}' for name in names) + "}"


def _workload(name: str, *shapes: str) -> Workload:
    """A column that no shape feeds must stay NULL."""
    columns = tuple(
        each if f'"{each.name}":' in "".join(shapes) else replace(each, expected="NULL")
        for each in _COLUMNS
    )
    # Enough events for every key to meet every field.
    return HOT.but(
        name=name, events=4_000_000, fewest_events=20_000, shapes=shapes, columns=columns
    )


_ONE = _workload("one-shape", _shape("order", ["coupon"]))
_MIXED = _workload("mixed-shapes", *(_shape(kind, each) for kind in _TYPES for each in _OPTIONAL))


def run(lab: Lab) -> Iterator[Result]:
    contestants = [Coalesced(), JavaConsumer(), ConsumeOnly()]
    one, mixed = (race(lab, workload, contestants) for workload in (_ONE, _MIXED))
    yield targets(
        "CPU per event",
        [
            cost_ratio((mixed, name), (one, name), lambda run: run.cpu_us, at_most)
            for name, at_most in (("coalesced", 1.25), ("java", None))
        ],
    )
    ratios = [speed_ratio(each, "coalesced", ["java"], None) for each in (one, mixed)]
    yield targets("Events a second", ratios)
    yield measurements([one, mixed])

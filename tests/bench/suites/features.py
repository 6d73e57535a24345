"""What each way of reading an event costs, on hot keys, beside a pipeline that does without it."""

from collections.abc import Callable, Iterator, Mapping

from ..contestants import Coalesced, IdInserts
from ..lab import Lab
from ..publish import Result
from ..race import Race, race
from ..summary import verdict
from ..table import Table, figure, median_and_spread
from ..workloads import HOT, HOT_WIDE, Column, Workload

_SIZES = {"small": HOT.but(events=2_500_000), "large": HOT_WIDE.but(events=100_000)}
_DEDUPE_EVENTS = 200_000
_KEEP_THE_RATE = {"match": 0.7, "fields": 0.7, "order": 0.7}

_CLOUD_EVENT = '{"specversion":"1.0","type":"sale","data":%s}'
_CHANGE_EVENT = (
    '{"before":null,"after":%s,"source":{"connector":"postgresql","db":"shop","schema":"public",'
    '"table":"totals","txId":$sequence,"lsn":$sequence},"op":"u","ts_ms":1767225600000}'
)


def _members(base: Workload) -> range:
    """A feature's own lists and documents are as long as the event is wide."""
    return range(1, len(base.types) + 1)


def _match(base: Workload) -> Workload:
    values = [*(f"source-{n}" for n in _members(base)[1:]), "storefront"]
    return base.but(settings={"match": {"field": "/source", "values": values}})


def _fields(base: Workload) -> Workload:
    entries = [{"column": name, "from": f"/{name}"} for name in base.types]
    return base.but(settings={"fields": entries})


def _patch(base: Workload) -> Workload:
    members = ",".join(f'"sensor_{n}":$sequence' for n in _members(base))
    document = f'{{"readings":{{{members}}}}}'
    expected = f"replace('{document}', '$sequence', sequence::text)::jsonb"
    return base.but(columns=(*base.columns, Column("state", "jsonb", document, expected, "patch")))


def _union(base: Workload) -> Workload:
    elements = ",".join(f"{n}$key" for n in _members(base))
    expected = f"replace('{{{elements}}}', '$key', number::text)::bigint[]"
    tags = Column("tags", "bigint[]", f"[{elements}]", expected, "union")
    return base.but(columns=(*base.columns, tags))


def _dedupe(base: Workload) -> Workload:
    settings = {"dedupe": {"field": "/sequence", "within": "24h"}}
    return base.but(events=min(base.events, _DEDUPE_EVENTS), settings=settings)


_FEATURES: Mapping[str, Callable[[Workload], Workload]] = {
    "plain": lambda base: base,
    "root": lambda base: base.but(envelope=_CLOUD_EVENT, settings={"root": "/data"}),
    "match": _match,
    "fields": _fields,
    "order": lambda base: base.but(settings={"order": "sequence"}),
    "dedupe": _dedupe,
    "patch": _patch,
    "union": _union,
    "names": lambda base: base.but(capitalised=True),
    "wrapper": Workload.wrapped,
    "debezium": lambda base: base.but(
        envelope=_CHANGE_EVENT, settings={"format": "debezium", "delete": False}
    ),
}


def _row(feature: str, outcome: Race, plain: Race) -> list[str]:
    rates = [run.rate for run in outcome.runs["coalesced"]]
    cells = [outcome.workload.name, median_and_spread(rates)]
    if not plain.runs:
        return [*cells, "–", "", ""]
    share = outcome.medians("coalesced")[0] / plain.medians("coalesced")[0]
    target = _KEEP_THE_RATE.get(feature)
    judged = [f"≥ {target}×", verdict(met=share >= target)] if target else ["", ""]
    return [*cells, f"{figure(share)}×", *judged]


def _dedupe_rows(outcome: Race) -> Iterator[list[str]]:
    bare = max(outcome.medians("bare-ids-1", "bare-ids-2"), default=0)
    for ours in outcome.medians("coalesced") if bare else []:
        figures = [figure(ours), figure(bare), f"{figure(ours / bare)}×"]
        met = ours >= min(100_000, 0.7 * bare)
        yield [outcome.workload.name, *figures, "≥ 100,000/s or 0.7×", verdict(met=met)]


def run(lab: Lab) -> Iterator[Result]:
    rows: list[list[str]] = []
    against_inserts: list[list[str]] = []
    for size, base in _SIZES.items():
        races = {}
        for feature, make in _FEATURES.items():
            rivals = [IdInserts(1), IdInserts(2)] if feature == "dedupe" else []
            workload = make(base).but(name=f"{feature}-{size}")
            races[feature] = race(lab, workload, [Coalesced(), *rivals])
        timed = {feature: each for feature, each in races.items() if "coalesced" in each.runs}
        rows += [_row(feature, each, races["plain"]) for feature, each in timed.items()]
        against_inserts += _dedupe_rows(races["dedupe"])
    header = ["workload", "events/s", "of plain", "target", "result"]
    yield Table("Features on 100 hot keys", header, rows)
    header = ["workload", "events/s", "bare ids/s", "ratio", "target", "result"]
    yield Table("Dedupe against inserting the ids alone", header, against_inserts)

"""Each strategy against `optimistic`, with no other writer about."""

from collections.abc import Iterator, Mapping

from ..contestants import Coalesced
from ..lab import Lab
from ..publish import Result
from ..race import race
from ..summary import measurements, speed_ratio, targets
from ..workloads import DISTINCT, HOT


class _Strategy(Coalesced):
    # All get the rules that `delta` is limited to.
    rules: Mapping[str, str] = {"events": "count", "amount": "add", "sequence": "max"}

    def __init__(self, strategy: str, **settings: object) -> None:
        super().__init__(strategy, {"strategy": strategy, **settings})


class _Delta(_Strategy):
    relation = "totals_live"
    written_table = "totals_delta"


class _Refresh(_Strategy):
    """Its statement only marks the rows, since the events' values do not reach it."""

    totals = ()


_MARK_ROWS = "UPDATE totals SET sequence = 0, version = version + 1 WHERE id = ANY($1)"
_FOLD_LATER = {"table": _Delta.written_table, "view": _Delta.relation, "fold_every": "1h"}
_OTHERS = (
    _Strategy("pessimistic"),
    _Strategy("advisory", advisory={"key": "id"}),
    _Delta("delta", delta=_FOLD_LATER),
    _Refresh("refresh", refresh=_MARK_ROWS, merge=None, version=None),
)

# Appending `distinct` takes half a second, of which the first part only fills the queue.
_SUSTAINED = DISTINCT.but(name="distinct-long", events=1_000_000, keys=4_000_000)
_APPENDING = ("optimistic", "delta")


def run(lab: Lab) -> Iterator[Result]:
    contestants = [_Strategy("optimistic"), *_OTHERS]
    hot = race(lab, HOT, contestants)
    distinct = race(lab, DISTINCT, contestants)
    ratios = [speed_ratio(hot, each.name, ["optimistic"], 0.8) for each in _OTHERS]
    for each in _OTHERS:
        target = 2 if each.name == "delta" else None
        ratios.append(speed_ratio(distinct, each.name, ["optimistic"], target))
    sustained = race(lab, _SUSTAINED, [each for each in contestants if each.name in _APPENDING])
    ratios.append(speed_ratio(sustained, "delta", ["optimistic"], 2))
    yield targets("Events a second", ratios)
    yield measurements([hot, distinct, sustained])

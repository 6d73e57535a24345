"""The daemon against Kafka Connect's JDBC sink and a hand-written Java consumer."""

from collections.abc import Iterator, Mapping, Sequence

from .. import workloads
from ..contestants import (
    BatchedStatement,
    Coalesced,
    ConnectSink,
    ConsumeOnly,
    Contestant,
    JavaConsumer,
    LastValue,
    LeanJavaConsumer,
    connect_sink,
    java_consumer,
    jvm,
)
from ..lab import Lab
from ..plots import Bars
from ..publish import Result
from ..race import Race, race
from ..summary import Ratio, measurements, speed_ratio, targets
from ..table import Table

_ADDING = (Coalesced(), Coalesced("coalesced-2", {"workers": 2}), JavaConsumer())
_LAST_VALUE = (LastValue(), ConnectSink())
_BARE = (BatchedStatement(1), BatchedStatement(2))

# The hot keys come first, before any other workload has grown the peers' heaps.
_RACES: Sequence[tuple[workloads.Workload, Sequence[Contestant]]] = (
    (workloads.HOT, (*_ADDING, *_LAST_VALUE, LeanJavaConsumer(), ConsumeOnly())),
    (workloads.HOT_WRAPPED, _LAST_VALUE),
    (workloads.ZIPF, (*_ADDING, *_LAST_VALUE)),
    (workloads.TEXT_KEYS, (*_ADDING, *_LAST_VALUE)),
    (workloads.UUID_KEYS, (*_ADDING, *_LAST_VALUE)),
    (workloads.DISTINCT, (*_ADDING, *_LAST_VALUE, *_BARE)),
    (workloads.INSERTS, (*_ADDING, *_LAST_VALUE, *_BARE)),
    (workloads.WIDE, (*_ADDING, *_LAST_VALUE, *_BARE)),
    (workloads.REMOTE, (*_ADDING, Coalesced("coalesced-far", {"writers": 4}), *_LAST_VALUE)),
)

_ONE_EVENT_A_KEY = {"connect": 2, "java": 1, "bare-1": 0.7}
_TARGETS: Mapping[str, Mapping[str, float]] = {
    "hot": {"connect": 10, "java": 2, "consume-only": 0.6},
    "hot-wrapped": {"connect": 10},
    "zipf": {"connect": 5, "java": 2},
    "distinct": _ONE_EVENT_A_KEY,
    "inserts": _ONE_EVENT_A_KEY,
    "wide": _ONE_EVENT_A_KEY,
}

_PAIRS = (
    ("coalesced-last", ["connect"]),
    ("coalesced", ["java"]),
    ("coalesced-2", ["java"]),
    ("coalesced-far", ["java"]),
    ("coalesced", ["consume-only"]),
    ("coalesced", ["bare-1", "bare-2"]),
)
_PLOTTED = ("coalesced", "java", "coalesced-last", "connect")


def _speed_ratios(races: Sequence[Race]) -> Iterator[Ratio]:
    for each in races:
        wanted = _TARGETS.get(each.workload.name, {})
        for ours, theirs in _PAIRS:
            yield speed_ratio(each, ours, theirs, wanted.get(theirs[0]))


def _memory_ratio(hot: Race) -> Ratio:
    def peaks(*names: str) -> list[float]:
        return hot.medians(*names, measure=lambda run: run.peak_bytes)

    what = "hot: coalesced / the leanest peer"
    return Ratio(what, peaks("coalesced"), peaks("java", "java-lean", "connect"), at_most=0.2)


def _plot(name: str, title: str, races: Sequence[Race]) -> Bars:
    groups = {
        each.workload.name: {who: rate for who in _PLOTTED for rate in each.medians(who)}
        for each in races
    }
    return Bars(name, title, "events a second", groups)


def _settings(title: str, jvm_options: Sequence[str], settings: Mapping[str, object]) -> Table:
    jdbc = " ".join(f"{name}={value}" for name, value in jvm.JDBC_SETTINGS.items())
    every = {"JVM": " ".join(jvm_options), "JDBC": jdbc, **settings}
    return Table(title, ["setting", "value"], [[f"`{k}`", f"`{v}`"] for k, v in every.items()])


def run(lab: Lab) -> Iterator[Result]:
    races = [race(lab, workload, contestants) for workload, contestants in _RACES]
    repeating = [each for each in races if not each.workload.is_distinct]
    distinct = [each for each in races if each.workload.is_distinct]
    yield _plot("peers-repeating", "Keys that repeat", repeating)
    yield _plot("peers-distinct", "One event for each key", distinct)
    yield targets("Events a second", _speed_ratios(races))
    yield targets("Peak memory", [_memory_ratio(races[0])])
    yield measurements(races)
    if any(JavaConsumer.name in each.runs for each in races):
        yield _settings("Settings of `java`", java_consumer.JVM_OPTIONS, java_consumer.SETTINGS)
    if any(ConnectSink.name in each.runs for each in races):
        batch = (
            f"{connect_sink.BATCH_OF_REPEATING_KEYS}"
            f" ({connect_sink.BATCH_OF_DISTINCT_KEYS} on distinct keys)"
        )
        settings = connect_sink.SETTINGS | dict.fromkeys(connect_sink.BATCH_SETTINGS, batch)
        yield _settings("Settings of `connect`", connect_sink.JVM_OPTIONS, settings)

"""Races as tables: what was measured, and how it compares with a target."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from .race import Measure, Race, rate
from .table import Table, figure, median_and_spread

_MEASURES: Mapping[str, Measure] = {
    "events/s": rate,
    "CPU µs/event": lambda run: run.cpu_us,
    "PostgreSQL µs/event": lambda run: run.postgres_cpu_us,
    "peak MB": lambda run: run.peak_bytes / 1e6,
    "row writes": lambda run: run.row_writes,
    "WAL MB": lambda run: run.wal_bytes / 1e6,
}

LIVE_MEASURES: Mapping[str, Measure] = {
    "seconds": lambda run: run.seconds,
    "PostgreSQL CPU s": lambda run: run.postgres_cpu_seconds,
    "transactions/s": lambda run: run.transaction_rate,
    **{name: _MEASURES[name] for name in ("WAL MB", "row writes", "CPU µs/event")},
}


def named_figures(*names: str) -> dict[str, Measure]:
    """Measures for what a contestant's `figures` returns."""

    def measure(name: str) -> Measure:
        return lambda run: run.figures[name]

    return {name: measure(name) for name in names}


def measurements(
    races: Iterable[Race], measures: Mapping[str, Measure] = _MEASURES, title: str = "Measurements"
) -> Table:
    rows = [
        [race.workload.name, name, f"{runs[0].events:,}"]
        + [median_and_spread([measure(run) for run in runs]) for measure in measures.values()]
        for race in races
        for name, runs in race.runs.items()
    ]
    return Table(title, ["workload", "contestant", "events", *measures], rows)


def verdict(*, met: bool) -> str:
    return "met" if met else "**missed**"


@dataclass(frozen=True)
class Ratio:
    """Ours over the best of theirs. Either list is empty if its contestants were left out."""

    what: str
    ours: Sequence[float]
    theirs: Sequence[float]
    at_least: float | None = None
    at_most: float | None = None
    """For a cost, where the best is the lowest."""

    def row(self) -> list[str]:
        best = max if self.at_most is None else min
        ratio = best(self.ours) / best(self.theirs)
        target = ["", ""]
        if self.at_least is not None:
            target = [f"≥ {self.at_least:g}×", verdict(met=ratio >= self.at_least)]
        elif self.at_most is not None:
            target = [f"≤ {self.at_most:g}×", verdict(met=ratio <= self.at_most)]
        return [self.what, f"{figure(ratio)}×", *target]


def speed_ratio(race: Race, ours: str, theirs: Sequence[str], at_least: float | None) -> Ratio:
    what = f"{race.workload.name}: {ours} / {' or '.join(theirs)}"
    return Ratio(what, race.medians(ours), race.medians(*theirs), at_least)


def postgres_ratio(
    ours: tuple[Race, str], theirs: tuple[Race, str], at_most: float | None = None
) -> Ratio:
    """Of PostgreSQL's CPU per event. Each side is a race and one of its contestants."""
    return cost_ratio(ours, theirs, lambda run: run.postgres_cpu_us, at_most)


def cost_ratio(
    ours: tuple[Race, str], theirs: tuple[Race, str], measure: Measure, at_most: float | None
) -> Ratio:
    what = " / ".join(f"{race.workload.name}: {name}" for race, name in (ours, theirs))
    costs = [race.medians(name, measure=measure) for race, name in (ours, theirs)]
    return Ratio(what, costs[0], costs[1], at_most=at_most)


def limits(title: str, races: Iterable[Race], measure: Measure, at_most: float) -> Table:
    """The daemon's medians against a limit."""
    rows = [
        [race.workload.name, figure(value), f"≤ {at_most:,g}", verdict(met=value <= at_most)]
        for race in races
        for value in race.medians("coalesced", measure=measure)
    ]
    return Table(title, ["workload", "measured", "target", "result"], rows)


def targets(title: str, ratios: Iterable[Ratio]) -> Table:
    rows = [ratio.row() for ratio in ratios if ratio.ours and any(ratio.theirs)]
    return Table(title, ["ratio of medians", "measured", "target", "result"], rows)

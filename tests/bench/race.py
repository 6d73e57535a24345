"""Contestants take the same events in turn, as a backlog or as a live stream."""

import statistics
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field

from .backlog import backlog_of, template_for
from .contestants import ConsumeOnly, Contestant
from .lab import Lab, progress
from .run import Run, run_once
from .stream import stream_of
from .table import figure
from .workloads import Workload

_FEW_KEYS = 1000
"""Up to this many, the number of keys is the point of a workload, and --scale leaves it alone."""


Measure = Callable[[Run], float]


def rate(run: Run) -> float:
    return run.rate


@dataclass(frozen=True)
class Race:
    """It has no runs of a workload or a contestant that the options leave out."""

    workload: Workload
    runs: dict[str, list[Run]] = field(default_factory=dict)

    def medians(self, *names: str, measure: Measure = rate) -> list[float]:
        """For those of the named contestants that ran."""
        found = [self.runs[name] for name in names if name in self.runs]
        return [statistics.median(map(measure, runs)) for runs in found]


def race(lab: Lab, workload: Workload, contestants: Sequence[Contestant]) -> Race:
    """Runs take turns, so that a slow spell of the machine falls on all contestants."""
    entered = [each for each in contestants if not lab.contestants or each.name in lab.contestants]
    outcome = Race(at_scale(lab, workload))
    if not entered or not lab.wants(workload.name):
        return outcome
    sized = {each: at_scale(lab, workload.but(events=each.events(workload))) for each in entered}
    with ExitStack() as stack:
        template = stack.enter_context(template_for(lab, outcome.workload))
        sizes = {each.events: each for each in sized.values() if not each.rate}
        backlogs = {size: stack.enter_context(backlog_of(lab, sizes[size])) for size in sizes}

        def run(contestant: Contestant, note: str = "") -> Run:
            own = sized[contestant]
            with stream_of(lab, own) if own.rate else nullcontext(backlogs[own.events]) as events:
                result = run_once(lab, contestant, events, template)
            summary = f"{figure(result.rate)} events/s for {result.seconds:.2f} s{note}"
            progress(f"{workload.name}, {contestant.name}: {summary}")
            return result

        route = " over TLS" if workload.over_tls else ""
        if backlogs and f"broker{route}" not in lab.warmed_up_s:
            # The broker is a JVM too.
            reading = run_once(lab, ConsumeOnly(), backlogs[max(sizes)], template)
            lab.warmed_up_s[f"broker{route}"] = reading.seconds
        for contestant in entered:
            _warm_up(lab, contestant, route, run)
        for _ in range(lab.runs):
            for contestant in entered:
                outcome.runs.setdefault(contestant.name, []).append(run(contestant))
    return outcome


def at_scale(lab: Lab, workload: Workload) -> Workload:
    events = max(lab.scaled(workload.events), workload.fewest_events)
    keys = workload.keys
    if keys > _FEW_KEYS:
        keys = max(lab.scaled(keys), workload.fewest_events)
    return workload.but(events=events, keys=keys)


def _warm_up(
    lab: Lab, contestant: Contestant, route: str, run: Callable[[Contestant, str], Run]
) -> None:
    """A JVM meets each workload once before it is timed on it, and each route for longer."""
    name = contestant.name + route
    while contestant.warm_up_s:
        lab.warmed_up_s[name] += run(contestant, " (warming up)").seconds
        if lab.warmed_up_s[name] >= contestant.warm_up_s * min(lab.scale, 1):
            return

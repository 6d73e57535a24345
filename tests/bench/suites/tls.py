"""Hot keys as production delivers them: in lz4 batches, over TLS."""

from collections.abc import Iterator

from ..contestants import Coalesced, ConnectSink, ConsumeOnly, JavaConsumer, LastValue
from ..lab import Lab
from ..publish import Result
from ..race import race
from ..summary import cost_ratio, measurements, speed_ratio, targets
from ..workloads import HOT

# Fewer events would compress to too little for the start of the clock to show.
_WORKLOAD = HOT.but(name="hot-lz4-tls", compression="lz4", over_tls=True, fewest_events=50_000)


def run(lab: Lab) -> Iterator[Result]:
    contestants = [Coalesced(), JavaConsumer(), LastValue(), ConnectSink(), ConsumeOnly()]
    outcome = race(lab, _WORKLOAD, contestants)
    yield targets(
        "Events a second",
        [
            speed_ratio(outcome, "coalesced", ["java"], 1.5),
            speed_ratio(outcome, "coalesced-last", ["connect"], 15),
        ],
    )
    ours, floor = (outcome, "coalesced"), (outcome, "consume-only")
    yield targets("CPU per event", [cost_ratio(ours, floor, lambda run: run.cpu_us, 1.35)])
    yield measurements([outcome])

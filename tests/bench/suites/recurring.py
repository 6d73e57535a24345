"""Keys that all come back every window, as devices do."""

from collections.abc import Iterator

from ..contestants import Coalesced, ConnectSink, JavaConsumer, LastValue
from ..lab import Lab
from ..publish import Result
from ..race import at_scale, race
from ..summary import LIVE_MEASURES, measurements, postgres_ratio, targets
from ..workloads import DISTINCT

_KEYS = 100_000
_ROUNDS = 12
# A little over the window. At exactly the window, chance would decide whether a key's next event
# joins the one that waits, and so whether a contestant writes half as many rows as another.
_ROUND_S = 1.1


def run(lab: Lab) -> Iterator[Result]:
    # --scale takes keys away and slows the stream to match, so the rounds stay as they are.
    workload = DISTINCT.but(name="recurring", keys=_KEYS, events=_KEYS * _ROUNDS)
    rate = at_scale(lab, workload).keys / _ROUND_S
    contestants = [Coalesced(), JavaConsumer(), LastValue(), ConnectSink()]
    outcome = race(lab, workload.but(rate=rate), contestants)
    yield targets(
        "PostgreSQL's CPU",
        [
            postgres_ratio((outcome, "coalesced"), (outcome, "java"), at_most=0.5),
            postgres_ratio((outcome, "coalesced-last"), (outcome, "connect")),
        ],
    )
    yield measurements([outcome], LIVE_MEASURES)

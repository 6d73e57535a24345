"""What it costs to append one element to a long `inet[]`. No peer has such a rule."""

from collections.abc import Iterator

from ..contestants import Coalesced
from ..lab import Lab
from ..publish import Result
from ..race import race
from ..summary import LIVE_MEASURES, measurements
from ..workloads import HOT, Column, Workload

_LENGTHS = (3000, 30_000)


def _appending_to(length: int) -> Workload:
    """Every event brings the same new address to the same row, so there is one write."""
    stored = f"ARRAY(SELECT inet '10.0.0.0' + n FROM generate_series(1, {length}) AS n)"
    column = Column(
        "addresses", "inet[]", '["192.0.2.1"]', f"{stored} || inet '192.0.2.1'", "union"
    )
    setup = f"UPDATE totals SET addresses = {stored}"
    return HOT.but(name=f"array-{length}", events=5000, keys=1, columns=(column,), setup=setup)


def run(lab: Lab) -> Iterator[Result]:
    races = [race(lab, _appending_to(length), [Coalesced()]) for length in _LENGTHS]
    yield measurements(races, LIVE_MEASURES, "Appending to a long array")

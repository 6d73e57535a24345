"""The experiments that show which strategy suits which load; docs/strategies.md reads them."""

from collections.abc import Iterator

from harness import Postgres

from ..lab import Lab, progress
from ..publish import Result
from . import burst, held_row, id_sources, slow_row

_EXPERIMENTS = {
    "slow-row": slow_row.run,
    "burst": burst.run,
    "held-row": held_row.run,
    "ids": id_sources.run,
}


def run(lab: Lab) -> Iterator[Result]:
    # The shared server has too few connections for this many writers.
    with Postgres({"max_connections": id_sources.WRITERS + 100}) as postgres:
        for name, experiment in _EXPERIMENTS.items():
            if lab.wants(name):
                progress(name)
                yield from experiment(lab, postgres)

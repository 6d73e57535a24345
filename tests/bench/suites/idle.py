"""What the daemon costs while no events arrive."""

import time
from collections.abc import Iterator

from ..backlog import template_for
from ..lab import Lab
from ..live import live_daemon
from ..publish import Result
from ..summary import verdict
from ..table import Table, figure
from ..workloads import HOT

_SECONDS = 15
_MOST_MB = 25
_MOST_PERCENT = 0.5


def run(lab: Lab) -> Iterator[Result]:
    if not lab.wants("idle"):
        return
    seconds = lab.scaled(_SECONDS)
    with template_for(lab, HOT) as template, live_daemon(lab, HOT, template) as daemon:
        before = daemon.process.cpu_seconds()
        time.sleep(seconds)
        percent = (daemon.process.cpu_seconds() - before) / seconds * 100
        megabytes = daemon.process.resident_bytes() / 1e6
    rows = [
        [what, figure(value), f"< {limit}", verdict(met=value < limit)]
        for what, value, limit in [
            ("resident MB", megabytes, _MOST_MB),
            ("% of a core", percent, _MOST_PERCENT),
        ]
    ]
    title = f"One pipeline on {HOT.partitions} silent partitions for {seconds} s"
    yield Table(title, ["measure", "measured", "target", "result"], rows)

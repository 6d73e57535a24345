"""Every suite, in the order in which `all` runs them."""

from collections.abc import Callable, Iterator

from .. import cliffs, experiments
from ..lab import Lab
from ..publish import Result
from . import (
    commands,
    core,
    features,
    idle,
    latency,
    live,
    peers,
    recurring,
    scaling,
    shapes,
    strategies,
    tls,
)

SUITES: dict[str, Callable[[Lab], Iterator[Result]]] = {
    "core": core.run,
    "peers": peers.run,
    "live": live.run,
    "recurring": recurring.run,
    "shapes": shapes.run,
    "tls": tls.run,
    "latency": latency.run,
    "idle": idle.run,
    "scaling": scaling.run,
    "features": features.run,
    "strategies": strategies.run,
    "cliffs": cliffs.run,
    "experiments": experiments.run,
    "commands": commands.run,
}

"""Figures as text."""

import math
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

_NUMERIC = re.compile(r"[\d,.]+[ %×±\d]*|–|")


def figure(value: float) -> str:
    """Three significant digits, which is more than any run repeats."""
    if value < 1000 and value == int(value):
        return str(int(value))
    rounded = float(f"{value:.3g}")
    decimals = max(0, 2 - math.floor(math.log10(abs(rounded))))
    return f"{rounded:,.{decimals}f}"


def median_and_spread(values: Sequence[float]) -> str:
    """The spread is half the range, as a share of the median."""
    median = statistics.median(values)
    if len(values) == 1 or not median:
        return figure(median)
    return f"{figure(median)} ±{(max(values) - min(values)) / 2 / median:.0%}"


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def markdown(self) -> str:
        """Aligned, so that it also reads well on a terminal."""
        columns = [_aligned(*column) for column in zip(self.header, *self.rows, strict=True)]
        lines = [f"| {' | '.join(cells)} |" for cells in zip(*columns, strict=True)]
        return "\n".join([f"**{self.title}**", "", *lines])


def _aligned(heading: str, *cells: str) -> list[str]:
    width = max(3, *map(len, [heading, *cells]))
    if all(map(_NUMERIC.fullmatch, cells)):
        return [heading.rjust(width), ":".rjust(width, "-"), *(c.rjust(width) for c in cells)]
    return [heading.ljust(width), "-" * width, *(cell.ljust(width) for cell in cells)]

"""Figures as pictures."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from .table import figure

_STYLE = {
    # Okabe and Ito's colours, which stay apart for colour-blind readers.
    "axes.prop_cycle": "cycler(color=['#0072b2', '#e69f00', '#009e73', '#cc79a7', '#56b4e9', "
    "'#d55e00', '#999999', '#000000'])",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "",  # The same figures give the same file.
}
_WIDTH_INCHES = 7.5


@dataclass(frozen=True)
class Plot(ABC):
    name: str
    """The file's name, without its extension."""
    title: str

    def save(self, path: Path) -> None:
        with matplotlib.rc_context(_STYLE):
            canvas = Figure(figsize=(_WIDTH_INCHES, 3.5), layout="constrained")
            axes = canvas.add_subplot(title=self.title)
            self._draw(axes)
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
            canvas.savefig(path, metadata={"Date": None, "Creator": None})

    @abstractmethod
    def _draw(self, axes: Any) -> None: ...


@dataclass(frozen=True)
class Bars(Plot):
    """Groups of horizontal bars. A series has the same colour in every group that holds it."""

    label: str
    groups: Mapping[str, Mapping[str, float]]
    """Values by group, then by series."""

    def _draw(self, axes: Any) -> None:
        series: dict[str, dict[float, float]] = {}
        middles, top = [], 0.0
        for bars in self.groups.values():
            for place, (name, value) in enumerate(bars.items()):
                series.setdefault(name, {})[top + place] = value
            middles.append(top + (len(bars) - 1) / 2)
            top += len(bars) + 0.7
        for name, values in series.items():
            drawn = axes.barh(list(values), list(values.values()), 0.9, label=name)
            axes.bar_label(drawn, [figure(value) for value in values.values()], padding=3)
        axes.set(xlabel=self.label, xticks=[], xmargin=0.15, ylim=(top - 1, -0.7))
        axes.set_yticks(middles, list(self.groups))
        axes.spines["bottom"].set_visible(False)
        axes.figure.set_figheight(1 + 0.17 * top)


@dataclass(frozen=True)
class Lines(Plot):
    x_label: str
    y_label: str
    series: Mapping[str, Mapping[float, float]]
    """Values by series, then by x."""
    log_x: bool = False
    log_y: bool = False

    def _draw(self, axes: Any) -> None:
        for name, points in self.series.items():
            axes.plot(list(points), list(points.values()), marker="o", markersize=4, label=name)
        axes.set(xlabel=self.x_label, xscale="log" if self.log_x else "linear")
        axes.set(ylabel=self.y_label, yscale="log" if self.log_y else "linear")
        if not self.log_y:
            axes.set_ylim(bottom=0)
        axes.set_xticks(sorted({x for points in self.series.values() for x in points}))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:,.10g}")
            axis.set_minor_formatter(NullFormatter())
        axes.grid(axis="y", alpha=0.3)

"""Writes a suite's results between its marks in docs/performance.md."""

import os
import platform
import re
from collections.abc import Sequence

from harness.paths import ROOT, postgres_program
from harness.process import run_checked

from .plots import Plot
from .table import Table

Result = Table | Plot

_PAGE = ROOT / "docs" / "performance.md"


def publish(suite: str, results: Sequence[Result], command: str) -> None:
    opening, closing = f"<!-- bench {suite} -->", "<!-- end -->"
    before, found, rest = _PAGE.read_text().partition(opening)
    if not found:
        raise LookupError(f"{_PAGE} has no {opening}")
    parts = [opening, *map(_render, results), f"From `{command}` on {_machine()}.", closing]
    _PAGE.write_text(before + "\n\n".join(parts) + rest.partition(closing)[2])


def _render(result: Result) -> str:
    if isinstance(result, Table):
        return result.markdown()
    path = _PAGE.parent / "plots" / f"{result.name}.svg"
    path.parent.mkdir(exist_ok=True)
    result.save(path)
    return f"![{result.title}]({path.relative_to(_PAGE.parent)})"


def _machine() -> str:
    processor = _first(r"Model name:\s*(.*)", run_checked(["env", "LC_ALL=C", "lscpu"]))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / (1 << 30)
    kafka = (ROOT / "tests/harness/kafka_server/pom.xml").read_text()
    versions = {
        "PostgreSQL": run_checked([postgres_program("postgres"), "--version"]),
        "Kafka": kafka.partition("kafka_2.13")[2],
        "librdkafka": run_checked(["pkg-config", "--modversion", "rdkafka"]),
        "Java": run_checked(["java", "--version"]),
    }
    number = r"(\d+(?:\.\d+)+)"
    software = ", ".join(f"{name} {_first(number, text)}" for name, text in versions.items())
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores ({processor}) and {memory:.0f} GiB, with {system}, {software}"


def _first(pattern: str, text: str) -> str:
    return str(re.findall(pattern, text)[0])

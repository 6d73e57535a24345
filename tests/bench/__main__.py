"""Measure speed on real Kafka and PostgreSQL, as docs/performance.md describes."""

import argparse
import shlex
import signal
import sys
import time
from contextlib import ExitStack

from harness import unwind_on_termination

from .lab import Lab, progress
from .plots import Plot
from .publish import publish
from .suites import SUITES


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} or all (default: core)")
    add("--only", nargs="+", default=[], metavar="WORKLOAD", help="run only these workloads")
    add("--contestants", nargs="+", default=[], metavar="NAME", help="run only these contestants")
    add("--runs", type=int, default=3, metavar="N", help="timed runs of each (default: 3)")
    add("--scale", type=float, default=1, metavar="X", help="multiply events, rows and durations")
    add("--wrap", default="", metavar="COMMAND", help="run the daemon under it, as for profiling")
    add("--publish", action="store_true", help="rewrite the figures in docs/performance.md")
    arguments = parser.parse_args()

    if unknown := set(arguments.suites) - {*SUITES, "all"}:
        parser.error(f"no suite is called {min(unknown)}")
    if arguments.runs < 1 or arguments.scale <= 0:
        parser.error("--runs and --scale must be positive")
    if arguments.publish and (arguments.only or arguments.contestants or arguments.wrap):
        parser.error("--publish needs whole suites: drop --only, --contestants and --wrap")
    arguments.suites = list(SUITES) if "all" in arguments.suites else arguments.suites or ["core"]
    return arguments


def run_suite(lab: Lab, name: str, *, publishing: bool) -> bool:
    """Returns whether it measured anything."""
    start = time.monotonic()
    results = [result for result in SUITES[name](lab) if isinstance(result, Plot) or result.rows]
    tables = [result.markdown() for result in results if not isinstance(result, Plot)]
    for table in tables:
        print(f"\n{table}\n", flush=True)
    if publishing:
        publish(name, results, shlex.join(["./dev", "bench", *sys.argv[1:]]))
    progress(f"{name} took {time.monotonic() - start:.0f} s")
    return bool(tables)


def main() -> None:
    arguments = parse_arguments()
    unwind_on_termination()
    with ExitStack() as cleanup:
        lab = Lab(
            runs=arguments.runs,
            scale=arguments.scale,
            workloads=arguments.only,
            contestants=arguments.contestants,
            wrap=shlex.split(arguments.wrap),
            cleanup=cleanup,
        )
        measured = [run_suite(lab, name, publishing=arguments.publish) for name in arguments.suites]
    if not any(measured):
        sys.exit("These suites have no such workload and contestant; see docs/performance.md.")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)

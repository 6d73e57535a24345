"""The command line."""

import argparse
import random

from harness import unwind_on_termination

from . import contention, endurance, memory


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev soak", formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument(
        "scenario",
        nargs="?",
        choices=["faults", "memory", "contention"],
        default="faults",
        help="a stream through random faults; peak memory while nothing can be written; "
        "or the delays that busy and held rows cause",
    )
    group = parser.add_argument_group("faults")
    group.add_argument("--minutes", type=float, default=20, help="length of the stream")
    group.add_argument("--rate", type=int, default=90_000, help="events a second")
    group.add_argument("--faults", type=int, default=120, help="faults, spread over that time")
    group.add_argument("--seed", type=int, default=random.randrange(1 << 30), help="of both")
    group = parser.add_argument_group("memory")
    group.add_argument("--keys", type=int, default=20_000_000, help="distinct keys that wait")
    group.add_argument("--memory", type=int, default=256, help="the daemon's budget, in MB")
    group = parser.add_argument_group("contention")
    group.add_argument("--seconds", type=float, default=60, help="length of each phase")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    unwind_on_termination()
    match arguments.scenario:
        case "faults":
            endurance.run(arguments.minutes * 60, arguments.rate, arguments.faults, arguments.seed)
        case "memory":
            memory.run(arguments.keys, arguments.memory)
        case "contention":
            contention.run(arguments.seconds)


main()

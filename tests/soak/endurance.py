"""A steady stream through random faults, which must end exact and with flat memory."""

import statistics
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from random import Random

from harness import Feed, repeating, verify_totals, versioned_update, wait_for_checkpoints

from .faults import FAULTS, Fault
from .rig import MEMORY_MB, STRATEGIES, Rig

KEYS = 100_000
LONGEST_FAULT_S = 6  # Twice the group's session timeout.
CATCH_UP_S = 600

MB = 1 << 20
OVERHEAD_MB = 64
"""What the process may take beyond its `memory` setting."""
TOLERATED_GROWTH = 1.2


def _shuffled_faults(random: Random) -> Iterator[Fault]:
    """Every kind comes once before any comes again, so that a short run meets them all."""
    while True:
        yield from random.sample(FAULTS, len(FAULTS))


def _inflict(rig: Rig, count: int, seconds: float, random: Random) -> list[float]:
    """Returns the survivor's resident MB after each fault."""
    started = time.monotonic()
    resident_mb = []
    for number, fault in enumerate(islice(_shuffled_faults(random), count), 1):
        with fault(rig, random):
            time.sleep(random.uniform(0, LONGEST_FAULT_S))
        # A pause of random length lets some faults strike during the recovery from the last.
        due = started + seconds * (number - random.random()) / count
        time.sleep(max(0, due - time.monotonic()))

        assert all(instance.running for instance in rig.instances), "an instance has ended"
        resident_mb.append(rig.survivor.process.resident_bytes() / MB)
        print(
            f"{time.monotonic() - started:6.0f} s  {number:3}  "
            f"{fault.__name__.replace('_', ' '):26}{resident_mb[-1]:5.0f} MB resident",
            flush=True,
        )
    return resident_mb


def _verify_tables(rig: Rig, feeds: dict[str, Feed]) -> None:
    for name, feed in feeds.items():
        wait_for_checkpoints(rig.db, rig.topics[name], timeout=CATCH_UP_S)
        ordered = ", sequence" if name != "delta" else ""
        if name == "delta":
            rig.db.wait_for_rows("SELECT count(*) FROM delta_log", [(0,)], CATCH_UP_S)
        query = f"SELECT id, events, amount - rival AS amount{ordered} FROM {name}"
        verify_totals(rig.db, feed, query=query)
    letters = Counter(letter["pipeline"] for letter in rig.db.dead_letters())
    assert letters == rig.bad_events, f"dead letters: {letters}, not {rig.bad_events}"

    events, rivals = (
        sum(rig.db.value(f"SELECT sum({column}) FROM {name}") for name in STRATEGIES)
        for column in ("events", "rival")
    )
    print(
        f"Nothing lost, nothing doubled: {events:,} events, {rivals:,} updates by rivals, "
        f"and {letters.total()} dead letters for as many bad events."
    )


def _verify_memory(rig: Rig, resident_mb: list[float]) -> None:
    """The first third is left out: the allocator is still reaching its working size."""
    third = len(resident_mb) // 3
    middle, last = map(statistics.median, (resident_mb[third:-third], resident_mb[-third:]))
    peak = rig.survivor.process.peak_resident_bytes() / MB
    print(
        f"Resident memory, with memory = {MEMORY_MB}MB: median {middle:.0f} MB in the middle "
        f"third and {last:.0f} MB in the last; peak {peak:.0f} MB."
    )
    assert peak <= MEMORY_MB + OVERHEAD_MB, "memory has passed its bound"
    if third < len(FAULTS):
        print("The run is too short to judge growth: each third must see every kind of fault.")
    else:
        assert last <= middle * TOLERATED_GROWTH, "memory is growing"


def run(seconds: float, rate: int, faults: int, seed: int) -> None:
    assert faults >= 3, "memory is compared between thirds of the faults"
    print(f"Seed {seed}: {faults} faults in {seconds:g} s, at {rate:,} events a second.")
    with ExitStack() as stack:
        rig = Rig(stack)
        for instance in rig.instances:
            instance.start()
        stream = {"rate": rate / len(STRATEGIES), "seconds": seconds, "keys": KEYS, "zipf": 1.1}
        feeds = {
            name: stack.enter_context(
                Feed(topic, **stream, seed=seed + number, property="compression.type=lz4")
            )
            for number, (name, topic) in enumerate(rig.topics.items())
        }
        with ExitStack() as rivals:
            for name in STRATEGIES:
                rivals.enter_context(repeating(rig.rivals_proxy.db, versioned_update(name, 100)))
            resident_mb = _inflict(rig, faults, seconds, Random(seed))
            for feed in feeds.values():
                feed.wait()
        _verify_tables(rig, feeds)
        _verify_memory(rig, resident_mb)

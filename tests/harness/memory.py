"""Holding the daemon to its promise about memory."""

from .daemon import Daemon

MB = 1 << 20
ALLOWANCE_MB = 64
"""What the process may take beyond `memory`."""


def assert_peak_within(daemon: Daemon, memory_mb: int) -> None:
    """For a daemon that still runs, and that has no sanitizer to inflate it."""
    peak_mb = daemon.process.peak_resident_bytes() / MB
    print(f"peak: {peak_mb:.0f} MB, with memory = {memory_mb}MB")
    assert peak_mb <= memory_mb + ALLOWANCE_MB

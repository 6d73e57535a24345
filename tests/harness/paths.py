"""Where things are, and the environment variables that say otherwise."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "coalesced"
BUILD = Path(os.environ.get("COALESCED_BUILD", ROOT / "build")).resolve()
BINARY = Path(os.environ.get("COALESCED_BINARY", BUILD / "coalesced")).resolve()
OPTIMISED_BINARY = Path(os.environ.get("COALESCED_BINARY", ROOT / "build/coalesced")).resolve()
"""Has no sanitizer, whichever build is under test. `./dev test` builds it too."""
TOOLS = Path(os.environ.get("COALESCED_TOOLS", BUILD / "tests" / "tools")).resolve()


def postgres_program(name: str) -> Path:
    """The program in $COALESCED_POSTGRES_BIN, or else in the newest of Debian's servers."""
    if folder := os.environ.get("COALESCED_POSTGRES_BIN"):
        return Path(folder) / name
    return max(Path("/usr/lib/postgresql").glob("*/bin/postgres")).with_name(name)

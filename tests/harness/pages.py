"""The fenced blocks of the project's Markdown pages."""

import re
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

from .paths import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("config/**/*.md")])

_FENCED = re.compile(r"^( *)```(.*)\n((?:.*\n)*?)\1```$", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    """A fence such as ```sh status=78 gives the language "sh" and the option "status"."""

    place: str
    language: str
    options: dict[str, str]
    text: str


def blocks(page: Path) -> list[Block]:
    text = page.read_text()
    found = []
    for match in _FENCED.finditer(text):
        language, *words = match[2].split() or [""]
        line = text.count("\n", 0, match.start()) + 1
        options = dict(word.partition("=")[::2] for word in words)
        found.append(Block(f"{page.name}:{line}", language, options, dedent(match[3])))
    return found


def without_builds(script: str) -> str:
    """A script less the lines that build the checkout, which a test has done already."""
    return re.sub(r"^(\./dev|meson) .*", "", script, flags=re.MULTILINE)

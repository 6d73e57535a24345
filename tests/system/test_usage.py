"""The command line itself: help, misuse, completion and the manual pages."""

import re
import subprocess

import pytest

from harness import run_command
from harness.paths import BINARY, BUILD, ROOT
from harness.process import run_checked

EXAMPLE = ROOT / "config/coalesced.conf"


def commands():
    return re.findall(
        r"^  ([a-z]+(?: [a-z]+)?)  +[A-Z]", run_command("--help").stdout, re.MULTILINE
    )


def manual(name):
    """The page as a reader sees it; groff's warnings fail the test."""
    command = ["env", "MANWIDTH=500", "man", "--warnings", "--local-file", BUILD / "docs" / name]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    return done.stdout


def test_version_is_that_of_the_package():
    version = re.match(r"coalesced \((.*?)\)", (ROOT / "debian/changelog").read_text())[1]
    assert run_command("--version").stdout == f"coalesced {version}\n"


def test_each_command_has_help_with_an_example_and_is_documented():
    references = [manual("coalesced.8"), (ROOT / "docs/commands.md").read_text()]
    assert {"run", "dead retry", "offsets rename"} <= set(commands())
    for command in commands():
        text = run_command(*command.split(), "--help").stdout
        assert f"coalesced {command}" in text.partition("Examples:")[2]
        for word in [command, *re.findall(r"--[a-z]+", text)]:
            assert all(word in reference for reference in references), word


def test_manual_has_every_setting_and_a_valid_example(tmp_path):
    page = manual("coalesced.conf.5")
    settings = re.findall(r"^\| `(.*?)`", run_command("settings").stdout, re.MULTILINE)
    assert "merge.add" in settings
    assert [name for name in settings if f" {name} (" not in page] == []
    (tmp_path / "example").write_text(page.partition("EXAMPLE")[2].partition("SETTINGS")[0])
    run_command("check", "--offline", "-c", tmp_path / "example")


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ("stauts", '"status"'),
        ("dead", "dead list"),
        ("dead raise", "dead retry"),
        ("run --dry", "--help"),
        ("run now", "too many"),
        ("check --offline -c other.conf", "one file"),
        ("status --pipeline a --pipeline=post_stats", "more than once"),
        ("dead list --limit 1 --limit 2", "more than once"),
        ("status --yes", "--yes"),
        ("status --pipeline other", "post_stats"),
        ("init --table t", "--database"),
        ("init --table t --database =", "--database"),
        ("preview --pipeline other", "post_stats"),
        ("dead list --id seven", "seven"),
        ("dead list --limit many", "many"),
        ("dead list --sqlstate 2'--", "23514"),
        ("dead list --since yesterday", "2h"),
        ("dead retry --pipeline other", "post_stats"),
        ("dead drop", "--all"),
        ("offsets reset --to earliest", "--pipeline"),
        ("offsets reset --pipeline post_stats --to somewhere", "group:NAME"),
        ("offsets rename only_one", "new"),
    ],
)
def test_misuse_exits_with_2_and_a_hint(words, hint):
    done = run_command(*words.split(), "-c", EXAMPLE, status=2)
    assert hint in done.stderr and done.stdout == ""


def test_no_arguments_list_the_commands():
    assert "offsets reset" in run_command(status=2).stderr


def test_output_that_cannot_be_written_is_a_failure():
    script = '"$0" settings >/dev/full; echo "status $?"'
    assert "status 1" in run_checked(["sh", "-c", script, BINARY])


@pytest.mark.parametrize(
    ("line", "choices"),
    [
        ("s", {"schema", "status", "settings"}),
        ("dead ", {"list", "retry", "drop"}),
        ("offsets res", {"reset"}),
        ("run --", {"--config", "--drain"}),
        ("dead retry --json --f", {"--force"}),
        ("offsets reset --to l", {"latest"}),
        ("run -c ", set()),
    ],
)
def test_completion(line, choices):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _coalesced "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    completion = ROOT / "config/completion.bash"
    offered = run_checked(["bash", "-c", script, completion, BINARY, *line.split(" ")])
    assert set(offered.split()) == choices

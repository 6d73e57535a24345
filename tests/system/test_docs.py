"""Runs what the README, docs/ and config/ show.

A page starts with the running example in place: the blog database, its topic, and
config/coalesced.conf as the default configuration. Its fenced blocks then run in order:

    sh      under bash; `status=78` expects that exit status. `sh system` needs a whole machine,
            and is left to test_installation.py. `./dev` lines are only checked for a known command
    sql     in the page's database
    conf    a whole file, which becomes the default, or some settings; passes `check --offline`
    json    one value, or one a line
    text    is not run; with `output`, the last shell block must have printed these lines

`file=NAME` saves a block for later commands.
"""

import json
import os
import re
import subprocess

import pytest

from harness import libconfig, run_command, unique_name
from harness.kafka import kafka_classpath
from harness.pages import PAGES, blocks, without_builds
from harness.paths import BINARY, ROOT

POST_STATS = """
    CREATE TABLE post_stats (
        post_id bigint PRIMARY KEY,
        likes   bigint NOT NULL DEFAULT 0,
        views   bigint NOT NULL DEFAULT 0,
        title   text,
        seen_at timestamptz,
        version bigint NOT NULL DEFAULT 0)"""

SERVERS = {"kafka": {"brokers": "localhost:9092"}}
TOP_LEVEL = {"kafka", "database", "metrics", "memory", "defaults"}
PIPELINE = {"name": "p", "topic": "t", "table": "t", "merge": {"add": ["n"]}}


def outermost_names(settings):
    bare = re.sub(r'"(\\.|[^"\\])*"|#.*', "", settings)
    while (shorter := re.sub(r"[({\[][^(){}\[\]]*[)}\]]", "", bare)) != bare:
        bare = shorter
    return set(re.findall(r"(\w+)\s*=", bare))


def as_whole_file(settings):
    names = outermost_names(settings)

    def laid_over(base):
        return libconfig.render({k: v for k, v in base.items() if k not in names}) + settings

    if names <= TOP_LEVEL | {"pipelines"}:
        return laid_over({**SERVERS, "pipelines": [PIPELINE]})
    pipeline = libconfig.Verbatim(f"{{\n{laid_over(PIPELINE)}}}")
    return libconfig.render({**SERVERS, "pipelines": [pipeline]})


class Reader:
    """Follows one page, with the example's names changed so that pages can share the servers."""

    def __init__(self, folder, db, topic):
        self.folder, self.db = folder, db
        self.config = folder / "etc/coalesced.conf"
        self.output = ""
        self.names = {
            "postgresql:///blog": db.url,
            "psql blog": f"psql {db.url}",
            "localhost:9092": topic.broker.bootstrap,
            "post-events": topic.name,
            "post_stats": unique_name("p"),
            "/etc/coalesced/": f"{self.config.parent}/",
        }
        self.config.parent.mkdir()
        self.config.write_text(self.localise((ROOT / "config/coalesced.conf").read_text()))
        (folder / "build").mkdir()
        program = folder / "build/coalesced"
        program.write_text(f"""#!/bin/sh
            case " $* " in *" -c "* | " -"*) ;; *) set -- "$@" -c {self.config} ;; esac
            exec {BINARY} "$@"\n""")
        program.chmod(0o755)

    def localise(self, text):
        return re.sub("|".join(self.names), lambda name: self.names[name[0]], text)

    def follow(self, block):
        text = self.localise(block.text)
        if "file" in block.options:
            (self.folder / block.options["file"]).write_text(text)
        if block.language in ("python", "java"):
            assert "file" in block.options, "a program is saved, for a shell block to run"
        else:
            getattr(self, f"on_{block.language}")(text, block.options)

    def on_sh(self, script, options):
        for command in re.findall(r"\./dev (\w+)", script):
            assert f"\ndev_{command}() " in (ROOT / "dev").read_text()
        if "system" in options:
            return
        env = {**os.environ, "PATH": f"{self.folder}/build:/usr/bin"}
        if "java " in script:
            env["CLASSPATH"] = kafka_classpath()
        done = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", "exec 2>&1\n" + without_builds(script)],
            cwd=self.folder,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        self.output = done.stdout
        print(self.output)
        assert done.returncode == int(options.get("status", 0))

    def on_sql(self, statements, _options):
        self.db.execute(statements)

    def on_conf(self, settings, _options):
        is_whole = "pipelines" in outermost_names(settings)
        file = self.config if is_whole else self.folder / "some.conf"
        file.write_text(as_whole_file(settings))
        run_command("check", "--offline", "-c", file)

    def on_json(self, text, _options):
        while text := text.lstrip():
            text = text[json.JSONDecoder().raw_decode(text)[1] :]

    def on_text(self, text, options):
        if "output" in options:
            for line in text.splitlines():
                assert " ".join(line.split()) in " ".join(self.output.split())


def in_checkout(path):
    return str(path.relative_to(ROOT))


@pytest.mark.real_kafka
@pytest.mark.parametrize("page", filter(blocks, PAGES), ids=in_checkout)
def test_page_can_be_followed(page, tmp_path, db, topic):
    reader = Reader(tmp_path, db, topic)
    creates_table = any(
        "CREATE TABLE post_stats" in block.text and "system" not in block.options
        for block in blocks(page)
    )
    if not creates_table:
        db.execute(reader.localise(POST_STATS))
    for block in blocks(page):
        print(f"--- {block.place}")
        reader.follow(block)


@pytest.mark.parametrize("page", PAGES, ids=in_checkout)
def test_links_lead_to_files(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("page", PAGES, ids=in_checkout)
def test_no_example_escapes_by_being_indented(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    assert re.findall(r"\n\n {4}\S.*", prose) == []


@pytest.mark.parametrize("file", sorted(ROOT.glob("config/**/*.conf")), ids=in_checkout)
def test_shipped_configuration_is_valid(file):
    run_command("check", "--offline", "-c", file)


def test_settings_commented_out_in_the_example_are_valid(tmp_path):
    example = (ROOT / "config/coalesced.conf").read_text()
    enabled, count = re.subn(r"# (\w+ +=.*;)$", r"\1", example, flags=re.MULTILINE)
    assert count
    (tmp_path / "all.conf").write_text(enabled)
    run_command("check", "--offline", "-c", tmp_path / "all.conf")


def test_settings_reference_is_current():
    assert run_command("settings").stdout in (ROOT / "docs/configuration.md").read_text()

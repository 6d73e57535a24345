"""Mistakes in the configuration file, as `check --offline` reports them."""

import re

import pytest

from harness import run_command

GOOD = """\
kafka    = { brokers = "localhost:9092"; };
database = { url = "postgresql:///blog"; };
memory   = "64MB";
pipelines = (
  {
    name   = "posts";
    topic  = "post-events";
    table  = "posts";
    window = "1s";
    merge  = { add = [ "likes" ]; };
  }
);
"""
WINDOW = 'window = "1s";'
BROKERS = 'brokers = "localhost:9092";'


@pytest.fixture
def check(tmp_path):
    def run(text, status=78):
        file = tmp_path / "test.conf"
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        done = run_command("check", "--offline", "-c", file, status=status)
        return done.stdout + done.stderr

    return run


def assert_reported(output, line, *words):
    assert any(
        f"test.conf:{line}:" in report and all(word in report for word in words)
        for report in output.splitlines()
    ), output


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("window", "windw", 9, ["windw", "window"]),
        ("brokers", "broker", 1, ['"brokers"']),
        ("add", "ad", 10, ['"add"']),
        ('"1s"', "1", 9, ["window", "250ms"]),
        ('"1s"', '"1"', 9, ["window"]),
        ('"1s"', '"-1s"', 9, ["window"]),
        ('"64MB"', '"64 parsecs"', 3, ["memory", "MB"]),
        ('"64MB"', "4294967296", 3, ["memory"]),
        (WINDOW, "workers = 0;", 9, ["workers"]),
        (WINDOW, 'missing = "skip";', 9, ["insert", "ignore", "reject"]),
        (WINDOW, 'strategy = "optimist";', 9, ["optimistic"]),
        (WINDOW, "version = true;", 9, ["version"]),
        (WINDOW, 'match = { field = "/s"; values = [ ">=500" ]; };', 9, ["list each value"]),
        (WINDOW, 'match = { field = "/s"; values = [ "order.*" ]; };', 9, ["list each value"]),
        (WINDOW, 'fields = ( { column = "a"; from = "/items/*/sku"; } );', 9, ["/items/0/sku"]),
        (WINDOW, 'root = "/items[*]";', 9, ["wildcard"]),
        (WINDOW, 'ignore_fields = [ "/after/a" ];', 9, ["not pointers"]),
        (WINDOW, "delete = true;", 9, ["only false"]),
        (WINDOW, "delete = \"op = 'd'\";", 9, ["only false"]),
        (WINDOW, 'delete = false; tombstones = "delete";', 9, ["contradicts"]),
        (WINDOW, 'format = "debezium";', 5, ["delete = false"]),
        (WINDOW, 'root = "data";', 9, ["root", "/"]),
        (WINDOW, 'retry = { give_up = "nevr"; };', 9, ["give_up"]),
        (WINDOW, 'fields = ( { column = "a"; zone = "Mars/Base"; } );', 9, ["Mars/Base"]),
        (WINDOW, 'table = "again";', 9, ["duplicate"]),
        (WINDOW, "window = ;", 9, ["syntax"]),
        (WINDOW, "/* never closed", 9, ["comment"]),
        ('topic  = "post-events";', "", 5, ["topic"]),
        ('table  = "posts";', "", 5, ["table"]),
        ('merge  = { add = [ "likes" ]; };', "", 5, ["merge"]),
        (BROKERS, "", 1, ["brokers"]),
        (BROKERS, BROKERS + 'properties = [ "no.such.thing=1" ];', 1, ["no.such.thing"]),
        (BROKERS, BROKERS + 'properties = [ "client.id" ];', 1, ["="]),
        ('memory   = "64MB";', 'metrics = { listen = "9464x"; };', 3, ["listen"]),
    ],
)
def test_mistake_is_placed_and_explained(check, old, new, line, words):
    assert_reported(check(GOOD.replace(old, new)), line, *words)


def test_all_mistakes_are_reported_at_once(check):
    output = check(GOOD.replace("url", "uri").replace("64MB", "lots").replace("1s", "soon"))
    for line, word in ((2, "uri"), (3, "lots"), (9, "soon")):
        assert_reported(output, line, word)


def test_two_pipelines_cannot_share_a_name(check):
    pipeline = re.search(r"  \{\n.*\n  \}", GOOD, re.DOTALL)[0]
    assert "posts" in check(GOOD.replace(pipeline, f"{pipeline},\n{pipeline}"))


def test_mistake_in_defaults_is_placed_there(check):
    output = check(GOOD.replace('memory   = "64MB";', 'defaults = { missing = "drop"; };'))
    assert_reported(output, 3, "drop")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + GOOD.replace("\n", "\r\n"),
        GOOD.replace("brokers", "Brokers").replace("64MB", "64mb"),
        GOOD + "# no newline after this",
        GOOD.replace('"1s"', '"2 s"').replace('"64MB"', '"1 GB"'),
        GOOD.replace("blog", "blog?application_name=/*") + '# nor is /* or " a start here\n',
    ],
    ids=[
        "saved on Windows",
        "letter case",
        "final comment",
        "spaced units",
        "comment marks in text",
    ],
)
def test_harmless_differences_are_accepted(check, text):
    check(text, status=0)


@pytest.mark.parametrize(
    "content",
    [b"", GOOD.encode("utf-16"), GOOD.encode() + b"\0 more = 1;", GOOD[:-20].encode()],
    ids=["empty", "UTF-16", "NUL", "cut short"],
)
def test_damaged_file_is_refused(check, content):
    assert "test.conf" in check(content)


def test_unreadable_file_is_named(tmp_path):
    for command in ("check", "run"):
        for path in (tmp_path / "absent.conf", tmp_path):
            assert str(path) in run_command(command, "-c", path, status=78).stderr


@pytest.mark.parametrize(
    "entry",
    [
        "enable.auto.commit=true",
        "auto.offset.reset=latest",
        "topic.auto.offset.reset=latest",
        "isolation.level=read_uncommitted",
        "enable.partition.eof=false",
        "group.id=mine",
    ],
)
def test_kafka_property_that_would_break_the_promise_is_refused(check, entry):
    output = check(GOOD.replace(BROKERS, f'{BROKERS} properties = [ "{entry}" ];'))
    assert_reported(output, 1, entry.partition("=")[0])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("postgresql:///blog", "postgresql://me:hunter2@[::1/blog"),
        ("postgresql:///blog", "postgresql://me:hunter2%zz@localhost/blog"),
        ("postgresql:///blog", "password=my hunter2"),
        (BROKERS, BROKERS + 'properties = [ "sasl.pasword=hunter2" ];'),
        (BROKERS, BROKERS + 'properties = [ "sasl.password:hunter2" ];'),
    ],
)
def test_secret_in_a_mistaken_setting_is_not_printed(check, old, new):
    assert "hunter2" not in check(GOOD.replace(old, new))

"""Configuration and event files give the same result however they were saved or typed."""

import re

TABLE = """CREATE TABLE t (post_id int, day date, likes int, seen_at timestamptz, is_hot boolean,
                           PRIMARY KEY (post_id, day))"""

PIPELINE = """
    table      = "t";  # a comment
    window     = "1s";
    tombstones = "ignore";
    merge      = { add = [ "likes" ]; max = [ "seen_at" ]; last = [ "is_hot" ]; };
    fields     = ( { column = "day"; from = "/at"; truncate = "day"; },
                   { column = "seen_at"; unit = "ms"; } );
"""

EVENTS = """\
{"post_id": 7, "at": "2027-01-31T09:30:00Z", "likes": 1, "is_hot": "true"}
{"post_id": 7, "at": "2027-01-31T10:00:00Z", "likes": 2, "seen_at": "2027-01-31T10:00:00Z"}
"""

MERGED = (
    '{"key": {"post_id": 7, "day": "2027-01-31"}, "events": 2, "steps": [{"add": {"likes": 3}, '
    '"last": {"is_hot": true}, "max": {"seen_at": "2027-01-31 10:00:00+00"}}]}\n'
)

ANY_FILE = {
    "clean": lambda text: text,
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n \t\r\n"),
    "no final newline": str.rstrip,
}


def upper(pattern):
    return lambda text: re.sub(pattern, lambda found: found[0].upper(), text)


def times(template):
    return lambda text: re.sub(r"(\d+)-(\d+)-(\d+)T(\d+):(\d+):00Z", template, text)


EVENT_FILE = {
    "upper-case fields": upper(r'"(post_id|likes|seen_at|is_hot|true)"'),
    "camel case": lambda text: re.sub(r"_(.)", lambda found: found[1].upper(), text),
    "a space, no offset": times(r"\1-\2-\3 \4:\5"),
    "basic format": times(r"\1\2\3T\4\g<5>00+0000"),
    "lower case, fractions": times(r"\1-\2-\3t\4:\5:00.000000000z"),
    "week dates": times(r"\1-W04-7T\4:\5+00:00"),
}

CONFIGURATION_FILE = {
    "upper-case choices and units": upper(r'"(ignore|1s|ms)"|(?<=truncate = )"day"'),
    "upper-case settings": upper(r"\b(kafka|brokers|pipelines|window|merge|add|column)\b(?= +=)"),
    "a last comment without a newline": lambda text: text + "# the end",
}


def preview(daemon, events):
    file = daemon.folder / "events.jsonl"
    file.write_bytes(events.encode())
    return daemon.run("preview", "--pipeline", daemon.pipeline, file).stdout


def test_event_files(db, new_daemon):
    db.execute(TABLE)
    daemon = new_daemon(PIPELINE)
    for name, respell in (ANY_FILE | EVENT_FILE).items():
        assert preview(daemon, respell(EVENTS)) == MERGED, name


def test_configuration_files(db, new_daemon):
    db.execute(TABLE)
    daemon = new_daemon(PIPELINE)
    clean = daemon.config.read_text()
    for name, respell in (ANY_FILE | CONFIGURATION_FILE).items():
        daemon.config.write_bytes(respell(clean).encode())
        assert preview(daemon, EVENTS) == MERGED, name

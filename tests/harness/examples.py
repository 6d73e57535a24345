"""The examples in config/: folders of a coalesced.conf, a schema.sql and sample events."""

import re
from pathlib import Path

from .daemon import Daemon


def load_example(daemon: Daemon, folder: Path) -> None:
    """Create the example's tables, send its events.jsonl, and give the daemon its configuration.

    Only the brokers, the database and the topic are replaced, by those of the daemon.
    """
    daemon.db.execute((folder / "schema.sql").read_text())
    daemon.topic.produce((folder / "events.jsonl").read_text().splitlines())

    topic = daemon.topic
    places = {"brokers": topic.broker.bootstrap, "url": daemon.db.url, "topic": topic.name}
    text = (folder / "coalesced.conf").read_text()
    for setting, value in places.items():
        text, count = re.subn(rf'\b{setting} *= "[^"]*"', f'{setting} = "{value}"', text)
        assert count, f"{folder} does not set {setting}"
    daemon.config.write_text(text)

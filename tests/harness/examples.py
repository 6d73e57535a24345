"""The examples in config/: folders of a coalesced.conf, a schema.sql and sample events."""

import re
from pathlib import Path

from .daemon import Daemon
from .service import unique_name


class Example:
    """Creates an example's tables and topics, and gives `daemon` its configuration.

    Only the addresses change, and the names that other tests share: those get `.prefix`.
    """

    def __init__(self, folder: Path, daemon: Daemon) -> None:
        self.folder = folder
        self.daemon = daemon
        self.schema = (folder / "schema.sql").read_text()
        self.events = (folder / "events.jsonl").read_text().splitlines()
        self.prefix = unique_name("job")
        broker = daemon.topic.broker

        text = (folder / "coalesced.conf").read_text()
        names = set(re.findall(r'topic += "(.*?)"', text))
        self.topics = {name: broker.create_topic(self.prefix + name) for name in names}
        text = re.sub(r'\b(name|topic) += "', rf"\g<0>{self.prefix}", text)
        for setting, value in {"brokers": broker.bootstrap, "url": daemon.db.url}.items():
            text, count = re.subn(rf'\b{setting} *= "[^"]*"', f'{setting} = "{value}"', text)
            assert count, f"{folder} does not set {setting}"
        daemon.config.write_text(text)
        daemon.db.execute(self.schema)
        assert "warning" not in daemon.run("check").stderr

    def run(self) -> None:
        """Send the sample events to the only topic, and apply them."""
        (topic,) = self.topics.values()
        topic.produce(self.events)
        self.daemon.drain()

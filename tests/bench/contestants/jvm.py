"""What the Java peers share."""

from collections.abc import Sequence
from pathlib import Path

from harness import Database, Service, maven
from harness.process import Command
from harness.service import LOOPBACK

_PROJECTS = Path(__file__).resolve().parents[1] / "peers"

JDBC_SETTINGS = {
    "prepareThreshold": "1",
    "reWriteBatchedInserts": "true",
    # A plan made while the table is empty would otherwise go on scanning all of it.
    "options": "-c%20plan_cache_mode=force_generic_plan%20-c%20enable_seqscan=off",
}


def jdbc_url(db: Database) -> str:
    options = "".join(f"&{name}={value}" for name, value in JDBC_SETTINGS.items())
    return f"jdbc:postgresql://{LOOPBACK}:{db.port}/{db.name}?user={db.user}{options}"


class Jvm(Service):
    """A peer's process. It lasts for the whole benchmark, so that its code stays compiled."""

    def java(self, project: str, options: Sequence[str], main_class: str) -> Command:
        quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
        classpath = maven.classpath(_PROJECTS / project)
        return ["java", *options, quiet, "-classpath", classpath, main_class]

    def forget_peak_memory(self) -> None:
        Path(f"/proc/{self.process.pid}/clear_refs").write_text("5")

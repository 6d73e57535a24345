"""The daemon under test."""

import json
import re
import signal
import subprocess
import urllib.request
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self
from urllib.error import HTTPError

from . import libconfig
from .broker import Topic
from .database import Database
from .paths import BINARY
from .process import Command
from .service import LOOPBACK, Service, accepts_connections
from .waiting import PATIENCE, wait_for_value, wait_until

Pipeline = Mapping[str, object] | str

# A killed instance's partitions move on within seconds, not the default 45.
_QUICK_GROUPS = {"session.timeout.ms": 3000, "heartbeat.interval.ms": 200}

_SANITIZER_REPORT = re.compile(r"^.*(Sanitizer:|: runtime error: )", re.MULTILINE)
_SAMPLE = re.compile(r"^(\w+)(?:\{(.*)\})? (\S+)$", re.MULTILINE)


def run_command(
    *arguments: str | Path,
    stdin: str = "",
    status: int | None = 0,
    timeout: float = PATIENCE,
    **options: Any,
) -> subprocess.CompletedProcess[str]:
    """Run the binary to its end, and insist on that exit status unless it is None.

    `options`, such as `env` and `cwd`, go to `subprocess.run`.
    """
    done = subprocess.run(
        [BINARY, *arguments],
        input=stdin,
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
        **options,
    )
    _refuse_sanitizer_report(done.stderr)
    assert status in (None, done.returncode), (
        f"exit status {done.returncode}, not {status}\n{done.stdout}{done.stderr}"
    )
    return done


def _refuse_sanitizer_report(output: str) -> None:
    report = _SANITIZER_REPORT.search(output)
    assert not report, f"sanitizer report:\n{output[report.start() :][:20_000]}"


class Daemon(Service):
    """One instance and its configuration file; see `configure` for the arguments.

    Unlike a server it is not started by `with`, since a caller may rather `drain()` or `run()`.
    Instances with the same topic and pipelines share the work. A sanitizer report fails `close()`.
    """

    def __init__(
        self, topic: Topic, db: Database, /, *pipelines: Pipeline, **settings: Any
    ) -> None:
        super().__init__()
        self.binary = BINARY
        """What `start()` and `drain()` run."""
        self.topic = topic
        self.db = db
        self.pipeline = topic.name
        """The default name of the first pipeline."""
        self.group = f"coalesced.{self.pipeline}"
        self.metrics_port = self.reserve_port()
        self.config = self.folder / "coalesced.conf"
        self.configure(*pipelines, **settings)

    def configure(self, *pipelines: Pipeline, **settings: Any) -> None:
        """Write the file anew. A setting whose value is None is left out.

        A pipeline is a dict, or libconfig text such as 'table = "t"; merge = { add = ["n"]; };'.
        It gets a `topic` and a `name`, which only a dict can override.

        `settings` are top-level: memory="64MB", database={"schema": "s"}. Groups are merged with
        those that the harness fills in, and so is kafka={"properties": {"name": "value"}}.
        """
        groups: dict[str, Any] = {
            "kafka": {"brokers": self.topic.broker.bootstrap},
            "database": {"url": self.db.url},
            "metrics": {"listen": f"{LOOPBACK}:{self.metrics_port}"},
        }
        for name, value in settings.items():
            groups[name] = {**groups.get(name, {}), **value} if isinstance(value, dict) else value
        if kafka := groups["kafka"]:
            properties = {**_QUICK_GROUPS, **kafka.get("properties", {})}
            kafka["properties"] = [f"{k}={v}" for k, v in properties.items() if v is not None]
        groups["pipelines"] = [self._complete(*each) for each in enumerate(pipelines, 1)]
        self.config.write_text(libconfig.render(groups))

    def _complete(self, number: int, pipeline: Pipeline) -> object:
        name = self.pipeline if number == 1 else f"{self.pipeline}_{number}"
        identity = {"name": name, "topic": self.topic.name}
        if isinstance(pipeline, str):
            return libconfig.Verbatim(f"{{\n{libconfig.render(identity)}{pipeline}\n}}")
        return {**identity, **pipeline}

    def command(self) -> Command:
        return [self.binary, "run", "-c", self.config]

    def drain(self, status: int = 0, timeout: float = PATIENCE) -> str:
        """Do `run --drain`, insist on that exit status, and return what this run logged."""
        start = len(self.log)
        self.launch([*self.command(), "--drain"])
        actual = self.process.wait(timeout)
        assert actual == status, f"exit status {actual}, not {status}\n{self.log_tail()}"
        return self.log[start:]

    def run(self, *arguments: str | Path, **options: Any) -> subprocess.CompletedProcess[str]:
        """Run a subcommand with this configuration; the options are those of `run_command`."""
        return run_command(*arguments, "-c", self.config, **options)

    def findings(self, status: int = 78) -> str:
        """Do `check`, insist on that exit status, and return all that it printed."""
        done = self.run("check", status=status)
        return done.stdout + done.stderr

    def cause(self) -> str:
        """Why `status` says that the first pipeline waits or is held up; empty if it is not."""
        return json.loads(self.run("status", "--json").stdout)["pipelines"][0]["cause"] or ""

    def reload(self) -> None:
        self.process.signal(signal.SIGHUP)

    def freeze(self) -> None:
        self.process.signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.process.signal(signal.SIGCONT)

    def get(self, path: str = "/metrics") -> str:
        """Fetch a page from the metrics port, once that is open. Raises `HTTPError`."""
        wait_until(lambda: not self.running or accepts_connections(self.metrics_port))
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{LOOPBACK}:{self.metrics_port}{path}", timeout=PATIENCE) as page:
            return str(page.read().decode())

    def health(self) -> tuple[int, str]:
        """The status and the text of /healthz."""
        try:
            return 200, self.get("/healthz")
        except HTTPError as error:
            return error.code, error.read().decode()

    def metric(self, name: str, /, **labels: str) -> float:
        """The sum of a metric's samples that have those labels."""
        samples = [sample for sample in _SAMPLE.findall(self.get()) if sample[0] == name]
        assert samples, f"no metric is called {name}"
        wanted = {f'{label}="{value}"' for label, value in labels.items()}
        return sum(float(value) for _, found, value in samples if wanted <= set(found.split(",")))

    def wait_for_metric(self, name: str, expected: float, /, **labels: str) -> None:
        wait_for_value(lambda: self.metric(name, **labels), expected)

    def wait_for_state(self, state: str) -> None:
        """Wait until the first pipeline is starting, running, waiting or stopped."""
        self.wait_for_metric("coalesced_pipeline_state", 1, pipeline=self.pipeline, state=state)

    def close(self) -> None:
        with self.cleanup:
            if self.running:
                # An orderly end lets LeakSanitizer look, but a test may have left a server down.
                self.process.stop(signal.SIGTERM, timeout=10)
            _refuse_sanitizer_report(self.log)

    def __enter__(self) -> Self:
        return self

"""What every server here has: a folder, ports, a log and a process that can be restarted."""

import os
import secrets
import shutil
import signal
import socket
import sys
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import ClassVar, Self

from .process import Command, Process
from .waiting import PATIENCE, wait_until

LOOPBACK = "127.0.0.1"


def unique_name(prefix: str) -> str:
    """A name that is valid unquoted in SQL, and for a topic, pipeline or group."""
    return f"{prefix}_{secrets.token_hex(4)}"


def unwind_on_termination() -> None:
    """Treat SIGTERM and SIGHUP like Ctrl-C, so that `with` blocks remove their folders."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)


def accepts_connections(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


class Service:
    """A program in a temporary folder. A `with` block starts it, then stops and removes it.

    A subclass gives `command()` and, if start-up takes time, `ready()`.
    """

    stop_signal: ClassVar[int] = signal.SIGTERM
    """Asks for an orderly end."""
    close_signal: ClassVar[int] = signal.SIGKILL
    """Ends it when its data no longer matters."""
    root_runs_as: ClassVar[str | None] = None
    """The user for a program that refuses to run as root."""

    process: Process
    """The latest process; there is none before `start()`."""

    def __init__(self) -> None:
        self.name = type(self).__name__
        self.env: dict[str, str] = {}
        self.cleanup = ExitStack()
        prefix = f"coalesced-{self.name.lower()}-"
        self.folder = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory(prefix=prefix)))
        self.log_file = self.folder / "log"
        self.log_file.touch()
        self.as_user: list[str] = []
        if (user := self.root_runs_as) and os.geteuid() == 0:
            shutil.chown(self.folder, user)
            self.as_user = [f"--reuid={user}", f"--regid={user}", "--clear-groups"]

    def command(self) -> Command:
        raise NotImplementedError

    def ready(self) -> bool:
        return True

    def reserve_port(self) -> int:
        """A loopback port that stays free for this service, across restarts too."""
        # Bound but not listening: the kernel gives it to nobody else, yet a server can listen.
        holder = self.cleanup.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((LOOPBACK, 0))
        return int(holder.getsockname()[1])

    def write_properties(self, name: str, properties: Mapping[str, object]) -> Path:
        """Write a Java program's NAME.properties in the folder."""
        file = self.folder / f"{name}.properties"
        file.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        return file

    @property
    def running(self) -> bool:
        return hasattr(self, "process") and self.process.running

    @property
    def log(self) -> str:
        """All output so far, of every start."""
        return self.log_file.read_text(errors="replace")

    def log_tail(self, lines: int = 100) -> str:
        return "\n".join([f"--- log of {self.name} ---", *self.log.splitlines()[-lines:]])

    def wait_for_log(self, text: str, timeout: float = PATIENCE) -> None:
        wait_until(lambda: text in self.log, f"{text!r} in the log of {self.name}", timeout)

    def launch(self, command: Command) -> None:
        assert not self.running, f"{self.name} is already running"
        self.process = Process(command, self.log_file, self.env, self.as_user)

    def start(self) -> Self:
        """Start it and wait until it is ready."""
        self.launch(self.command())
        wait_until(lambda: not self.running or self.ready(), f"{self.name} to start", 2 * PATIENCE)
        if not self.running and (status := self.process.wait()):
            raise ChildProcessError(f"{self.name} exited with {status}\n{self.log_tail()}")
        return self

    def stop(self) -> int:
        """End it in an orderly way, and return its exit status."""
        return self.process.stop(self.stop_signal)

    def kill(self) -> None:
        self.process.stop(signal.SIGKILL)

    def restart(self) -> None:
        self.stop()
        self.start()

    def close(self) -> None:
        with self.cleanup:
            if self.running:
                self.process.stop(self.close_signal)

    def __enter__(self) -> Self:
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, Exception):
            print(self.log_tail(30), file=sys.stderr)
        self.close()

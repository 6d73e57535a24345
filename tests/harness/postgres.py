"""PostgreSQL servers: a primary and its standbys."""

import signal
from collections.abc import Mapping
from pathlib import Path

import psycopg

from .database import Database
from .paths import postgres_program
from .process import Command, run_checked
from .service import LOOPBACK, Service
from .waiting import wait_for_value, wait_until


class Postgres(Service):
    """A new UTF8 cluster that trusts every local client.

    `settings` override postgresql.conf; changes to them count from the next start.
    """

    stop_signal = signal.SIGINT
    close_signal = signal.SIGQUIT
    root_runs_as = "postgres"

    def __init__(self, settings: Mapping[str, object] | None = None) -> None:
        super().__init__()
        self.port = self.reserve_port()
        self.data = self.folder / "data"
        self.admin = Database(self.port)
        self.settings = {"timezone": "UTC", **(settings or {})}
        self._create_cluster()

    def _create_cluster(self) -> None:
        self._run("initdb", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8")

    def _run(self, program: str, *options: str | Path) -> None:
        common = [f"--pgdata={self.data}", "--username=postgres", "--no-sync"]
        run_checked(["setpriv", *self.as_user, postgres_program(program), *common, *options])

    def command(self) -> Command:
        place = {"listen_addresses": LOOPBACK, "port": self.port, "unix_socket_directories": ""}
        options = [f"--{name}={value}" for name, value in (place | self.settings).items()]
        return [postgres_program("postgres"), "-D", self.data, *options]

    def ready(self) -> bool:
        try:
            self.admin.connect().close()
        except psycopg.OperationalError:
            return False
        return True

    def crash(self) -> None:
        """End every server process at once, so that the next start has to recover."""
        self.process.stop(signal.SIGQUIT)

    def create_database(self, options: str = "") -> Database:
        return self.admin.create_sibling(options)


class Standby(Postgres):
    """A streaming copy of `primary`; `db.at(standby.port)` is a database's copy."""

    def __init__(self, primary: Postgres) -> None:
        self.primary = primary
        super().__init__(primary.settings)

    def _create_cluster(self) -> None:
        source = [f"--host={LOOPBACK}", f"--port={self.primary.port}"]
        self._run("pg_basebackup", *source, "--checkpoint=fast", "--write-recovery-conf")

    def catch_up(self) -> None:
        """Wait until all that the primary has committed is visible here."""
        position = self.primary.admin.value("SELECT pg_current_wal_flush_lsn()")
        wait_until(lambda: self.admin.value("SELECT pg_last_wal_replay_lsn() >= %s", [position]))

    def pause(self) -> None:
        """Stop receiving, so that a promotion loses whatever the primary commits from now on."""
        # Pausing replay would not do: promotion first replays all that was received.
        self.admin.execute("ALTER SYSTEM SET primary_conninfo = ''")
        self.admin.execute("SELECT pg_reload_conf()")
        wait_for_value(lambda: self.admin.value("SELECT count(*) FROM pg_stat_wal_receiver"), 0)

    def promote(self) -> None:
        assert self.admin.value("SELECT pg_promote()")

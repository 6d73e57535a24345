"""PgBouncer in front of a PostgreSQL server."""

from collections.abc import Mapping

from .database import Database
from .process import Command
from .service import LOOPBACK, Service, accepts_connections


class PgBouncer(Service):
    """Pools `db` in transaction mode; `.db` is the same database through the pool."""

    root_runs_as = "postgres"

    def __init__(self, db: Database, settings: Mapping[str, object] | None = None) -> None:
        super().__init__()
        self.port = self.reserve_port()
        self.db = db.at(self.port)
        all_settings = {
            "listen_addr": LOOPBACK,
            "listen_port": self.port,
            "unix_socket_dir": "",
            "auth_type": "any",
            "pool_mode": "transaction",
            **(settings or {}),
        }
        lines = [
            "[databases]",
            f"{db.name} = host={LOOPBACK} port={db.port} user={db.user}",
            "[pgbouncer]",
            *(f"{name} = {value}" for name, value in all_settings.items()),
        ]
        self.config = self.folder / "pgbouncer.ini"
        self.config.write_text("\n".join(lines) + "\n")
        self.config.chmod(0o644)

    def command(self) -> Command:
        return ["/usr/sbin/pgbouncer", self.config]

    def ready(self) -> bool:
        return accepts_connections(self.port)

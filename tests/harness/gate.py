"""Stopping the daemon's transactions half-way."""

from typing import Self

from .database import Database
from .waiting import wait_until


class Gate:
    """Until it is opened, SQL that calls `pass_gate()` stands still.

    It sleeps, because the daemon would not wait for a lock.
    """

    def __init__(self, db: Database) -> None:
        self.db = db
        db.execute("""
            CREATE TABLE gate AS SELECT true AS closed;
            CREATE FUNCTION pass_gate() RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
                WHILE (SELECT closed FROM gate) LOOP PERFORM pg_sleep(0.01); END LOOP;
                RETURN true;
            END $$;
            CREATE FUNCTION at_gate() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN PERFORM pass_gate(); RETURN NULL; END'
        """)

    def place(self, where: str) -> Self:
        """Put it where a trigger would fire, such as "BEFORE UPDATE ON stock"."""
        self.db.execute(f"CREATE TRIGGER at_gate {where} EXECUTE FUNCTION at_gate()")
        return self

    def wait_for_arrivals(self, count: int = 1) -> None:
        sleepers = """SELECT count(*) FROM pg_stat_activity
                      WHERE datname = current_database() AND wait_event = 'PgSleep'"""
        wait_until(lambda: self.db.value(sleepers) >= count, f"{count} transactions at the gate")

    def open(self) -> None:
        self.db.execute("UPDATE gate SET closed = false")

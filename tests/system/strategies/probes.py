"""Ways to watch the daemon's transactions, and to stop one half-way."""

from harness import wait_until

LOCK_WAITS = """SELECT count(*) FROM pg_stat_activity
                WHERE datname = current_database() AND wait_event_type = 'Lock'"""


class Gate:
    """While it is closed, SQL that calls `pass_gate()` stands still.

    It sleeps, because the daemon would not wait for a lock.
    """

    def __init__(self, db):
        self.db = db
        db.execute("""
            CREATE TABLE gate AS SELECT true AS closed;
            CREATE FUNCTION pass_gate() RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
                WHILE (SELECT closed FROM gate) LOOP PERFORM pg_sleep(0.01); END LOOP;
                RETURN true;
            END $$""")

    def before(self, event):
        """Put the gate before statements such as "UPDATE ON stock"."""
        self.db.execute(f"""
            CREATE FUNCTION at_gate() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN PERFORM pass_gate(); RETURN NULL; END';
            CREATE TRIGGER at_gate BEFORE {event} EXECUTE FUNCTION at_gate()""")
        return self

    def arrivals(self):
        return self.db.value("""SELECT count(*) FROM pg_stat_activity
                                WHERE datname = current_database() AND wait_event = 'PgSleep'""")

    def wait_for_arrival(self):
        wait_until(self.arrivals, "a transaction at the gate")

    def open(self):
        self.db.execute("UPDATE gate SET closed = false")


def log_writes(db, table):
    """Record every committed write to `table` in `writes(operation, at)`."""
    db.execute(f"""
        CREATE TABLE writes (operation text, at timestamptz DEFAULT clock_timestamp());
        CREATE FUNCTION log_write() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN INSERT INTO writes VALUES (TG_OP); RETURN NULL; END';
        CREATE TRIGGER log_write AFTER INSERT OR UPDATE OR DELETE ON {table}
            FOR EACH ROW EXECUTE FUNCTION log_write()""")


def wait_for_shares(*daemons, partitions):
    """Wait until every instance has some of the partitions, and all are taken."""

    def are_shared():
        shares = [daemon.metric("coalesced_partitions") for daemon in daemons]
        return all(shares) and sum(shares) == partitions

    wait_until(are_shared, "the instances to share the partitions")

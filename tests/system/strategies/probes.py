"""Ways to watch the daemon's transactions and instances."""

from harness import wait_until

LOCK_WAITS = """SELECT count(*) FROM pg_stat_activity
                WHERE datname = current_database() AND wait_event_type = 'Lock'"""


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

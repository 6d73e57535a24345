"""Inserts whose trigger updates a few rows, on which concurrent transactions block each other."""

from collections.abc import Iterator

from ..contestants import Coalesced, ConnectSink, JavaConsumer, LastValue, connect_sink
from ..lab import Lab
from ..publish import Result
from ..race import race
from ..summary import measurements, speed_ratio, targets
from ..workloads import INSERTS

_GROUPS = 5
# Each update of a row passes over all the versions that its transaction has made of it.
_SHORT_BATCH = 100

_WORKLOAD = INSERTS.but(
    name="hot-trigger",
    # Several full batches, so that both of the daemon's writers are at work.
    events=40_000,
    keys=40_000,
    setup=f"""
        CREATE TABLE groups (id bigint PRIMARY KEY, members bigint NOT NULL DEFAULT 0);
        INSERT INTO groups SELECT generate_series(0, {_GROUPS - 1});
        CREATE FUNCTION count_member() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            UPDATE groups SET members = members + 1 WHERE id = mod(NEW.id, {_GROUPS});
            RETURN NULL;
        END $$;
        CREATE TRIGGER count_member AFTER INSERT ON totals
            FOR EACH ROW EXECUTE FUNCTION count_member()""",
    invariant="(SELECT sum(members) FROM groups) = (SELECT count(*) FROM totals)",
)

# With two connections a peer would deadlock.
_CONTESTANTS = (
    Coalesced(),
    Coalesced("coalesced-serial", {"writers": 1, "batch_rows": _SHORT_BATCH}),
    JavaConsumer({"workers": 1, "statement.rows": _SHORT_BATCH}),
    LastValue(),
    ConnectSink({"tasks.max": 1, **dict.fromkeys(connect_sink.BATCH_SETTINGS, _SHORT_BATCH)}),
)
_PAIRS = (("coalesced", "coalesced-serial"), ("coalesced", "java"), ("coalesced-last", "connect"))


def run(lab: Lab) -> Iterator[Result]:
    outcome = race(lab, _WORKLOAD, _CONTESTANTS)
    ratios = [speed_ratio(outcome, ours, [theirs], None) for ours, theirs in _PAIRS]
    yield targets("Events a second under a trigger", ratios)
    yield measurements([outcome], title=f"A trigger that updates {_GROUPS} rows")

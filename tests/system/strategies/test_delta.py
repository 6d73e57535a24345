"""strategy = "delta": changes are appended, shown by a view, and folded into the rows."""

import time
from itertools import pairwise

import pytest
from probes import log_writes, wait_for_shares

from harness import Feed, Gate, Message, holding, repeating, verify_totals, wait_until

MERGE = {"add": ["amount"], "count": ["events"], "min": ["low"], "max": ["high"]}
ROWS = "SELECT id, amount FROM stock ORDER BY id"
LIVE = "SELECT id, amount FROM stock_live ORDER BY id"
DELTAS = "SELECT count(*) FROM stock_delta"
APPEND = "INSERT INTO stock_delta (id, amount) VALUES "


def pipeline(fold_every="50ms", **settings):
    delta = {"table": "stock_delta", "view": "stock_live", "fold_every": fold_every}
    common = {"table": "stock", "version": "version", "merge": MERGE}
    return {**common, "strategy": "delta", "delta": delta, **settings}


@pytest.fixture(autouse=True)
def stock(db):
    db.execute("""
        CREATE TABLE stock (id int PRIMARY KEY, amount int DEFAULT 0, events int, low int,
                            high int, returns int, version int NOT NULL DEFAULT 0)""")


@pytest.fixture
def start(db, new_daemon):
    """Starts an instance, and waits until the delta table and the view exist."""

    def start_instance(*arguments, **settings):
        daemon = new_daemon(pipeline(*arguments, **settings)).start()
        wait_until(lambda: db.value("SELECT to_regclass('stock_live')"))
        return daemon

    return start_instance


def test_the_view_shows_what_a_fold_will_make_of_each_key(db, topic, start):
    db.execute("""
        ALTER TABLE stock ALTER amount SET DEFAULT 100, ALTER high SET DEFAULT 50;
        INSERT INTO stock (id, amount, events, low, high)
        VALUES (1, 10, 1, 5, 5), (2, 20, 2, 5, 5), (3, NULL, NULL, NULL, NULL),
               (4, NULL, NULL, NULL, NULL)""")
    expected = [
        (1, 13, 3, 4, 5),
        (2, 20, 2, 5, 5),  # no deltas
        (3, 3, 1, None, 7),
        (4, None, None, None, None),  # no deltas, and nothing to show
        (5, 105, 1, 9, 9),  # no row: a sum starts from the default, which a maximum replaces
        (6, 100, 1, None, 50),  # no row, and no values
    ]
    columns = "SELECT id, amount, events, low, high FROM {} ORDER BY id"
    gate = Gate(db).place("BEFORE INSERT OR UPDATE ON stock")
    topic.produce(
        [
            {"id": 1, "amount": 1, "low": 4, "high": 4},
            {"id": 1, "amount": 2},
            {"id": 3, "amount": 3, "high": 7},
            {"id": 5, "amount": 5, "low": 9, "high": 9},
            {"id": 6},
        ]
    )
    start()

    db.wait_for_rows(columns.format("stock_live"), expected)
    assert db.rows(ROWS) == [(1, 10), (2, 20), (3, None), (4, None)]
    gate.open()
    db.wait_for_rows(DELTAS, [(0,)])
    assert db.rows(columns.format("stock")) == expected
    assert db.rows(columns.format("stock_live")) == expected


def test_the_view_is_exact_at_every_instant_while_folds_run(db, topic, start):
    db.execute("CREATE TABLE ledger AS SELECT 0 AS total")
    log_writes(db, "stock")
    start("10ms", window="10ms")
    start("10ms", topic=None, name="rival")  # so that folds overlap
    looks = []

    def append(connection):
        connection.execute(f"{APPEND} (1, 1), (2, 2); UPDATE ledger SET total = total + 3")

    def look(connection):
        totals = """SELECT coalesce(sum(amount), 0) - (TABLE ledger), sum(events)
                    FROM stock_live"""
        looks.extend(connection.execute(totals))

    with Feed(topic, keys=3, rate=2000, value='{"id":$key}') as feed:
        wait_until(lambda: db.value("SELECT sum(events) FROM stock_live"))
        earlier = db.value("SELECT count(*) FROM writes")
        with repeating(db, append), repeating(db, look):
            wait_until(lambda: db.value("SELECT count(*) FROM writes") > earlier + 100)
        feed.stop()
        db.wait_for_rows("SELECT sum(events) FROM stock", [(sum(topic.end_offsets()),)])
        verify_totals(db, feed, query="SELECT id, events FROM stock")

    assert {surplus for surplus, _ in looks} == {0}
    assert all(before[1] <= after[1] for before, after in pairwise(looks))


def test_the_applications_deltas_fold_together_with_events(db, topic, start):
    start()
    topic.produce([{"id": 1, "amount": 1, "high": 5}])
    db.execute("INSERT INTO stock_delta (id, amount, events, high) VALUES (1, 10, 40, 3)")
    db.wait_for_rows("SELECT id, amount, events, high FROM stock", [(1, 11, 41, 5)])
    assert db.value(DELTAS) == 0


def test_without_a_topic_a_fold_is_one_write_of_each_row(db, start):
    db.execute("INSERT INTO stock (id, amount, version) VALUES (1, 10, 7)")
    log_writes(db, "stock")
    daemon = start(topic=None)

    db.execute(APPEND + ", ".join(["(1, 1)", "(2, 1)"] * 300))
    db.wait_for_rows("SELECT amount, version FROM stock ORDER BY id", [(310, 8), (300, 0)])
    assert db.rows("SELECT operation FROM writes ORDER BY 1") == [("INSERT",), ("UPDATE",)]
    assert db.value(DELTAS) == 0
    assert daemon.stop() == 0


def test_a_backlog_of_deltas_is_folded_whole(db, start):
    start(topic=None)
    db.execute("""INSERT INTO stock_delta (id, amount)
                  SELECT n % 12000, 1 FROM generate_series(1, 60000) n""")
    db.wait_for_rows(DELTAS, [(0,)])
    assert db.rows("SELECT amount, count(*) FROM stock GROUP BY 1") == [(5, 12000)]


def test_deltas_that_commit_during_a_fold_are_kept(db, start):
    db.execute("INSERT INTO stock (id) VALUES (1)")
    gate = Gate(db).place("BEFORE UPDATE ON stock")
    start(topic=None)

    # The first is older than what the fold reads, the last is newer, and it sees neither.
    with holding(db, f"{APPEND} (1, 1)"):
        db.execute(f"{APPEND} (1, 10)")
        gate.wait_for_arrivals()
    db.execute(f"{APPEND} (1, 100)")
    assert db.rows(LIVE) == [(1, 111)]

    gate.open()
    db.wait_for_rows(DELTAS, [(0,)])
    assert db.rows(ROWS) == [(1, 111)]


def test_a_held_row_is_skipped_and_the_view_shows_its_events(db, topic, start):
    db.execute("INSERT INTO stock (id) VALUES (1), (2)")
    start()

    with holding(
        db, "UPDATE stock SET amount = 100 WHERE id = 1; INSERT INTO stock VALUES (3, 100)"
    ):
        for total in (1, 2):
            topic.produce({"id": key, "amount": 1} for key in (1, 2, 3, 4))
            db.wait_for_rows(ROWS, [(1, 0), (2, total), (4, total)])
            assert db.rows(LIVE) == [(key, total) for key in (1, 2, 3, 4)]

    db.wait_for_rows(ROWS, [(1, 102), (2, 2), (3, 102), (4, 2)])
    assert db.value(DELTAS) == 0


def test_a_held_rows_many_deltas_do_not_hide_those_behind_them(db, start):
    db.execute("INSERT INTO stock (id) VALUES (1), (2)")
    start(topic=None)

    with holding(db, "SELECT FROM stock WHERE id = 1 FOR UPDATE"):
        db.execute(APPEND + ", ".join([*["(1, 1)"] * 30000, "(2, 5)"]))
        db.wait_for_rows(ROWS, [(1, 0), (2, 5)])

    db.wait_for_rows(ROWS, [(1, 30000), (2, 5)])


@pytest.mark.parametrize(
    "constraint",
    ["amount >= 0", "amount + coalesce(low, 0) >= 0"],
    ids=["by the daemon", "by the database"],
)
def test_a_refused_delta_is_isolated_and_can_be_retried(db, start, constraint):
    db.execute(f"ALTER TABLE stock ADD CHECK ({constraint}); INSERT INTO stock VALUES (1, 2)")
    daemon = start(topic=None)

    db.execute(f"{APPEND} (1, -1), (2, 7), (1, -50), (1, 10)")
    db.wait_for_rows(DELTAS, [(0,)])
    assert db.rows(ROWS) == db.rows(LIVE) == [(1, 11), (2, 7)]
    [letter] = db.dead_letters()
    assert letter["sqlstate"] == "23514"
    assert b"-50" in letter["message_value"]

    db.execute("UPDATE stock SET amount = 60 WHERE id = 1")
    daemon.run("dead", "retry")
    db.wait_for_rows(ROWS, [(1, 10), (2, 7)])
    assert db.dead_letters() == []


def test_bounds_hold_for_each_event_of_a_window(db, topic, new_daemon):
    db.execute("ALTER TABLE stock ADD CHECK (amount >= 0); INSERT INTO stock VALUES (1, 2)")
    topic.produce({"id": 1, "amount": amount} for amount in (-5, 10, 2**31, 1))
    new_daemon(pipeline("1h", window="1h")).drain()
    new_daemon(pipeline("1h", topic=None)).drain()
    assert db.rows("SELECT amount, events FROM stock") == [(13, 2)]
    assert sorted(letter["sqlstate"] for letter in db.dead_letters()) == ["22003", "23514"]


def test_a_retried_delta_counts_all_of_its_events(db, topic, new_daemon, start):
    db.execute("ALTER TABLE stock ADD CONSTRAINT cap CHECK (amount + coalesce(low, 0) < 10)")
    topic.produce([{"id": 1, "amount": 5}] * 4)
    new_daemon(pipeline(window="1h")).drain()
    daemon = start()
    db.wait_for_rows(DELTAS, [(0,)])
    assert (db.rows(ROWS), len(db.dead_letters())) == ([], 1)

    db.execute("ALTER TABLE stock DROP CONSTRAINT cap")
    daemon.run("dead", "retry")
    db.wait_for_rows("SELECT id, amount, events FROM stock", [(1, 20, 4)])


def test_a_retried_event_counts_once(db, topic, start):
    topic.produce([{"sku": 1, "amount": 5}])
    daemon = start()
    wait_until(db.dead_letters)

    daemon.configure(pipeline(fields=[{"column": "id", "from": "/sku"}]))
    daemon.run("dead", "retry")
    db.wait_for_rows("SELECT id, amount, events FROM stock", [(1, 5, 1)])


@pytest.mark.parametrize(("missing", "letters"), [("ignore", 0), ("reject", 1)])
def test_a_key_that_will_get_no_row_is_not_in_the_view(db, start, missing, letters):
    db.execute("INSERT INTO stock (id) VALUES (1)")
    start(topic=None, missing=missing)

    with db.connect() as application:
        application.execute(f"{APPEND} (1, 1), (2, 2)")
        assert application.execute(LIVE).fetchall() == [(1, 1)]

    db.wait_for_rows(DELTAS, [(0,)])
    assert (db.rows(ROWS), len(db.dead_letters())) == ([(1, 1)], letters)


@pytest.mark.partitions(6)
def test_instances_fed_unkeyed_events_update_a_row_once_per_fold_in_all(db, topic, start):
    db.execute("INSERT INTO stock (id) VALUES (1)")
    log_writes(db, "stock")
    daemons = [start("500ms") for _ in range(3)]
    wait_for_shares(*daemons, partitions=6)

    began = time.monotonic()
    with Feed(topic, keys=1, rate=3000, seconds=2.5, unkeyed=True) as feed:
        feed.wait()
        db.wait_for_rows("SELECT events FROM stock", [(sum(topic.end_offsets()),)])
        verify_totals(db, feed, query="SELECT id, events, amount FROM stock")
    folds = 1 + (time.monotonic() - began) / 0.5

    assert all(daemon.metric("coalesced_events_total") for daemon in daemons)
    assert 1 < db.value("SELECT count(*) FROM writes") <= folds


def test_a_column_added_to_merge_joins_the_deltas_and_the_view(db, topic, start):
    db.execute("INSERT INTO stock (id, returns) VALUES (1, 20)")
    daemon = start()
    db.execute("CREATE VIEW report AS SELECT id, amount FROM stock_live")

    with holding(db, "SELECT FROM stock FOR UPDATE"):
        topic.produce([{"id": 1, "amount": 1}])
        db.wait_for_rows(LIVE, [(1, 1)])
        daemon.stop()
        start(merge={**MERGE, "add": ["returns", "amount"]})
        topic.produce([{"id": 1, "amount": 2, "returns": 3}])
        db.wait_for_rows("TABLE report", [(1, 3)])
        assert db.rows("SELECT returns FROM stock_live") == [(23,)]

    db.wait_for_rows("SELECT amount, returns FROM stock", [(3, 23)])


def test_a_column_removed_from_merge_leaves_the_view(db, topic, new_daemon):
    topic.produce([{"id": 1, "amount": 1, "high": 5}])
    for merge in (MERGE, {"add": ["amount"]}):
        new_daemon(pipeline("1h", merge=merge)).drain()
    assert db.rows("TABLE stock_live") == [(1, 1)]


def test_a_column_removed_from_merge_has_its_deltas_folded(db, topic, new_daemon):
    topic.produce([{"id": 1, "amount": 1, "high": 5}])
    new_daemon(pipeline("1h")).drain()
    db.execute(f"{APPEND} (2, 2)")
    new_daemon(pipeline(merge={"add": ["amount"]}, topic=None)).drain()
    assert db.rows("SELECT amount, events, high FROM stock ORDER BY id") == [
        (1, 1, 5),
        (2, None, None),
    ]


def test_an_old_instance_folds_the_column_that_a_new_one_has_added(db, topic, new_daemon, start):
    start(topic=None, name="old", merge={"add": ["amount"]})
    topic.produce([{"id": 1, "amount": 1, "returns": 3}])
    new_daemon(pipeline("1h", merge={"add": ["amount", "returns"]})).drain()
    db.wait_for_rows("SELECT amount, returns FROM stock", [(1, 3)])


def test_a_fold_waits_rather_than_drop_a_value_that_it_has_no_rule_for(db, start):
    daemon = start(topic=None)
    db.execute("ALTER TABLE stock_delta ADD refunds int; INSERT INTO stock_delta VALUES (1, 1)")
    db.wait_for_rows(ROWS, [(1, 1)])
    db.execute("INSERT INTO stock_delta (id, amount, refunds) VALUES (1, 1, 5)")
    daemon.wait_for_log('deltas of "refunds"')
    assert (db.rows(ROWS), db.value(DELTAS)) == ([(1, 1)], 1)
    db.execute("ALTER TABLE stock_delta DROP refunds")
    db.wait_for_rows(ROWS, [(1, 2)])


def test_a_rule_does_not_change_under_its_deltas(db, topic, new_daemon):
    topic.produce([{"id": 1, "amount": 1}])
    new_daemon(pipeline("1h")).drain()
    assert "made for add" in new_daemon(pipeline(merge={"max": ["amount"]})).findings()


@pytest.mark.parametrize("delta", [None, {"table": "more"}], ids=["table", "view"])
def test_two_pipelines_do_not_share_under_two_spellings(new_daemon, delta):
    second = pipeline(table="public.stock", merge={"add": ["returns"]}, delta=delta)
    assert "each needs its own" in new_daemon(pipeline(delta=None), second).findings()


def test_the_deltas_of_another_table_are_not_taken(db, new_daemon):
    db.execute("CREATE TABLE other (LIKE stock INCLUDING ALL)")
    new_daemon(pipeline(topic=None)).drain()
    assert "holds the deltas of stock" in new_daemon(pipeline(table="other")).findings()


def test_a_row_that_is_freed_between_two_pages_keeps_its_deltas_in_order(db, new_daemon):
    db.execute("ALTER TABLE stock ADD CHECK (amount >= 0); INSERT INTO stock VALUES (0, 0), (1, 0)")
    daemon = new_daemon(pipeline("1h", topic=None, batch_rows=2))
    daemon.drain()
    db.execute(f"{APPEND} (0, 1), (1, 10), (1, -1), (1, -1)")
    gate = Gate(db).place("BEFORE UPDATE ON stock")
    with holding(db, "SELECT FROM stock WHERE id = 1 FOR UPDATE"):
        daemon.launch([*daemon.command(), "--drain"])
        gate.wait_for_arrivals()
    gate.open()
    assert daemon.process.wait() == 0
    daemon.drain()
    assert (db.rows(ROWS), db.dead_letters()) == ([(0, 1), (1, 8)], [])


def test_deltas_that_stay_unfolded_are_named(db, start):
    db.execute("INSERT INTO stock (id) VALUES (1)")
    daemon = start(topic=None)
    with holding(db, "SELECT FROM stock FOR UPDATE"):
        db.execute(f"{APPEND} (1, 1)")
        wait_until(lambda: "the fold of key (id = 1)" in daemon.run("status").stdout)
    wait_until(lambda: "held up" not in daemon.run("status").stdout)


def test_a_drain_folds_only_if_there_is_no_topic(db, topic, new_daemon):
    topic.produce([{"id": 1, "amount": 1}])
    new_daemon(pipeline("1h")).drain()
    assert (db.rows(ROWS), db.rows(LIVE)) == ([], [(1, 1)])
    new_daemon(pipeline("1h", topic=None)).drain()
    assert (db.rows(ROWS), db.value(DELTAS)) == ([(1, 1)], 0)


def test_a_delta_waits_for_its_parent_row_until_it_is_too_old(db, start):
    db.execute("""CREATE TABLE products (id int PRIMARY KEY); INSERT INTO products VALUES (3);
                  ALTER TABLE stock ADD FOREIGN KEY (id) REFERENCES products""")
    start(topic=None)
    db.execute("""INSERT INTO stock_delta (id, amount, delta_at)
                  VALUES (1, 1, now()), (2, 2, now() - interval '1h'), (3, 3, now())""")
    db.wait_for_rows("SELECT id FROM stock_delta", [(1,)])

    db.execute("INSERT INTO products VALUES (1)")
    db.wait_for_rows(ROWS, [(1, 1), (3, 3)])
    assert [letter["sqlstate"] for letter in db.dead_letters()] == ["23503"]


def test_one_key_is_read_from_the_view_through_indexes(db, new_daemon):
    new_daemon(pipeline(delta=None)).drain()
    plan = str(db.rows("EXPLAIN SELECT amount FROM stock_live WHERE id = 1"))
    assert "stock_pkey" in plan
    assert "stock_delta_pkey" in plan


@pytest.mark.parametrize("name", ["stock_delta", "stock_live"])
def test_a_relation_of_the_users_is_not_taken_over(db, new_daemon, name):
    db.execute(f"CREATE VIEW {name} AS SELECT id FROM stock")
    assert name in new_daemon(pipeline()).drain(status=78)


def test_a_composite_key_with_quoted_names_and_exact_decimals(db, topic, new_daemon):
    db.execute("""
        CREATE SCHEMA "Shop";
        CREATE TABLE "Shop"."Sales" ("Day" date, "user" text, "Sum" numeric(22, 2),
                                     "Last" timestamptz, PRIMARY KEY ("Day", "user"))""")
    event = '{"Day": "2027-01-02", "user": "a", "Sum": 1234567890123456789.01, "Last": "%s"}'
    topic.produce([event % "2027-01-02T10:00:00Z", event % "2027-01-02T09:00:00Z"])
    delta = {"table": '"Shop"."Delta"', "view": '"Shop"."Live"', "fold_every": "50ms"}
    merge = {"add": ["Sum"], "max": ["Last"]}
    new_daemon(pipeline(table='"Shop"."Sales"', version=None, merge=merge, delta=delta)).start()

    expected = [('(2027-01-02,a,2469135780246913578.02,"2027-01-02 10:00:00+00")',)]
    db.wait_for_rows('SELECT sales::text FROM "Shop"."Sales" sales', expected)
    assert db.rows('SELECT live::text FROM "Shop"."Live" live') == expected


def test_a_tombstone_is_a_dead_letter(db, topic, new_daemon):
    topic.produce([{"id": 1, "amount": 1}, Message(None, key=1)])
    new_daemon(pipeline()).drain()
    assert (db.rows(LIVE), len(db.dead_letters())) == ([(1, 1)], 1)


@pytest.mark.parametrize(
    ("setting", "value", "hint"),
    [
        ("merge", {"add": ["amount"], "last": ["high"]}, "last"),
        ("tombstones", "delete", "cannot delete"),
        ("expect", "/version", "expect"),
        ("order", "high", "order"),
    ],
)
def test_what_depends_on_order_is_refused(db, new_daemon, setting, value, hint):
    assert hint in new_daemon({**pipeline(), setting: value}).findings()


def test_check_creates_nothing(db, new_daemon):
    new_daemon(pipeline()).run("check")
    assert db.rows("SELECT to_regclass('stock_delta'), to_regclass('stock_live')") == [(None, None)]

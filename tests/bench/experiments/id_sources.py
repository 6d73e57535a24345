"""Many writers insert batches of rows and must know their ids. pgbench plays the writers."""

import re
import tempfile
from collections.abc import Iterator
from typing import NamedTuple

from harness import Daemon, Database, Postgres
from harness.paths import postgres_program
from harness.process import run_checked

from ..lab import Lab
from ..plots import Bars
from ..publish import Result
from ..table import Table, figure

WRITERS = 700
_BATCH = 5
_BLOCK = 500

_TABLES = """
    CREATE TABLE items (id bigserial PRIMARY KEY, writer int);
    CREATE TABLE id_table (name text PRIMARY KEY, next_id bigint);
    INSERT INTO id_table VALUES ('items', 1)"""
_RESET = "TRUNCATE items; UPDATE id_table SET next_id = 1"


def _reserve(block: int, prefix: str = "") -> str:
    """Sets the variables first_id and last_id, in a transaction of its own."""
    return f"""SELECT first_id, last_id FROM coalesced.reserve_ids('id_table', name => 'items',
               name_column => 'name', next_column => 'next_id', block => {block}) \\gset {prefix}"""


def _insert(ids: list[str]) -> str:
    return f"INSERT INTO items VALUES {', '.join(f'({each}, :client_id)' for each in ids)};"


_INSERT_RUN = _insert([f":first_id::bigint + {row}" for row in range(_BATCH)])


class Source(NamedTuple):
    script: list[str]
    """The lines with which pgbench inserts one batch."""
    batches: int
    """For each writer. They differ so that every source takes seconds, not minutes."""


_SOURCES = {
    "autoincrement, row by row": Source(
        [
            "BEGIN;",
            *["INSERT INTO items (writer) VALUES (:client_id) RETURNING id;"] * _BATCH,
            "COMMIT;",
        ],
        batches=20,
    ),
    "a counter, once per row": Source(
        [
            *[_reserve(1, f"row{row}_") for row in range(_BATCH)],
            _insert([f":row{row}_first_id" for row in range(_BATCH)]),
        ],
        batches=2,
    ),
    "a counter, once per batch": Source([_reserve(_BATCH), _INSERT_RUN], batches=5),
    f"cached blocks of {_BLOCK}": Source(
        [
            "\\if :first_id > :last_id",
            _reserve(_BLOCK),
            "\\endif",
            _INSERT_RUN,
            f"\\set first_id :first_id + {_BATCH}",
        ],
        batches=_BLOCK // _BATCH,
    ),
}


def _rows_per_second(db: Database, source: Source, writers: int) -> float:
    """The primary key fails the run if an id is issued twice."""
    db.execute(_RESET)
    db.execute("VACUUM id_table")
    with tempfile.NamedTemporaryFile("w") as file:
        print(*source.script, sep="\n", file=file, flush=True)
        load = [f"--client={writers}", f"--transactions={source.batches}", f"--file={file.name}"]
        options = ["--no-vacuum", "--protocol=prepared", "-Dfirst_id=1", "-Dlast_id=0"]
        report = run_checked([postgres_program("pgbench"), *load, *options, db.url])
    [rate] = re.findall(r"tps = ([\d.]+)", report)
    assert db.value("SELECT count(*) FROM items") == writers * source.batches * _BATCH
    return _BATCH * float(rate)


def run(lab: Lab, postgres: Postgres) -> Iterator[Result]:
    db = postgres.create_database()
    db.execute(_TABLES)
    pipeline = {"table": "items", "merge": {"last": ["writer"]}}
    with Daemon(lab.kafka.create_topic(), db, pipeline) as daemon:
        daemon.drain()  # creates reserve_ids

    writers = min(lab.scaled(WRITERS), WRITERS)
    rates = {name: _rows_per_second(db, source, writers) for name, source in _SOURCES.items()}
    title = f"Ids for {writers} concurrent writers, in batches of {_BATCH} rows"
    label = "rows inserted a second"
    yield Table(title, ["source of ids", label], [[name, figure(rates[name])] for name in rates])
    yield Bars("id-sources", title, label, {"": rates})

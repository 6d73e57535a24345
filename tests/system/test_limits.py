"""Running out of files, threads or connections is a message and a wait."""

import os
import resource
import shutil
from contextlib import contextmanager
from dataclasses import replace

import pytest

from harness import unique_name, wait_for_checkpoints, wait_for_value
from harness.paths import OPTIMISED_BINARY
from harness.process import run_checked

ADD = {"table": "t", "merge": {"add": ["n"]}}
EVENT = {"id": 1, "n": 1}


@pytest.fixture(autouse=True)
def table(db):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int)")


@pytest.fixture
def daemon(new_daemon):
    """Without a sanitizer, which needs files and threads itself; not as root, who has no limits."""
    daemon = new_daemon(ADD)
    daemon.binary = shutil.copy(OPTIMISED_BINARY, daemon.folder)
    if os.geteuid() == 0:
        shutil.chown(daemon.folder, "nobody")
        daemon.as_user = ["--reuid=nobody", "--regid=nogroup", "--clear-groups"]
    return daemon


@contextmanager
def exhausted(daemon, limit):
    def set_soft(value):
        prlimit = ["prlimit", f"--pid={daemon.process.pid}", f"--{limit}={value}:"]
        run_checked(["setpriv", *daemon.as_user, *prlimit])

    set_soft(3)
    yield
    set_soft(resource.getrlimit(getattr(resource, f"RLIMIT_{limit.upper()}"))[0])


@pytest.mark.real_kafka
def test_forty_pipelines_run_under_the_usual_limit_on_files(private_postgres, db, topic, daemon):
    tables = [f"t{number}" for number in range(40)]
    db.execute(";".join(f"CREATE TABLE {table} (LIKE t INCLUDING ALL)" for table in tables))
    topic.produce([EVENT])
    daemon.configure(*({**ADD, "table": table, "writers": 1} for table in tables))
    daemon.launch(["prlimit", "--nofile=1024:", *daemon.command()])
    wait_for_checkpoints(db, topic, pipelines=40)
    daemon.wait_for_metric("coalesced_pipeline_state", 40, state="running")
    assert daemon.stop() == 0


@pytest.mark.parametrize(
    ("limit", "message"), [("nofile", "Too many open files"), ("nproc", "another thread")]
)
@pytest.mark.parametrize("need", ["writer", "session", "pipeline"])
def test_it_waits_for_a_file_or_a_thread(db, topic, daemon, limit, message, need):
    db.execute("ALTER TABLE t ADD CHECK (id <> 2)")
    topic.produce([EVENT])
    daemon.start()
    wait_for_checkpoints(db, topic)
    with exhausted(daemon, limit):
        if need == "session":
            db.execute("ALTER TABLE t ADD other int")
        if need == "pipeline":
            daemon.configure({**ADD, "window": "60ms"})
            daemon.reload()
        topic.produce([EVENT, {"id": 2, "n": 1}])  # A refusal takes a writer of its own.
        daemon.wait_for_log(message)
    wait_for_checkpoints(db, topic)
    assert (db.rows("SELECT id, n FROM t"), db.refusals()) == ([(1, 2)], [(2, "23514")])
    assert daemon.stop() == 0


@pytest.mark.parametrize("files", [8, 12, 16, 20, 24])
def test_a_start_with_too_few_files_is_a_message(topic, daemon, files):
    topic.produce([EVENT])
    daemon.launch(["prlimit", f"--nofile={files}", *daemon.command()])
    daemon.wait_for_log("Too many open files")
    assert daemon.stop() == 0


def test_it_waits_for_a_connection(db, topic, new_daemon):
    role = unique_name("role")
    db.execute(f"""CREATE ROLE {role} LOGIN CONNECTION LIMIT 0;
                   GRANT CREATE ON DATABASE {db.name} TO {role}; GRANT ALL ON t TO {role}""")
    topic.produce([EVENT])
    new_daemon(ADD, db=replace(db, user=role)).start().wait_for_log("too many connections")
    db.execute(f"ALTER ROLE {role} CONNECTION LIMIT -1")
    wait_for_value(lambda: db.value("SELECT n FROM t"), 1)

"""The unit, and what the daemon tells systemd. test_installation.py runs both under a real one."""

import re
import socket

import pytest

from harness import Gate, wait_for_checkpoints, wait_until
from harness.paths import BINARY, BUILD
from harness.process import run_checked
from harness.waiting import PATIENCE

PIPELINE = {"table": "t", "merge": {"add": ["n"]}}


class Manager:
    """systemd's end of the notification socket."""

    def __init__(self, listener):
        self._listener = listener

    def expect(self, pattern):
        """Skip notifications until one has a line that matches, and return that one."""

        def matching():
            message = self._listener.recv(4096).decode()
            return re.search(f"^{pattern}$", message, re.MULTILINE) and message

        return wait_until(matching, pattern)

    def take_until(self, condition):
        """The notifications that come until the condition holds. The status comes all the time."""
        taken = []
        wait_until(lambda: taken.append(self._listener.recv(4096).decode()) or condition(taken))
        return taken


@pytest.fixture
def daemon(db, new_daemon):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int)")
    return new_daemon(PIPELINE)


@pytest.fixture
def manager(daemon):
    address = str(daemon.folder / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(address)
        listener.settimeout(PATIENCE)
        daemon.env |= {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "1000000"}
        yield Manager(listener)


def test_start_reload_and_stop_are_announced(daemon, manager):
    daemon.start()
    manager.expect("READY=1")
    manager.expect("STATUS=.*running.*")
    manager.expect("WATCHDOG=1")

    for text in (daemon.config.read_text(), "no longer valid"):
        daemon.config.write_text(text)
        daemon.reload()
        manager.expect("RELOADING=1")
        manager.expect("READY=1")

    daemon.process.signal(daemon.stop_signal)
    manager.expect("STOPPING=1")
    assert daemon.process.wait() == 0


def test_outage_is_a_status_and_the_watchdog_stays_fed(daemon, manager):
    daemon.configure(PIPELINE, database={"url": daemon.db.at(daemon.reserve_port()).url})
    daemon.start()
    manager.expect("READY=1")
    manager.expect("STATUS=.*Connection refused.*")
    manager.expect("WATCHDOG=1")
    manager.expect("WATCHDOG=1")


def is_starved(notifications):
    """Pings are due twice as often as the status."""
    return len(notifications) >= 6 and "WATCHDOG=1" not in notifications[-6:]


@pytest.mark.parametrize("thread", ["reader", "writer", "watcher", "reporter"])
def test_a_stuck_thread_starves_the_watchdog(db, topic, daemon, manager, thread):
    topic.produce([{"id": 1, "n": 1}])
    daemon.start()
    manager.take_until(lambda _: db.rows("TABLE t"))
    wait_for_checkpoints(db, topic)
    with daemon.process.thread_held(thread):
        manager.take_until(is_starved)
        assert f"a {thread} thread is stuck" in daemon.log
    manager.expect("WATCHDOG=1")


def test_a_thread_that_is_stuck_during_a_stop_ends_the_process(daemon):
    daemon.start().wait_for_state("running")
    with daemon.process.thread_held("reader"):
        daemon.process.signal(daemon.stop_signal)
        daemon.wait_for_log("exiting without it")
    assert daemon.process.wait() == 1


def test_a_thread_that_is_stuck_during_a_reload_is_noticed(daemon):
    daemon.start().wait_for_state("running")
    with daemon.process.thread_held("reader"):
        daemon.configure({**PIPELINE, "window": "60ms"})
        daemon.reload()
        daemon.wait_for_log("a reader thread is stuck")
    daemon.wait_for_log("reloaded")


def test_a_long_wait_for_the_database_keeps_the_watchdog_fed(db, topic, daemon, manager):
    gate = Gate(db).place("BEFORE INSERT ON t")
    topic.produce([{"id": 1, "n": 1}])
    daemon.start()
    manager.take_until(lambda taken: taken.count("WATCHDOG=1") > 60)  # At least 15 s.
    gate.wait_for_arrivals()
    gate.open()
    assert "stuck" not in daemon.log


@pytest.mark.parametrize("is_journal", [True, False])
def test_lines_have_priorities_only_in_the_journal(topic, daemon, is_journal):
    stream = (daemon.log_file if is_journal else daemon.config).stat()
    daemon.env["JOURNAL_STREAM"] = f"{stream.st_dev}:{stream.st_ino}"
    topic.produce([{"id": 1, "n": "many"}])
    lines = daemon.drain().splitlines()
    daemon.configure({**PIPELINE, "table": "absent"})
    lines += daemon.drain(status=78).splitlines()

    priorities = {match and match[1] for match in (re.match(r"<(\d)>", line) for line in lines)}
    if is_journal:
        assert {"3", "4", "6"} <= priorities and None not in priorities
    else:
        assert priorities == {None}


@pytest.fixture
def unit(tmp_path):
    """The built unit, with the binary under test in place of the installed one."""
    file = tmp_path / "coalesced.service"
    built = (BUILD / "systemd" / file.name).read_text()
    file.write_text(re.sub(r"/\S*bin/coalesced", str(BINARY), built))
    return file


def test_systemd_accepts_every_line_of_the_unit(unit):
    assert run_checked(["systemd-analyze", "verify", "--man=no", unit]) == ""


def test_sandbox_scores_at_most_1_5(unit):
    report = run_checked(["systemd-analyze", "security", "--offline=yes", unit])
    assert float(re.search(r"Overall exposure level.*: (\d+\.\d)", report)[1]) <= 1.5

"""The package and `meson install`, away from the checkout. `./dev package --verify` runs these."""

import re
import shlex

import pytest

from harness import Feed, libconfig
from harness.machine import Machine, build_machine
from harness.pages import PAGES, blocks, without_builds
from harness.paths import BUILD, ROOT
from harness.process import run_checked

pytestmark = [pytest.mark.installation, pytest.mark.timeout(3600)]

README = ROOT / "README.md"
OPERATIONS = ROOT / "docs/operations.md"
CONFIG = "/etc/coalesced/coalesced.conf"
INSTALLED = [
    "lib/sysusers.d/coalesced.conf",
    "share/bash-completion/completions/coalesced",
    "share/doc/coalesced/config/monitoring/alerts.yml",
    "share/doc/coalesced/docs/operations.md",
    "share/doc/coalesced/config/examples/stock/coalesced.conf",
    "share/man/man5/coalesced.conf.5*",
    "share/man/man8/coalesced.8*",
]


@pytest.fixture
def try_installation(db, topic, new_daemon):
    def run_main_job(prefix):
        assert [name for name in INSTALLED if not list(prefix.glob(name))] == []
        db.execute(Feed.TABLE)
        topic.produce(({"id": number % 100, "amount": 3} for number in range(20_000)), key="id")
        config = new_daemon(Feed.PIPELINE).config
        run_checked(["env", "-i", prefix / "bin/coalesced", "run", "--drain", "-c", config])
        assert db.rows("SELECT events, amount FROM totals") == [(200, 600)] * 100

    return run_main_job


def test_package_passes_lintian_and_runs(tmp_path, try_installation):
    [package] = BUILD.glob("coalesced_*.deb")
    print(run_checked(["lintian", "--fail-on=error", package]))
    run_checked(["dpkg-deb", "--extract", package, tmp_path])
    try_installation(tmp_path / "usr")


def test_meson_installs_from_a_clone(tmp_path, try_installation):
    [steps] = [block.text for block in blocks(OPERATIONS) if "meson install" in block.text]
    script = f"""
        source {ROOT}/tests/scripts/setup.sh; cd {ROOT}; prepare_build
        git clone file://{ROOT} {tmp_path}/clone; cd {tmp_path}/clone
        export DESTDIR={tmp_path}; {steps}
        rm -rf {tmp_path}/clone"""
    run_checked(["bash", "-ec", script])
    try_installation(tmp_path / "usr/local")


@pytest.fixture(scope="module")
def _disk():
    build_machine()


@pytest.fixture
def machine(_disk, use):
    """Runs PostgreSQL, and the embedded broker at localhost:9092 with the example's topic."""
    machine = use(Machine())
    machine.run("""
        systemctl is-system-running --wait
        echo 'APT::Get::Assume-Yes "true";' >/etc/apt/apt.conf.d/yes
        systemd-run sh -c '(echo create post-events 1; sleep 1d) | embedded-broker >/run/broker'""")
    machine.wait_for("tail -n 1 /run/broker", "done create post-events 1")
    machine.run("systemd-run socat TCP6-LISTEN:9092,fork TCP:$(head -n 1 /run/broker)")
    return machine


def follow(machine, page):
    """Do what the page asks of an administrator; test_docs.py does the rest."""
    for block in blocks(page):
        if "system" in block.options:
            print(machine.run(without_builds(block.text)))
        elif block.language == "sql":
            machine.run(f"sudo -u postgres psql blog -c {shlex.quote(block.text)}")
        elif block.language == "conf" and "pipelines" in block.text:
            machine.run(f"echo {shlex.quote(block.text)} >{CONFIG}")


class Unit:
    """The service that the pages set up, and the likes that it has been sent."""

    def __init__(self, machine, likes):
        self.machine = machine
        self.likes = likes

    def show(self, name):
        return self.machine.run(f"systemctl show coalesced --value --property={name}")

    def wait_for(self, name, value):
        self.machine.wait_for(f"systemctl show coalesced --value --property={name}", value)

    def configure(self, **settings):
        pipeline = {"name": "post_stats", "topic": "post-events", "table": "post_stats"}
        text = libconfig.render(
            {
                "kafka": {"brokers": "localhost:9092"},
                "database": {
                    "url": "host=localhost dbname=blog user=coalesced",
                    "password_file": "database-password",
                },
                "pipelines": [{**pipeline, "merge": {"add": ["likes"]}}],
                **settings,
            }
        )
        self.machine.run(f"echo {shlex.quote(text)} >{CONFIG}")

    def adds_a_like(self):
        self.likes += 1
        self.machine.run(
            """echo '{"post_id": 7, "likes": 1}' | kcat -Pb localhost -t post-events"""
        )
        query = "sudo -u postgres psql blog -Atc 'SELECT likes FROM post_stats'"
        self.machine.wait_for(query, str(self.likes))


def test_no_other_page_needs_a_machine():
    pages = {page for page in PAGES for block in blocks(page) if "system" in block.options}
    assert pages == {README, OPERATIONS}


def test_readme_starts_the_service_an_upgrade_restarts_it_and_removal_stops_it(machine):
    machine.run("sudo -u postgres createdb blog")
    follow(machine, README)
    unit = Unit(machine, likes=0)
    unit.adds_a_like()
    assert machine.run("journalctl -u coalesced | grep -c 'starting from'") == "1"

    first_pid = unit.show("MainPID")
    machine.run("dpkg --install build/*.deb")
    assert unit.show("MainPID") not in (first_pid, "0")
    machine.run(f"dpkg --purge coalesced; test ! -e {CONFIG}")
    assert unit.show("ActiveState") == "inactive"


def test_life_of_the_unit_under_systemd(machine):
    follow(machine, OPERATIONS)
    unit = Unit(machine, likes=1)
    unit.adds_a_like()
    assert "1 of 1 pipelines running" in unit.show("StatusText")
    print(machine.run("systemd-analyze security --threshold=15 coalesced | tail -n 1"))

    # Reload, to a password that only the credential holds; then a reload that must fail.
    machine.run("""sudo -u postgres psql -c \\
        "ALTER ROLE coalesced PASSWORD '$(cat /etc/credstore/database-password)'" """)
    first_pid = unit.show("MainPID")
    unit.configure(metrics={"listen": "127.0.0.1:9464"})
    machine.run("systemctl reload coalesced")
    machine.wait_for("curl -sfo /dev/null 127.0.0.1:9464/healthz && echo up", "up")
    unit.adds_a_like()
    assert re.search("post_stats +running", machine.run("coalesced status"))
    unit.configure(memory="plenty")
    machine.run("systemctl reload coalesced", status=1)
    unit.adds_a_like()
    assert unit.show("MainPID") == first_pid
    unit.configure()

    for restarts, signal in enumerate(["KILL", "STOP"], 1):
        machine.run(f"kill -{signal} {unit.show('MainPID')}")
        unit.wait_for("NRestarts", str(restarts))
        unit.adds_a_like()
    assert "Watchdog timeout" in machine.run("journalctl -u coalesced")

    machine.run("systemctl stop coalesced")
    assert (unit.show("Result"), unit.show("ExecMainStatus")) == ("success", "0")

    # A unit that is to be restarted is "activating" meanwhile, never "failed".
    unit.configure(memory="plenty")
    machine.run("systemctl start coalesced", status=1)
    assert (unit.show("ActiveState"), unit.show("ExecMainStatus")) == ("failed", "78")
    machine.wait_for("journalctl -u coalesced -p err -o cat | grep -om 1 plenty", "plenty")

    unit.configure()
    machine.run("systemctl start coalesced")
    unit.adds_a_like()
    print(machine.run("journalctl -u coalesced -o short-monotonic"))

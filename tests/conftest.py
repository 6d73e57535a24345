"""Starts the one Kafka and the one PostgreSQL that all of pytest's workers share."""

import os
from contextlib import ExitStack

import pytest

from harness import Kafka, Postgres, unwind_on_termination
from harness.maven import MavenError

_no_kafka = pytest.StashKey[str]()


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session):
    unwind_on_termination()
    config = session.config
    if hasattr(config, "workerinput") or config.option.collectonly:
        return
    servers = ExitStack()
    config.add_cleanup(servers.close)

    # The workers start after this, and inherit the environment.
    postgres = servers.enter_context(Postgres({"fsync": "off", "max_connections": 300}))
    os.environ["SHARED_POSTGRES_PORT"] = str(postgres.port)
    try:
        os.environ["SHARED_KAFKA"] = servers.enter_context(Kafka()).bootstrap
    except MavenError as error:
        if os.environ.get("CI") == "true":
            pytest.exit(f"Apache Kafka is required in CI: {error}", pytest.ExitCode.TESTS_FAILED)
        config.stash[_no_kafka] = str(error)


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_kafka") and "SHARED_KAFKA" not in os.environ:
        pytest.skip("needs Apache Kafka")


def pytest_terminal_summary(terminalreporter, config):
    if _no_kafka in config.stash:
        terminalreporter.section("Apache Kafka could not be downloaded", yellow=True)
        terminalreporter.line(config.stash[_no_kafka])
        terminalreporter.line("Only the tests that the embedded broker supports were run.")

"""Fixtures that give each test its own database, topics and daemons on the shared servers.

A test that breaks a server uses `private_postgres` or `private_kafka`. A test that the embedded
broker cannot run (transactions, topic administration, over 5 MiB a partition) is marked
`real_kafka`.
"""

import os
from contextlib import contextmanager

import pytest

from harness import Broker, Daemon, Database, EmbeddedBroker, Kafka, KafkaCluster, Postgres, play
from harness.memory import assert_peak_within
from harness.paths import OPTIMISED_BINARY


@pytest.fixture
def use(request):
    """`use(service)` is a `with` block that lasts until the test ends; a failure shows the log."""

    def enter(service):
        def leave():
            print(service.log_tail())
            service.close()

        service.__enter__()
        request.addfinalizer(leave)
        return service

    return enter


@pytest.fixture
def private_postgres(use):
    """A server that the test may break. With it, `db` is on that server."""
    return use(Postgres({"fsync": "off"}))


@pytest.fixture
def private_kafka(use):
    """A cluster that the test may break. With it, `broker` and `topic` are on that cluster."""
    if "SHARED_KAFKA" not in os.environ:
        pytest.skip("needs Apache Kafka")
    return use(Kafka())


@pytest.fixture
def kafka_cluster(use):
    """Three brokers that the test may break."""
    if "SHARED_KAFKA" not in os.environ:
        pytest.skip("needs Apache Kafka")
    return use(KafkaCluster())


@pytest.fixture
def db(request):
    """An empty UTF8 database."""
    if "private_postgres" in request.fixturenames:
        yield request.getfixturevalue("private_postgres").create_database()
    else:
        database = Database(int(os.environ["SHARED_POSTGRES_PORT"])).create_sibling()
        yield database
        database.drop()


@pytest.fixture
def source(use):
    """An empty database for Debezium to read, on a server of its own."""
    return use(Postgres({"wal_level": "logical", "fsync": "off"})).create_database()


@pytest.fixture
def broker(request, use):
    """Apache Kafka, or the embedded broker where that cannot be had."""
    if "private_kafka" in request.fixturenames:
        return request.getfixturevalue("private_kafka")
    if "SHARED_KAFKA" in os.environ:
        return Broker(os.environ["SHARED_KAFKA"])
    return use(EmbeddedBroker())


@pytest.fixture
def topic(request, broker):
    """An empty topic with one partition, or as many as `@pytest.mark.partitions(n)` says."""
    marker = request.node.get_closest_marker("partitions")
    return broker.create_topic(partitions=marker.args[0] if marker else 1)


@pytest.fixture
def new_daemon(request, topic, db):
    """`new_daemon(*pipelines, **settings)` is a `Daemon` from `topic` to `db`, not yet started.

    Its pipelines have a window of 50 ms unless they say otherwise.
    """

    def create(*pipelines, topic=topic, db=db, **settings):
        daemon = Daemon(topic, db, *pipelines, **{"defaults": {"window": "50ms"}, **settings})

        def leave():
            print(daemon.config.read_text(errors="replace"), daemon.log_tail(), sep="\n")
            daemon.close()

        request.addfinalizer(leave)
        return daemon

    return create


@pytest.fixture
def within_memory(new_daemon):
    """`with within_memory(mb, *pipelines) as daemon` runs the optimised binary with that `memory`.

    When the block ends, its peak must have been within that and 64 MB. It then goes on running.
    """

    @contextmanager
    def run(memory_mb, *pipelines, **settings):
        daemon = new_daemon(*pipelines, memory=f"{memory_mb}MB", **settings)
        daemon.binary = OPTIMISED_BINARY
        daemon.start().wait_for_state("running")
        yield daemon
        assert_peak_within(daemon, memory_mb)

    return run


@pytest.fixture(params=["merged", "one_by_one"])
def tell(request, new_daemon):
    """`tell(pipeline, *stories)` plays the stories, and returns the daemon.

    The test runs twice: with each story inside one window, and with a window for each event.
    """
    merged = request.param == "merged"

    def run(pipeline, *stories, **settings):
        daemon = new_daemon(pipeline, defaults={"window": "1h" if merged else "1ms"}, **settings)
        play(daemon, stories, merged=merged)
        return daemon

    return run

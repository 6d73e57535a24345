"""TLS, passwords and rights, against real servers."""

import shutil

import pytest

from harness import Kafka, Postgres, wait_for_value, wait_until
from harness.certificates import self_signed

TABLE = "CREATE TABLE t (id int PRIMARY KEY, n int)"
PIPELINE = {"table": "t", "merge": {"add": ["n"]}}
PASSWORD = "0pen-sesame"


def secret(folder, text):
    file = folder / "secret"
    file.write_text(f"{text}\n")
    return file


@pytest.mark.real_kafka
def test_kafka_with_tls_plain_and_scram(use, tmp_path, db, new_daemon):
    certificate, key = self_signed(tmp_path, "broker")
    client_certificate, client_key = self_signed(tmp_path, "client")
    module = "org.apache.kafka.common.security"
    kafka = use(
        Kafka(
            {
                "ssl.keystore.type": "PEM",
                "ssl.keystore.location": key,
                "ssl.truststore.type": "PEM",
                "ssl.truststore.location": client_certificate,
                "listener.name.tls.ssl.client.auth": "required",
                "listener.name.sasl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256",
                "listener.name.sasl.plain.sasl.jaas.config": (
                    f'{module}.plain.PlainLoginModule required user_writer="{PASSWORD}";'
                ),
                "listener.name.sasl.scram-sha-256.sasl.jaas.config": (
                    f"{module}.scram.ScramLoginModule required;"
                ),
            },
            listeners={"TLS": "SSL", "SASL": "SASL_SSL"},
            format_options=[f"--add-scram=SCRAM-SHA-256=[name=writer,password={PASSWORD}]"],
        )
    )
    topic = kafka.create_topic()
    db.execute(TABLE)
    daemon = new_daemon(PIPELINE, topic=topic)

    def through(listener, properties, password=None):
        settings = {
            "brokers": kafka.addresses[listener],
            "properties": {"ssl.ca.location": certificate, **properties},
            "password_file": password and secret(tmp_path, password),
        }
        daemon.configure(PIPELINE, kafka=settings)

    tls = {
        "security.protocol": "SSL",
        "ssl.certificate.location": client_certificate,
        "ssl.key.location": client_key,
    }
    plain = {"security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN", "sasl.username": "writer"}
    scram = {**plain, "sasl.mechanism": "SCRAM-SHA-256"}
    ways = [("TLS", tls), ("SASL", plain, PASSWORD), ("SASL", scram, PASSWORD)]
    for count, way in enumerate(ways, 1):
        through(*way)
        topic.produce([{"id": 1, "n": 1}])
        daemon.drain()
        assert db.rows("TABLE t") == [(1, count)]

    through("SASL", scram, "not-" + PASSWORD)
    daemon.start().wait_for_log("Authentication failed")
    daemon.stop()
    through("TLS", {**tls, "ssl.ca.location": client_certificate})
    daemon.start().wait_for_log("certificate verify failed")
    assert PASSWORD not in daemon.log


def test_postgres_with_tls_and_scram(use, tmp_path, topic, new_daemon):
    postgres = Postgres({"fsync": "off", "ssl": "on"})
    certificate, key = self_signed(postgres.data, "server")
    shutil.chown(key, postgres.data.owner())
    (postgres.data / "pg_hba.conf").write_text(
        "host all postgres 127.0.0.1/32 trust\nhostssl all writer 127.0.0.1/32 scram-sha-256\n"
    )
    db = use(postgres).create_database()
    db.execute(f"{TABLE}; CREATE ROLE writer LOGIN SUPERUSER PASSWORD '{PASSWORD}'")
    daemon = new_daemon(PIPELINE, db=db)

    def trusting(authority, password):
        url = f"{db.url}?user=writer&sslmode=verify-full&sslrootcert={authority}"
        daemon.configure(PIPELINE, database={"url": url, "password_file": password})

    # As systemd hands it over: by name, in a file that the group may read.
    secret(tmp_path, PASSWORD).chmod(0o440)
    daemon.env["CREDENTIALS_DIRECTORY"] = str(tmp_path)
    trusting(certificate, "secret")
    topic.produce([{"id": 1, "n": 1}])
    daemon.drain()
    assert db.rows("TABLE t") == [(1, 1)]

    trusting(self_signed(tmp_path, "stranger")[0], tmp_path / "secret")
    untrusted = daemon.run("check", status=None)
    assert untrusted.returncode and "certificate verify failed" in untrusted.stderr

    trusting(certificate, secret(daemon.folder, "not-" + PASSWORD))
    daemon.start().wait_for_log("password authentication failed")
    assert PASSWORD not in daemon.log


@pytest.mark.real_kafka
def test_sums_wait_for_the_right_to_see_whether_the_topic_is_compacted(use, db, new_daemon):
    authorizer = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
    settings = {"authorizer.class.name": authorizer, "allow.everyone.if.no.acl.found": "true"}
    kafka = use(Kafka(settings))
    topic = kafka.create_topic()
    topic.produce([{"id": 1, "n": 1}])
    kafka.allow("Read", topic.name)
    db.execute(TABLE)

    daemon = new_daemon(PIPELINE, topic=topic)
    assert topic.name in daemon.drain(78)
    daemon.start().wait_for_state("waiting")
    daemon.wait_for_log("allow DescribeConfigs")
    assert db.rows("TABLE t") == []
    kafka.allow("DescribeConfigs", topic.name)
    wait_for_value(lambda: db.rows("TABLE t"), [(1, 1)])


@pytest.mark.real_kafka
def test_a_certificate_and_key_that_are_being_replaced_are_waited_for(
    use, tmp_path, db, new_daemon
):
    certificate, key = self_signed(tmp_path, "broker")
    client_certificate, client_key = self_signed(tmp_path, "client")
    own, strangers = client_key.read_text(), key.read_text()
    settings = {"ssl.keystore.type": "PEM", "ssl.keystore.location": key}
    kafka = use(Kafka(settings, listeners={"TLS": "SSL"}))
    topic = kafka.create_topic()
    db.execute(TABLE)
    properties = {
        "security.protocol": "SSL",
        "ssl.ca.location": certificate,
        "ssl.certificate.location": client_certificate,
        "ssl.key.location": client_key,
    }
    tls = {"brokers": kafka.addresses["TLS"], "properties": properties}
    daemon = new_daemon(PIPELINE, topic=topic, kafka=tls)

    def start_a_session():
        db.execute("ALTER TABLE t ADD other int")

    for count, need_a_client in enumerate([daemon.start, start_a_session], 1):
        client_key.write_text(strangers)
        need_a_client()
        topic.produce([{"id": 1, "n": 1}])
        wait_until(lambda: "ssl.key.location" in daemon.health()[1])
        client_key.write_text(own)
        db.wait_for_rows("SELECT n FROM t", [(count,)])
        daemon.wait_for_state("running")
    assert daemon.stop() == 0

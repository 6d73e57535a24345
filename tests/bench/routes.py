"""The properties with which each kind of client reaches the broker for a workload."""

from .lab import Lab
from .workloads import Workload


def librdkafka_route(lab: Lab, workload: Workload) -> dict[str, str]:
    return _route(lab, workload, {"ssl.ca.location": str(lab.kafka_certificate)})


def java_route(lab: Lab, workload: Workload) -> dict[str, str]:
    trust = {"ssl.truststore.type": "PEM", "ssl.truststore.location": str(lab.kafka_certificate)}
    return _route(lab, workload, trust)


def _route(lab: Lab, workload: Workload, trust: dict[str, str]) -> dict[str, str]:
    if not workload.over_tls:
        return {"bootstrap.servers": lab.kafka.bootstrap}
    return {"bootstrap.servers": lab.kafka.addresses["TLS"], "security.protocol": "SSL", **trust}

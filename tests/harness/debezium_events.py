"""Messages in the forms that Kafka Connect and Debezium write, for tests that need no connector."""

from collections.abc import Mapping

from .broker import Message

CONNECT = "org.apache.kafka.connect.data."
UNAVAILABLE = "__debezium_unavailable_value"
REPLICA = {"table": "t", "format": "debezium", "merge": {"last": ["*"]}}

Json = dict[str, object]


def struct(**schemas: Mapping[str, object]) -> Json:
    return {"type": "struct", "fields": [{"field": name, **it} for name, it in schemas.items()]}


def wrapped(payload: Json | None, **schemas: Mapping[str, object]) -> Json:
    """The payload with its schema, in which each member that `schemas` lacks is a string."""
    members = {name: schemas.get(name, {"type": "string"}) for name in payload or ()}
    return {"schema": struct(**members), "payload": payload}


def decimal(scale: int) -> Json:
    return {"type": "bytes", "name": f"{CONNECT}Decimal", "parameters": {"scale": str(scale)}}


def change(op: str, **row: object) -> Json:
    return {"op": op, "before": row if op == "d" else None, "after": None if op == "d" else row}


def keyed(op: str, **row: object) -> Message:
    """A change of a table whose key is `id`."""
    return Message(change(op, **row), {"id": row["id"]})

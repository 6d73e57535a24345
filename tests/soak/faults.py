"""Each fault is a `with` block: it strikes on entry, and all is repaired on exit."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from random import Random

from harness import Standby, holding

from .rig import BOUNDED, ROLE, STRATEGIES, Rig

Fault = Callable[[Rig, Random], AbstractContextManager[None]]

FAULTS: list[Fault] = []


def _fault(steps: Callable[[Rig, Random], Iterator[None]]) -> Fault:
    FAULTS.append(contextmanager(steps))
    return FAULTS[-1]


@_fault
def kill_an_instance(rig: Rig, _random: Random) -> Iterator[None]:
    rig.victim.kill()
    yield
    rig.victim.start()


@_fault
def stop_an_instance(rig: Rig, _random: Random) -> Iterator[None]:
    assert rig.victim.stop() == 0
    yield
    rig.victim.start()


@_fault
def freeze_an_instance(rig: Rig, random: Random) -> Iterator[None]:
    instance = random.choice(rig.instances)
    instance.freeze()
    yield
    instance.thaw()


@_fault
def kill_kafka(rig: Rig, _random: Random) -> Iterator[None]:
    rig.kafka.kill()
    rig.kafka.start()
    yield


@_fault
def crash_postgres(rig: Rig, _random: Random) -> Iterator[None]:
    rig.postgres.crash()
    yield
    rig.postgres.start()


@_fault
def promote_a_lagging_standby(rig: Rig, _random: Random) -> Iterator[None]:
    standby = rig.stack.enter_context(Standby(rig.postgres))
    standby.pause()
    yield
    rig.postgres.close()
    standby.promote()
    rig.postgres = standby
    rig.proxy.target_port = rig.rivals_proxy.target_port = standby.port


@_fault
def drop_a_commit_reply(rig: Rig, _random: Random) -> Iterator[None]:
    dropped = rig.proxy.drop_commit_reply()
    yield
    dropped.result(timeout=120)


@_fault
def cut_the_connections(rig: Rig, _random: Random) -> Iterator[None]:
    rig.proxy.cut()
    yield


@_fault
def silence_the_database(rig: Rig, _random: Random) -> Iterator[None]:
    with rig.proxy.silence():
        yield


@_fault
def revoke_a_privilege(rig: Rig, random: Random) -> Iterator[None]:
    table = random.choice(STRATEGIES)
    rig.db.execute(f"REVOKE UPDATE ON {table} FROM {ROLE}")
    yield
    rig.db.execute(f"GRANT UPDATE ON {table} TO {ROLE}")


@_fault
def hold_the_hottest_rows(rig: Rig, random: Random) -> Iterator[None]:
    table = random.choice(STRATEGIES)
    with holding(rig.db, f"SELECT FROM {table} WHERE id <= 20 ORDER BY id FOR UPDATE"):
        yield


@_fault
def lock_a_table(rig: Rig, random: Random) -> Iterator[None]:
    with holding(rig.db, f"LOCK {random.choice(STRATEGIES)}"):
        yield


@_fault
def send_bad_events(rig: Rig, random: Random) -> Iterator[None]:
    """One cannot be decoded; the other breaks a CHECK amid a hot key's good events."""
    name = random.choice(BOUNDED)
    key = random.randint(1, 20)
    rig.topics[name].produce(
        [{"id": key, "amount": "many"}, {"id": key, "amount": -(10**15)}], "id"
    )
    rig.bad_events[name] += 2
    yield

"""Other users of the daemon's tables."""

import random
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psycopg

from .database import Database, Row

Connection = psycopg.Connection[Row]

_RECONNECT_PAUSE_S = 0.1


@contextmanager
def holding(db: Database, statements: str) -> Iterator[None]:
    """Run statements in a transaction that commits when the block ends."""
    with db.connect() as connection:
        connection.execute(statements)
        yield


@contextmanager
def repeating(
    db: Database, work: Callable[[Connection], object], connections: int = 1
) -> Iterator[None]:
    """Call `work` over and over on each connection until the block ends, through outages too."""
    ended = threading.Event()

    def repeat() -> None:
        while not ended.is_set():
            try:
                with closing(db.connect(autocommit=True)) as connection:
                    while not ended.is_set():
                        work(connection)
            except psycopg.OperationalError:
                ended.wait(_RECONNECT_PAUSE_S)

    with ThreadPoolExecutor(connections) as pool:
        loops = [pool.submit(repeat) for _ in range(connections)]
        try:
            yield
        finally:
            ended.set()
    for loop in loops:
        loop.result()


def versioned_update(table: str, keys: int) -> Callable[[Connection], None]:
    """Work for `repeating`: add 1 to the `amount` of one of the lowest keys, as an ORM would.

    The row's `rival` column counts the successes, so `amount - rival` is the daemon's share
    unless one side has lost an update.
    """

    def update(connection: Connection) -> None:
        key = random.randint(1, keys)
        row = connection.execute(f"SELECT amount, version FROM {table} WHERE id = %s", [key])
        amount, version = row.fetchone() or (0, -1)
        time.sleep(0.005)  # The application thinks, and the daemon may write meanwhile.
        connection.execute(
            f"""UPDATE {table} SET amount = %s, rival = rival + 1, version = version + 1
                WHERE id = %s AND version = %s""",
            [amount + 1, key, version],
        )

    return update

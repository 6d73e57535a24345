"""A bad network between a client and PostgreSQL."""

import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import Self

from .database import Database
from .service import LOOPBACK

# The CommandComplete message that answers a COMMIT.
_COMMITTED = b"C\0\0\0\x0bCOMMIT\0"


def _spawn(work: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()


def _shut_down(end: socket.socket) -> None:
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)


class Proxy:
    """Relays unencrypted connections to `db`; `.db` is the same database through the proxy.

    It runs in threads of this process, for the length of a `with` block. Each direction takes
    `delay_s` longer, so a round trip takes twice that.
    """

    def __init__(self, db: Database, delay_s: float = 0) -> None:
        self.delay_s = delay_s
        self.target_port = db.port
        """Where new connections go; change it to fail over."""
        self.rewrite: Callable[[bytes], bytes] = lambda data: data
        """Applied to each piece that is relayed, in either direction."""
        self._listener = socket.create_server((LOOPBACK, 0))
        self.db = db.at(self._listener.getsockname()[1])
        self._lock = threading.Lock()
        self._open: set[socket.socket] = set()
        self._muted: set[socket.socket] = set()
        self._is_silent = False
        self._commit_trap: tuple[Callable[[], object], Future[None]] | None = None

    def drop_commit_reply(self, when: Callable[[], object] = lambda: True) -> Future[None]:
        """Cut one connection between a commit and its reply; the future says that it happened.

        `when` picks the commit. It is called with the commit visible and the client still waiting.
        """
        dropped: Future[None] = Future()
        self._commit_trap = (when, dropped)
        return dropped

    @contextmanager
    def silence(self) -> Iterator[None]:
        """Swallow all traffic. A connection that was open in the block never speaks again.

        Neither end hears of the other's closing, so the server keeps its sessions and their locks.
        """
        with self._lock:
            self._is_silent = True
            self._muted |= self._open
        try:
            yield
        finally:
            self._is_silent = False

    def cut(self) -> None:
        """Close every connection at both ends."""
        with self._lock:
            for end in self._open:
                _shut_down(end)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                _spawn(self._serve, self._listener.accept()[0])

    def _serve(self, client: socket.socket) -> None:
        with client, socket.socket() as server:
            if server.connect_ex((LOOPBACK, self.target_port)) != 0:
                return
            ends = {client, server}
            with self._lock:
                self._open |= ends
                self._muted |= ends if self._is_silent else set()
            requests = threading.Thread(target=self._relay, args=(client, server), daemon=True)
            requests.start()
            self._relay(server, client)
            requests.join()
            with self._lock:
                self._open -= ends
                self._muted -= ends

    def _relay(self, source: socket.socket, sink: socket.socket) -> None:
        """Reading goes on while earlier bytes wait, so the delay does not limit throughput."""
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        in_transit: SimpleQueue[tuple[float, bytes]] = SimpleQueue()
        _spawn(self._receive, source, in_transit)
        while True:
            due, data = in_transit.get()
            time.sleep(max(0, due - time.monotonic()))
            if not data or self._springs_trap(data):
                break
            if source not in self._muted:
                with suppress(OSError):
                    sink.sendall(self.rewrite(data))
        if source not in self._muted:
            _shut_down(source)
            _shut_down(sink)

    def _receive(self, source: socket.socket, in_transit: SimpleQueue[tuple[float, bytes]]) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 18):
                in_transit.put((time.monotonic() + self.delay_s, data))
        in_transit.put((0, b""))

    def _springs_trap(self, data: bytes) -> bool:
        if not self._commit_trap or _COMMITTED not in data:
            return False
        with self._lock:
            if not self._commit_trap or not self._commit_trap[0]():
                return False
            self._commit_trap[1].set_result(None)
            self._commit_trap = None
            return True

    def __enter__(self) -> Self:
        _spawn(self._accept)
        return self

    def __exit__(self, *_error: object) -> None:
        _shut_down(self._listener)
        self._listener.close()
        self.cut()

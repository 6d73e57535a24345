"""A child process that cannot outlive this one."""

import ctypes
import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from .waiting import PATIENCE

Command = Sequence[str | Path]

# The kernel signals a child when the *thread* that started it ends, so one thread starts them all.
_parent = ThreadPoolExecutor(max_workers=1)

_PTRACE_DETACH, _PTRACE_SEIZE, _PTRACE_INTERRUPT = 17, 0x4206, 0x4207
_WAIT_FOR_THREADS = 0x40000000


def run_checked(command: Command) -> str:
    """Run a command to its end and return its output, which a failure shows."""
    done = subprocess.run(
        command, cwd="/", stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    if done.returncode != 0:
        raise ChildProcessError(f"{command[0]} exited with {done.returncode}:\n{done.stdout}")
    return done.stdout


class Process:
    """A running command whose output is appended to `log`, and whose input is a pipe.

    It has a session of its own, so Ctrl-C reaches only the harness, which stops things in order.
    """

    def __init__(
        self,
        command: Command,
        log: Path,
        env: Mapping[str, str] | None = None,
        as_user: Sequence[str] = (),
    ) -> None:
        with log.open("ab") as output:
            self._child = _parent.submit(
                subprocess.Popen,
                ["setpriv", *as_user, "--pdeathsig=KILL", *command],
                cwd=log.parent,
                env={**os.environ, **(env or {})},
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            ).result()
        self.pid = self._child.pid

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def tell(self, line: str) -> None:
        """Write a line to the standard input."""
        assert self._child.stdin
        os.write(self._child.stdin.fileno(), f"{line}\n".encode())

    def signal(self, number: int) -> None:
        self._child.send_signal(number)

    def wait(self, timeout: float | None = PATIENCE) -> int:
        """Wait for the end, and return the exit status or the negated signal."""
        status = self._child.wait(timeout)
        assert self._child.stdin
        self._child.stdin.close()
        return status

    def stop(self, number: int, timeout: float = PATIENCE) -> int:
        """End it with a signal, even if it is frozen; with SIGKILL if that takes too long."""
        self.signal(number)
        self.signal(signal.SIGCONT)
        try:
            return self.wait(timeout)
        except subprocess.TimeoutExpired:
            self._child.kill()
            return self.wait()

    @contextmanager
    def thread_held(self, name: str) -> Iterator[None]:
        """Keep one thread of that name from running, while the others go on."""
        tasks = Path(f"/proc/{self.pid}/task").iterdir()
        thread = next(int(task.name) for task in tasks if _thread_name(task) == name)
        ptrace = ctypes.CDLL(None, use_errno=True).ptrace
        for request in (_PTRACE_SEIZE, _PTRACE_INTERRUPT):
            if ptrace(request, thread, None, None) != 0:
                raise OSError(ctypes.get_errno(), "ptrace")
        os.waitpid(thread, _WAIT_FOR_THREADS)
        try:
            yield
        finally:
            # If the process has ended meanwhile, the thread is ours to reap.
            if ptrace(_PTRACE_DETACH, thread, None, None) != 0:
                os.waitpid(thread, _WAIT_FOR_THREADS)

    def resident_bytes(self) -> int:
        return self._memory("VmRSS")

    def peak_resident_bytes(self) -> int:
        return self._memory("VmHWM")

    def cpu_seconds(self) -> float:
        """User and system time, with that of all descendants, living or ended."""
        return _cpu_ticks(self.pid) / os.sysconf("SC_CLK_TCK")

    def bytes_written(self) -> int:
        """To files and sockets alike."""
        counters = Path(f"/proc/{self.pid}/io").read_text()
        return int(counters.partition("wchar:")[2].split()[0])

    def _memory(self, field: str) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) * 1024


def _thread_name(task: Path) -> str:
    try:
        return (task / "comm").read_text().strip()
    except (FileNotFoundError, ProcessLookupError):
        return ""  # It has just ended.


def _cpu_ticks(pid: int) -> int:
    try:
        after_name = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except (FileNotFoundError, ProcessLookupError):
        return 0  # It has just ended, and its time has passed to its parent.
    return sum(map(int, after_name[11:15])) + sum(_cpu_ticks(int(child)) for child in children)

"""An emulated Debian 13 machine with a real systemd and no network."""

import base64
import json
import os
import socket
import subprocess
import tempfile
from typing import Any

from .paths import CACHE, ROOT
from .process import Command, run_checked
from .service import Service
from .waiting import PATIENCE, wait_until

_FOLDER = CACHE / "machine"
_EMULATED_PATIENCE = 10 * PATIENCE


def build_machine() -> None:
    """Make the disk, with the .deb of the last commit in /root/build."""
    with tempfile.NamedTemporaryFile() as bundle:
        run_checked(["git", "-C", ROOT, "bundle", "create", bundle.name, "HEAD"])
        as_root = ["sudo"] if os.geteuid() else []
        script = ROOT / "tests/scripts/machine.sh"
        subprocess.run([*as_root, script, _FOLDER, bundle.name], check=True)


class Machine(Service):
    """Boots that disk. What happens to it is not saved."""

    def __init__(self) -> None:
        super().__init__()
        self._agent = self.folder / "agent"

    def command(self) -> Command:
        return [
            *["qemu-system-x86_64", "-nodefaults", "-nographic", "-cpu", "max", "-m", "2G"],
            *["-kernel", f"{_FOLDER}/runtime/vmlinuz", "-initrd", f"{_FOLDER}/runtime/initrd.img"],
            *["-append", "root=/dev/vda rw console=ttyS0 quiet systemd.hostname=localhost"],
            *["-serial", "file:/dev/stdout"],
            *["-drive", f"file={_FOLDER}/disk.img,format=raw,if=virtio,snapshot=on"],
            *["-chardev", f"socket,id=agent,path={self._agent},server=on,wait=off"],
            *["-device", "virtio-serial"],
            *["-device", "virtserialport,chardev=agent,name=org.qemu.guest_agent.0"],
        ]

    def ready(self) -> bool:
        return "login:" in self.log

    def run(self, script: str, status: int | None = 0) -> str:
        """Run a bash script as root in /root, insist on its exit status, and return its output."""
        prologue = "exec 2>&1; cd /root; export DEBIAN_FRONTEND=noninteractive\n"
        arguments = ["-euo", "pipefail", "-c", prologue + script]
        job = self._ask("guest-exec", {"path": "bash", "arg": arguments, "capture-output": True})

        def outcome() -> Any:
            answer = self._ask("guest-exec-status", job)
            return answer["exited"] and answer

        ended = wait_until(outcome, script, _EMULATED_PATIENCE)
        output = base64.b64decode(ended.get("out-data", "")).decode().strip()
        assert status in (None, ended.get("exitcode")), f"{script}\n{output}"
        return output

    def wait_for(self, script: str, output: str) -> None:
        what = f"{output!r} from {script}"
        wait_until(lambda: self.run(script, None) == output, what, _EMULATED_PATIENCE)

    def _ask(self, request: str, arguments: object) -> Any:
        with socket.socket(socket.AF_UNIX) as agent:
            agent.settimeout(_EMULATED_PATIENCE)
            agent.connect(str(self._agent))
            agent.sendall(json.dumps({"execute": request, "arguments": arguments}).encode())
            with agent.makefile() as answers:
                return json.loads(answers.readline())["return"]

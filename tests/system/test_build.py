"""No build takes a librdkafka with known crashes in silence, and no package takes one at all."""

import os
import re
import subprocess

import pytest

from harness.paths import ROOT

PACKAGE_OPTIONS = re.findall(r"-D\w+=\w+", (ROOT / "debian/rules").read_text())


def set_up(folder, version, *options, variables=""):
    description = f"{variables}\nName: rdkafka\nDescription: a stand-in\nVersion: {version}\n"
    (folder / "rdkafka.pc").write_text(description)
    env = {**os.environ, "PKG_CONFIG_PATH": f"{folder}:{os.environ.get('PKG_CONFIG_PATH', '')}"}
    command = ["meson", "setup", folder / "build", ROOT, *options]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    return done.returncode == 0, "can crash" in done.stdout


def test_a_plain_build_warns(tmp_path):
    assert set_up(tmp_path, "2.8.0") == (True, True)


@pytest.mark.parametrize(
    ("version", "variables", "is_taken"),
    [("2.8.0", "", False), ("2.8.0", "crashes_fixed=true", True), ("2.14.2", "", True)],
)
def test_the_package_takes_only_a_fixed_one(tmp_path, version, variables, is_taken):
    outcome = set_up(tmp_path, version, *PACKAGE_OPTIONS, variables=variables)
    assert outcome == (is_taken, not is_taken)

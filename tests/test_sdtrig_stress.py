"""The short run of the stress test in the RISC-V machine."""

import subprocess

import pytest

from stress.emulated import prepare_guest


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    "setups, runs",
    [
        ("watch-sdtrig-user-of-daemon-launch", 1),
        pytest.param("*-sdtrig-*", 8, marks=pytest.mark.slow),
        pytest.param("*-ptrace-*", 8, marks=pytest.mark.slow),
    ],
)
def test_seed(machine, with_sdtrig, tmp_path, setups, runs):
    options = ["--setup", setups, "--runs", str(runs), "--seed", "1"]
    subprocess.run([*prepare_guest(machine, tmp_path), *options], check=True)

"""A command behaves in an emulated machine as it does on the host."""

import os
import signal
import subprocess
from subprocess import PIPE

import pytest


def shell(machine, script, **options):
    return subprocess.Popen(machine.command(["sh", "-c", script]), **options)


def test_streams_status_environment_and_directory(machine, tmp_path):
    script = 'cat; echo "$WORD" >&2; uname -m >file; exit 3'
    options = dict(cwd=tmp_path, env={**os.environ, "WORD": "é b"})
    process = shell(machine, script, stdin=PIPE, stdout=PIPE, stderr=PIPE, **options)
    data = os.urandom(1 << 20)
    assert process.communicate(data) == (data, "é b\n".encode())
    assert process.returncode == 3
    assert (tmp_path / "file").read_text() == machine.arch.replace("i386", "x86_64") + "\n"


def test_signals_and_pids(machine):
    process = shell(machine, "echo $$; exec sleep 1000", stdout=PIPE)
    pid = machine.pid(process)
    assert int(process.stdout.readline()) == pid
    assert f"Pid:\t{pid}\n" in machine.read(f"/proc/{pid}/status")
    process.terminate()
    assert process.wait() == -signal.SIGTERM
    with pytest.raises(ProcessLookupError):
        machine.kill(pid, 0)
    with pytest.raises(FileNotFoundError):
        machine.read(f"/proc/{pid}/status")


def test_a_child_keeps_the_output_of_its_killed_parent(machine):
    script = "(echo ready; while kill -0 $$ 2>/dev/null; do :; done; echo alone) & wait"
    process = shell(machine, script, stdout=PIPE)
    assert process.stdout.readline() == b"ready\n"
    process.kill()
    process.wait()
    assert process.stdout.read() == b"alone\n"


def test_a_stalled_reader_holds_up_only_its_own_writer(machine):
    stalled = shell(machine, "exec yes", stdout=PIPE)
    assert stalled.stdout.read(2) == b"y\n"
    assert shell(machine, "true").wait() == 0
    stalled.stdout.close()
    assert stalled.wait() == -signal.SIGPIPE


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_compiled_program_uses_a_socket_in_a_shared_folder(
    machine, compile_program, tmp_path, compiler
):
    program = compile_program("socket_file.c", compiler=compiler)
    subprocess.run(machine.command([program]), cwd=tmp_path, check=True)

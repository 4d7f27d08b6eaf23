"""A signal for the whole process runs its handler in the same thread as it does untraced."""

import pytest

from support.remote_gdb import run_gdb

KINDS = ["kill", "queue", "suspend", "stop", "alarm", "child", "thread"]
WAYS_TO_TRACE = {
    "ptrace": ["watch", "watched", "--engine", "ptrace"],
    "pages": ["watch", "watched", "--engine", "pages"],
    "user-only": ["watch", "watched", "--engine", "ptrace", "--user-only"],
    "forks": ["watch", "watched", "--forks"],
}


@pytest.fixture
def program(compile_program):
    return compile_program("tracing/addressed.c", "-D_GNU_SOURCE")


@pytest.mark.parametrize("kind", KINDS)
def test_the_kernel_prefers_one_thread(ctl, program, kind):
    ctl.spawn(program, kind).finish().succeeded()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("way", WAYS_TO_TRACE)
def test_no_other_thread_takes_the_signal(ctl, machine, program, way, kind):
    if "ptrace" in WAYS_TO_TRACE[way] and not machine.has_slots:
        pytest.skip("this machine has no slots")
    ctl.json(*WAYS_TO_TRACE[way], "--", program, kind)


def test_under_gdb(machine, on_host, program):
    output = run_gdb(
        machine, program, ["-", program, "kill"], ["handle SIGUSR1 nostop", "continue"]
    )
    assert "exited normally" in output, output

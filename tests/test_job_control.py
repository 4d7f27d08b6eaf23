"""Stop signals and SIGCONT that arrive in the middle of a step, a trap or an injected call."""

import pytest

from support.remote_gdb import gdb_argv, run_gdb

WAYS_TO_TRAP = {
    "step": ["watch", "watched", "--engine", "step"],
    "pages emulated": ["watch", "watched", "--engine", "pages"],
    "pages stepped": ["watch", "shared->writes", "--engine", "pages"],
    "breakpoint": ["break", "--engine", "ptrace", *["main"] * 4, "tick"],
}


def start_child(ctl, program, how):
    """Returns the parent, and the pid of the child, which waits for `go`."""
    parent = ctl.spawn(program, how, "wait")
    child = int(parent.read_until("child").split()[1])
    parent.read_until("ready")
    return parent, child


@pytest.fixture
def program(compile_program):
    return compile_program("tracing/job_control.c", "-Wl,-z,now")


@pytest.mark.parametrize("how", ["continue", "stop", "race"])
@pytest.mark.parametrize("way", WAYS_TO_TRAP)
def test_job_control_works_and_each_write_counts_once(ctl, program, on_host, way, how):
    parent, child = start_child(ctl, program, how)
    watcher = ctl.start(*WAYS_TO_TRAP[way], "--json", "--summary", "-p", child)
    for _ in range(1 + WAYS_TO_TRAP[way].count("main")):
        watcher.await_event("armed")
    parent.go()
    writes = int(parent.finish().succeeded().output.split()[-2])
    assert watcher.finish().succeeded().counts == (writes, 0, 0)


def test_a_sigcont_does_not_turn_a_step_of_gdb_into_a_signal(ctl, machine, program, on_x86_host):
    parent, child = start_child(ctl, program, "continue")
    commands = ["handle SIGCONT nostop noprint pass", r"echo attached\n", "tbreak tick", "continue"]
    commands += ["stepi 1500", "continue"]
    gdb = ctl.spawn(*gdb_argv(machine, program, ["--attach", "-", child], commands))
    gdb.read_until("attached")
    parent.go()
    outcome = gdb.finish()
    assert "SIGTRAP" not in outcome.output + outcome.messages
    assert "tick (" in outcome.output and "exited normally" in outcome.output, outcome.output
    parent.finish().succeeded()


def test_a_step_over_popf_leaves_no_trap_flag_behind(ctl, machine, compile_program, on_x86_host):
    program = compile_program("tracing/flags.c")
    words = ["watch", "watched", "--engine", "step", "--at", "ready"]
    assert ctl.json(*words, "--", program).counts == (3, 0, 0)

    commands = ["tbreak tick", "continue", "stepi 8", "continue"]
    output = run_gdb(machine, program, ["-", program], commands)
    assert "exited normally" in output

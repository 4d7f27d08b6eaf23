"""A thread that makes many system calls cannot tell that it is traced, with BPF or without."""

import os
import re

import pytest

from support.build import I386
from support.editor import Editor
from support.remote_gdb import run_gdb
from support.service import ALICE

CALLS = 20000
FORKS = ["watch", "watched", "--forks", "--json"]
TRACE = ["break", "main", "--engine", "ptrace", "--forks", "--json"]


@pytest.fixture(params=["with bpf", "without bpf"])
def wrapper(request, without_bpf):
    if request.param == "with bpf" and os.geteuid():
        pytest.skip("BPF needs root")
    return without_bpf if request.param == "without bpf" else []


@pytest.fixture
def busy(compile_program):
    return compile_program("tracing/busy.c", "-D_GNU_SOURCE")


@pytest.fixture
def many_calls(compile_program):
    return compile_program("many_calls.c")


def switches(text):
    return int(re.search(r"switches=(\d+)", text)[1])


@pytest.mark.parametrize("call", ["epoll", "recvmsg"])
@pytest.mark.parametrize("flags", [[], I386], ids=["64-bit", "32-bit"])
def test_an_ignored_signal_ends_no_call(ctl, compile_program, wrapper, call, flags):
    command = [compile_program("tracing/busy_then_idle.c", *flags), call, "at-once"]
    ctl.spawn(*wrapper, ctl.program, *TRACE, "--", *command).finish().succeeded()


@pytest.mark.parametrize("kind", ["aio", "io_uring", "io_uring-wait"])
@pytest.mark.parametrize("scene", ["endless", "timed", "diverted"])
def test_an_ignored_signal_ends_no_wait_for_requests(ctl, compile_program, wrapper, kind, scene):
    command = [compile_program("tracing/completions.c", "-D_GNU_SOURCE"), kind, scene]
    if "forbidden" in ctl.spawn(*command).finish().succeeded().output:
        pytest.skip(f"{kind} is not allowed here")
    ctl.spawn(*wrapper, ctl.program, *TRACE, "--", *command).finish().succeeded()


@pytest.mark.parametrize("call", ["epoll", "recvmsg"])
def test_user_only_follows_it_again_once_it_is_idle(ctl, compile_program, without_bpf, call):
    command = [compile_program("tracing/busy_then_idle.c"), call, "once-woken"]
    ctl.spawn(*without_bpf, ctl.program, *FORKS, "--user-only", "--", *command).finish().succeeded()


@pytest.mark.parametrize("action", ["start_tracer", "ask_for_tracer"])
def test_it_can_get_another_tracer(ctl, wrapper, busy, action):
    outcome = ctl.spawn(*wrapper, ctl.program, *TRACE, "--", busy, action).finish().succeeded()
    assert "all is well" in outcome.messages and "tracer of its own" in outcome.output


@pytest.mark.parametrize(
    "action", ["ignore_sigtrap", "handle_sigtrap", "block_sigtrap", "block_all_but_sigtrap"]
)
def test_its_use_of_sigtrap_outlasts_a_breakpoint_of_gdb(machine, wrapper, busy, action):
    commands = ["break tick", "continue", "continue"]
    output = run_gdb(machine, busy, ["-", busy, action], commands, wrapper)
    assert "tick ()" in output and "all is well" in output, output


@pytest.mark.parametrize(
    "options, commands", [([], []), (["--user-only"], []), ([], ["monitor set user-only 1"])]
)
def test_its_calls_stop_under_gdb_only_if_they_must(
    machine, wrapper, many_calls, options, commands
):
    words = [*options, "-", many_calls, "calls"]
    output = run_gdb(machine, many_calls, words, ["break on_trap", *commands, "continue"], wrapper)
    if wrapper and not options and not commands:
        assert switches(output) > CALLS
    else:
        assert switches(output) < CALLS / 10


@pytest.mark.parametrize("user_only", [False, True])
def test_its_calls_stop_under_an_ide_only_if_they_must(machine, wrapper, many_calls, user_only):
    editor = Editor(machine, wrapper)
    editor.launch(many_calls, "calls", userOnly=user_only)
    editor.break_in("on_trap")
    assert editor.go("configurationDone") == {"event": "exited", "exitCode": 0}
    editor.close()
    count = switches("".join(each["output"] for each in editor.outputs))
    assert count > CALLS if wrapper and not user_only else count < CALLS / 10


def test_gdb_hears_of_a_write_by_the_kernel(machine, wrapper, many_calls):
    words = ["-", many_calls, "calls", "kernel"]
    commands = ["tbreak main", "continue", "watch watched", "continue"]
    output = run_gdb(machine, many_calls, words, commands, wrapper)
    assert re.search(r"the kernel has written the watched bytes at \w+, in read", output), output


def test_its_child_keeps_no_breakpoint_of_a_users_gdb(machine, on_x86_host, service, busy):
    """Only root can take a breakpoint out of a child that is not dumpable."""
    service.sh(f'cp "$@" {service.folder}', busy, machine.program("debugd-gdbserver"))
    program = f"{service.folder}/busy"
    server = f"{service.folder}/debugd-gdbserver --socket {service.socket}"
    commands = [f"target remote | {server} - {program} fork_while_not_dumpable", "break tick", "c"]
    argv = ["gdb", "-batch", "-nx", *(f"-ex={each}" for each in commands), program]
    outcome = service.run(*argv, user=ALICE)
    assert "all is well" in outcome.messages, outcome.messages

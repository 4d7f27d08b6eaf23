"""The client removes the traps that a worker leaves behind when it gets SIGKILL."""

import os
import signal

import pytest

from support.editor import Editor


@pytest.fixture
def program(compile_program, on_host):
    return compile_program("harm/on_demand.c")


@pytest.fixture(params=["breakpoint", "registers"])
def command(request, ctl, compile_program, machine):
    """The words that start a watch on `tick` or `watched`, and how many watches they arm."""
    if request.param == "breakpoint":
        return [ctl.program, "break", "--engine", "ptrace", *["main"] * 4, "tick", "tick"], 6
    if machine.arch != "x86_64":
        pytest.skip("only x86's debug registers are cleared, and the filter is for 64 bits")
    without_perf = compile_program("harm/without_perf.c")
    return [without_perf, ctl.program, "watch", "watched"], 1


def kill_worker(ctl, pid):
    """Waits until its threads sleep, since a thread that is at a trap cannot be saved."""
    for tid in os.listdir(f"/proc/{pid}/task"):
        ctl.await_status(tid, "State", "S")
    worker = int(ctl.status(pid, "TracerPid"))
    assert worker, "the process is not traced"
    os.kill(worker, signal.SIGKILL)


def ask(target):
    target.go()
    target.read_until("ready")


def test_an_attached_process_outlives_the_worker(ctl, program, command):
    words, count = command
    target = ctl.waiting(program)
    watcher = ctl.spawn(*words, "--json", "-p", target.pid)
    for _ in range(count):
        watcher.await_event("armed")
    ask(target)
    kill_worker(ctl, target.pid)
    assert watcher.finish().status == 1
    ask(target)
    target.process.stdin.close()
    target.finish().succeeded()


def test_a_process_under_an_ide_outlives_the_worker(ctl, machine, program):
    target = ctl.waiting(program)
    editor = Editor(machine)
    editor.request("attach", pid=target.pid)
    names = ["main", "serve", "_start", "epoll_create1", "tick"]  # more than there are slots
    editor.request("setFunctionBreakpoints", breakpoints=[{"name": name} for name in names])
    editor.request("configurationDone")
    kill_worker(ctl, target.pid)
    editor.event("terminated")
    ask(target)
    editor.close()

"""A traced thread in an uninterruptible wait does not keep the others stopped."""

import signal

import pytest

from support.ctl import changes
from support.remote_gdb import run_gdb


@pytest.fixture
def program(compile_program, on_host, with_perf):
    return compile_program("tracing/uninterruptible.c")


def enter_wait(ctl, target):
    target.go()
    ctl.await_status(int(target.read_until("waiting").split()[-1]), "State", "D")


@pytest.mark.parametrize("words", [["--engine", "ptrace"], ["--forks"]], ids=" ".join)
def test_a_watch_can_end_meanwhile(ctl, program, words):
    target = ctl.waiting(program)
    watcher = ctl.start("watch", "watched", *words, "--json", "-p", target.pid)
    watcher.await_event("armed")
    enter_wait(ctl, target)
    watcher.signal(signal.SIGINT)
    watcher.finish().succeeded()
    target.go()
    target.finish().succeeded()


def test_a_thread_local_watch_reaches_the_thread_once_it_wakes(ctl, program):
    words = ["watch", "mine", "--engine", "ptrace", "--at", "finish"]
    assert changes(ctl.json(*words, "--", program).hits) == [("0", "2"), ("0", "1")]


def test_gdb_can_stop_the_other_threads(machine, program):
    commands = ["break finish", "continue", "info threads", "continue"]
    output = run_gdb(machine, program, ["-", program], commands)
    assert "finish ()" in output and "exited normally" in output

"""Calls that tracing interrupts, in a program with signal handlers. On RISC-V such a call looks
just like a handler's return to one."""

import pytest


@pytest.fixture
def program(compile_program):
    return compile_program("harm/with_handlers.c")


def test_a_thread_that_is_awake_in_a_write_finishes_it(ctl, machine, program):
    if machine.arch in ("aarch64", "alpha"):
        pytest.skip("this kernel does not tell which call a thread has just left")
    target = ctl.waiting(program, "writes")
    for _ in range(6):
        ctl.run("stack", "-p", target.pid)
        assert target.process.poll() is None, target.finish().messages
    target.go()
    target.finish().succeeded()


def test_an_ignored_signal_changes_no_call_that_a_handler_has_interrupted(ctl, program):
    target = ctl.waiting(program, "waits")
    watcher = ctl.start("watch", "watched", "--forks", "--json", "-p", target.pid)
    watcher.await_event("armed")
    target.go()
    target.finish().succeeded()
    assert watcher.finish().succeeded().counts == (1, 0, 0)

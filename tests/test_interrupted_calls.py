"""A system call that tracing interrupts returns what it would have returned untraced."""

import re

import pytest

CALLS = ["sendfile", "splice", "sendmmsg", "sendmmsg-stream", "recvmmsg", "recvmsg-control"]
WAYS_TO_TRACE = {
    "ptrace": ["watch", "watched", "--engine", "ptrace"],
    "pages": ["watch", "watched", "--engine", "pages"],
    "forks": ["watch", "watched", "--forks"],
}


@pytest.fixture
def many_parts(compile_program, on_host):
    return compile_program("tracing/many_parts.c", "-D_GNU_SOURCE")


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("way", WAYS_TO_TRACE)
def test_ignored_signals_do_not_shorten_a_transfer(ctl, many_parts, way, call):
    ctl.spawn(many_parts, call).finish().succeeded()
    ctl.json(*WAYS_TO_TRACE[way], "--", many_parts, call)


@pytest.mark.parametrize("call", CALLS)
def test_attaching_does_not_shorten_a_transfer(ctl, many_parts, call):
    target = ctl.waiting(many_parts, call)
    ctl.json(*WAYS_TO_TRACE["ptrace"], "--duration", "0.01", "-p", target.pid)
    target.go()
    target.finish().succeeded()


def count_failures(ctl, compile_program, children, signals):
    program = compile_program("tracing/diverted.c")
    outcome = ctl.run("break", "main", "--engine", "ptrace", "--", program, children, signals)
    return int(re.search(r"(\d+) failures", outcome.succeeded().output)[1])


def test_the_end_of_a_child_fails_no_call_of_a_threaded_parent(ctl, compile_program, on_host):
    assert count_failures(ctl, compile_program, 40, 0) == 0


def test_calls_are_followed_once_a_signal_has_been_diverted(ctl, compile_program, on_host):
    """The signals outlast the time for which a child makes us follow calls anyway."""
    assert count_failures(ctl, compile_program, 1, 1500) <= 2

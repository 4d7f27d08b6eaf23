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


def test_calls_are_followed_once_a_thread_takes_the_signals_of_another(
    ctl, compile_program, on_host
):
    """Nothing can tell of it before the first time. More signals may come until that is handled."""
    outcome = ctl.run(*WAYS_TO_TRACE["forks"], "--", compile_program("tracing/diverted.c"))
    assert int(re.search(r"(\d+) failures", outcome.succeeded().output)[1]) <= 2

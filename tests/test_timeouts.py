"""Attaching and detaching neither start a system call's timeout again nor end it early."""

import time

import pytest

LONG = 1_000_000
TRACE = ["watch", "watched", "--engine", "ptrace", "--duration", "0.2"]


class Waiter:
    """A thread of timed_wait.c. All times are in milliseconds."""

    def __init__(self, ctl, program, call, timeout):
        self.ctl, self.target = ctl, ctl.spawn(program, call, timeout)
        self.pid, self.tid = self.target.pid, int(self.target.read_until("thread").split()[1])

    def timeout_in_use(self):
        """Polls until the thread sleeps, because /proc sends no event."""
        path = f"/proc/{self.pid}/task/{self.tid}/syscall"
        while len(words := self.ctl.machine.read(path).split()) < 9 or int(words[3], 16) != 1:
            time.sleep(0.01)
        return int(words[4], 16)

    def elapsed(self):
        self.target.go()
        return float(self.target.read_until("now").split()[1])


@pytest.fixture
def waiter(ctl, compile_program):
    program = compile_program("tracing/timed_wait.c", "-D_GNU_SOURCE")
    return lambda call, timeout: Waiter(ctl, program, call, timeout)


@pytest.fixture
def long_wait(machine, waiter):
    if machine.arch in ("i386", "alpha"):
        pytest.skip("the timeout's register cannot be changed there")
    thread = waiter("epoll", LONG)
    assert thread.timeout_in_use() == LONG
    return thread


@pytest.mark.parametrize("engine", ["ptrace", "pages"])
def test_a_wait_goes_on_with_the_time_that_is_left(ctl, long_wait, engine):
    ctl.json(*TRACE, "--engine", engine, "-p", long_wait.pid)
    assert 150 <= LONG - long_wait.timeout_in_use() <= long_wait.elapsed()


def test_the_time_before_the_attach_counts(ctl, waiter, long_wait):
    """The scheduler forgets the time if it moves a thread just as that falls asleep."""
    if ctl.spawn("test", "-e", "/proc/self/sched").finish().status:
        pytest.skip("this kernel does not show when a thread last ran")
    other, left = waiter("epoll", LONG), [LONG]
    for _ in range(4):
        ctl.json(*TRACE, "-p", other.pid)
        ctl.json("stack", "-p", long_wait.pid)
        left.append(long_wait.timeout_in_use())
    assert max(before - after for before, after in zip(left, left[1:])) >= 150
    assert LONG - left[-1] <= long_wait.elapsed()


@pytest.mark.parametrize("call", ["epoll", "signal", "socket", "inline"])
@pytest.mark.parametrize("words", [["stack"], TRACE, [*TRACE, "--duration", "0.6"]], ids=" ".join)
def test_no_wait_ends_early_or_loses_a_register(ctl, machine, waiter, call, words):
    if call == "inline" and machine.arch != "x86_64":
        pytest.skip("that call is written for x86-64")
    thread = waiter(call, 500)
    ctl.json(*words, "-p", thread.pid)
    assert float(thread.target.read_until("waited").split()[1]) >= 500

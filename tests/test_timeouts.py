"""Attaching and detaching neither start a system call's timeout again nor end it early."""

import signal
import struct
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

    def signal_timeout_in_use(self):
        """The same for sigtimedwait, on x86-64."""
        path = f"/proc/{self.pid}/task/{self.tid}/syscall"
        while (words := self.ctl.machine.read(path).split())[0] != "128":
            time.sleep(0.01)
        with open(f"/proc/{self.pid}/mem", "rb", buffering=0) as memory:
            memory.seek(int(words[3], 16))
            seconds, nanoseconds = struct.unpack("qq", memory.read(16))
        return seconds * 1e3 + nanoseconds / 1e6

    def wake(self):
        """Sends the thread a signal that it ignores."""
        self.ctl.spawn("sh", "-c", f"kill -WINCH {self.tid}").finish().succeeded()

    def elapsed(self):
        self.target.go()
        return float(self.target.read_until("now").split()[1])


@pytest.fixture
def waiter(ctl, machine, compile_program):
    if not machine.has_slots:
        pytest.skip("this machine has no slots")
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


def test_so_does_the_wait_of_a_static_program(ctl, compile_program, on_x86_host):
    program = compile_program("tracing/timed_wait.c", "-D_GNU_SOURCE", "-static")
    thread = Waiter(ctl, program, "epoll", LONG)
    assert thread.timeout_in_use() == LONG
    ctl.json(*TRACE, "-p", thread.pid)
    assert 150 <= LONG - thread.timeout_in_use() <= thread.elapsed()


def test_so_does_a_wait_whose_timeout_lies_in_memory(ctl, waiter, on_x86_host):
    thread = waiter("signal", LONG)
    assert thread.signal_timeout_in_use() == LONG
    ctl.json(*TRACE, "-p", thread.pid)
    assert 150 <= LONG - thread.signal_timeout_in_use() <= thread.elapsed()


@pytest.mark.parametrize("call", ["epoll", "busy"])
def test_an_ignored_signal_does_not_start_it_again(ctl, waiter, on_x86_host, call):
    """The call begins before the attach, or without a stop. Tracing another process passes time."""
    thread, other = waiter(call, LONG), waiter("epoll", LONG)
    watcher = ctl.spawn(ctl.program, "watch", "watched", "--json", "--forks", "-p", thread.pid)
    watcher.await_event("armed")
    if call == "busy":
        thread.target.go()
    assert thread.timeout_in_use() == LONG
    ctl.json(*TRACE, "--duration", "0.6", "-p", other.pid)
    thread.wake()
    watcher.signal(signal.SIGINT)
    watcher.finish()
    assert 550 <= LONG - thread.timeout_in_use() <= thread.elapsed()


@pytest.mark.parametrize(
    "call",
    ["epoll", "signal", "socket", "connect", "connect-unix", "aio", "io_uring", "select", "ppoll"],
)
def test_frequent_ignored_signals_do_not_put_it_off(ctl, waiter, on_host, call):
    thread = waiter(call, 1000)
    watcher = ctl.spawn(ctl.program, "watch", "watched", "--json", "--forks", "-p", thread.pid)
    watcher.await_event("armed")
    ctl.spawn("sh", "-c", f"while kill -WINCH {thread.tid}; do sleep 0.1; done")
    waited = thread.target.read_until("waited").split()[1]
    if waited == "for":
        pytest.skip(f"{call} is not allowed here")
    assert float(waited) >= 1000
    watcher.signal(signal.SIGINT)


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

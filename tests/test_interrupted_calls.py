"""A system call that tracing interrupts returns what it would have returned untraced."""

import os
import re
import signal
from pathlib import Path

import pytest

from support.build import I386

CALLS = ["sendfile", "splice", "sendmmsg", "sendmmsg-stream", "recvmmsg", "recvmsg-control"]
CALLS += ["recvmsg-unix", "recv-credentials", "pwritev2", "recv-peek"]
CALLS += ["read-minimum", "readv-minimum", "recvmsg-minimum"]
# These need the size of the control buffer, which is lost if a signal ends an unfollowed call.
WITH_CONTROL_DATA = ["recvmsg-descriptor", "recvmsg-credentials"]
SOCKET_SCENES = ["shutdown", "shutdown-unix", "trickle", "drain", "drain-writev"]
SOCKET_SCENES += ["reset-recv", "reset-write"]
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


@pytest.mark.parametrize("call", WITH_CONTROL_DATA)
@pytest.mark.parametrize("way", WAYS_TO_TRACE)
def test_ignored_signals_lose_no_control_data(ctl, many_parts, way, call):
    ctl.spawn(many_parts, call).finish().succeeded()
    ctl.json(*WAYS_TO_TRACE[way], "--", many_parts, call)


@pytest.mark.parametrize("scene", ["minimum", "gap", "timeout", "handled", "master"])
@pytest.mark.parametrize("call", ["read", "readv"])
@pytest.mark.parametrize("way", WAYS_TO_TRACE)
def test_signals_change_no_read_of_a_terminal(ctl, compile_program, on_host, way, call, scene):
    program = compile_program("tracing/terminal.c", "-D_GNU_SOURCE")
    ctl.spawn(program, scene, call).finish().succeeded()
    ctl.json(*WAYS_TO_TRACE[way], "--", program, scene, call)


@pytest.mark.parametrize("scene", ["ignored", "handled"])
@pytest.mark.parametrize("way", WAYS_TO_TRACE)
def test_only_a_handled_signal_fails_a_drivers_call(ctl, compile_program, on_host, way, scene):
    program = compile_program("tracing/driver_call.c", "-D_GNU_SOURCE")
    ctl.spawn(program, scene).finish().succeeded()
    ctl.json(*WAYS_TO_TRACE[way], "--", program, scene)


@pytest.mark.parametrize("way", WAYS_TO_TRACE)
def test_ignored_signals_shorten_no_call_that_stays_awake(ctl, compile_program, on_host, way):
    program = compile_program("tracing/long_calls.c", "-D_GNU_SOURCE")
    ctl.spawn(program).finish().succeeded()
    ctl.json(*WAYS_TO_TRACE[way], "--", program)


@pytest.mark.parametrize("scene", ["pipe", "size", "peek"])
@pytest.mark.parametrize("way", WAYS_TO_TRACE)
def test_a_call_whose_rest_fails_returns_short(ctl, compile_program, on_host, way, scene):
    program = compile_program("tracing/failed_rest.c", "-D_GNU_SOURCE")
    ctl.spawn(program, scene).finish().succeeded()
    ctl.json(*WAYS_TO_TRACE[way], "--", program, scene)


@pytest.fixture
def socket_events(compile_program, on_host):
    return compile_program("tracing/socket_events.c", "-D_GNU_SOURCE")


@pytest.mark.parametrize("scene", [*SOCKET_SCENES, "replace"])
@pytest.mark.parametrize("way", WAYS_TO_TRACE)
def test_a_socket_ends_the_rest_as_it_would_the_call(ctl, socket_events, way, scene):
    ctl.spawn(socket_events, scene).finish().succeeded()
    ctl.json(*WAYS_TO_TRACE[way], "--", socket_events, scene)


@pytest.mark.parametrize("scene", SOCKET_SCENES)
@pytest.mark.parametrize("way", WAYS_TO_TRACE)
def test_root_suspends_a_seccomp_filter_for_the_rest(ctl, socket_events, way, scene):
    if os.geteuid() or "Seccomp:\t0" not in Path("/proc/self/status").read_text():
        pytest.skip("only root can suspend a filter, and only if it has none itself")
    ctl.spawn(socket_events, scene, "filtered").finish().succeeded()
    ctl.json(*WAYS_TO_TRACE[way], "--", socket_events, scene, "filtered")


@pytest.mark.parametrize("scene", SOCKET_SCENES)
@pytest.mark.parametrize("options", [[], ["--user-only"]])
@pytest.mark.parametrize("flags", [(), I386], ids=["64-bit", "32-bit"])
def test_otherwise_the_rest_keeps_to_the_filter(
    ctl, compile_program, without_bpf, flags, options, scene
):
    program = compile_program("tracing/socket_events.c", "-D_GNU_SOURCE", *flags)
    words = [*WAYS_TO_TRACE["ptrace"], *options, "--", program, scene, "filtered"]
    ctl.spawn(*without_bpf, ctl.program, *words).finish().succeeded()


@pytest.mark.parametrize("call", CALLS + WITH_CONTROL_DATA)
def test_a_filter_shortens_no_transfer(ctl, many_parts, without_bpf, call):
    words = [*WAYS_TO_TRACE["ptrace"], "--", many_parts, call]
    ctl.spawn(*without_bpf, ctl.program, *words).finish().succeeded()


def test_the_rest_raises_no_sigpipe_after_the_watch_has_ended(ctl, socket_events, without_bpf):
    target = ctl.waiting(socket_events, "shutdown-late", "filtered")
    words = [*WAYS_TO_TRACE["ptrace"], "--duration", "0.01", "-p", target.pid]
    ctl.spawn(*without_bpf, ctl.program, *words).finish().succeeded()
    target.go()
    target.finish().succeeded()


@pytest.mark.parametrize("call", ["select", "pselect", "ppoll"])
@pytest.mark.parametrize("way", WAYS_TO_TRACE)
def test_stopped_time_counts_towards_a_timeout(ctl, machine, compile_program, way, call):
    if way == "ptrace" and not machine.has_slots:
        pytest.skip("this machine has no slots")
    program = compile_program("tracing/countdown.c", "-D_GNU_SOURCE")
    ctl.spawn(program, call).finish().succeeded()
    ctl.json(*WAYS_TO_TRACE[way], "--", program, call)


@pytest.mark.parametrize("scene", ["constant", "job-control"])
@pytest.mark.parametrize("way", WAYS_TO_TRACE)
def test_no_other_timeout_is_shortened(ctl, compile_program, on_host, way, scene):
    program = compile_program("tracing/uncounted.c", "-D_GNU_SOURCE")
    ctl.spawn(program, scene).finish().succeeded()
    ctl.json(*WAYS_TO_TRACE[way], "--", program, scene)


@pytest.mark.parametrize("way", ["stack", "ptrace"])
def test_a_detach_fails_no_call_on_fuse(ctl, compile_program, on_host, tmp_path, way):
    target = ctl.spawn(compile_program("tracing/fuse_opens.c", "-D_GNU_SOURCE"), tmp_path)
    if "no FUSE" in target.read_until("ready"):
        pytest.skip("this user cannot mount a FUSE file system")
    words = ["stack"] if way == "stack" else [*WAYS_TO_TRACE[way], "--duration", "0.002"]
    for _ in range(30):
        ctl.run(*words, "-p", target.pid).succeeded()
    target.go()
    assert target.read_until("failures") == "0 failures\n"


def test_a_descriptor_that_the_rest_cannot_take_is_left_for_the_next_call(ctl, many_parts):
    ctl.json(*WAYS_TO_TRACE["forks"], "--", many_parts, "recvmsg-until-descriptor")


@pytest.mark.parametrize("call", CALLS + WITH_CONTROL_DATA)
def test_attaching_does_not_shorten_a_transfer(ctl, many_parts, call):
    target = ctl.waiting(many_parts, call)
    ctl.json(*WAYS_TO_TRACE["ptrace"], "--duration", "0.01", "-p", target.pid)
    target.go()
    target.finish().succeeded()


def test_stacks_are_read_while_many_writes_are_half_done(ctl, compile_program, on_host):
    target = ctl.waiting(compile_program("tracing/many_writers.c", "-D_GNU_SOURCE"))
    assert len(ctl.json("stack", "-p", target.pid).all("thread")) == 9
    target.go()
    target.finish().succeeded()


def count_failures(ctl, compile_program, wrapper, children, signals, *options):
    command = [compile_program("tracing/diverted.c"), children, signals]
    words = ["break", "main", "--engine", "ptrace", *options, "--", *command]
    outcome = ctl.spawn(*wrapper, ctl.program, *words).finish().succeeded()
    return int(re.search(r"(\d+) failures", outcome.output)[1])


@pytest.mark.parametrize("children, signals", [(40, 0), (0, 500), (1, 1500), ("busy", 100)])
@pytest.mark.parametrize("has_bpf", [True, False])
def test_a_diverted_signal_fails_no_call(
    ctl, compile_program, without_bpf, has_bpf, children, signals
):
    wrapper = [] if has_bpf else without_bpf
    assert count_failures(ctl, compile_program, wrapper, children, signals) == 0


@pytest.mark.parametrize("children, signals, most", [(40, 0, 0), (0, 500, 0), (1, 1500, 2)])
def test_user_only_follows_calls_while_a_diversion_is_likely(
    ctl, compile_program, without_bpf, children, signals, most
):
    """The last case's signals outlast the time for which a child makes us follow calls anyway."""
    failures = count_failures(ctl, compile_program, without_bpf, children, signals, "--user-only")
    assert failures <= most


@pytest.mark.parametrize(
    "way, threads, most",
    [("ptrace", "kwwwwwww", 0), ("ptrace", "wwwwwwwp", 0), ("stack", "wwwwwwwp", 0)]
    + [("stack", threads, 0) for threads in ("wwwwwwwt", "kwwwwwwm", "wwwmwwwp")]
    + [("ptrace", "kwwwwwwm", 0), ("ptrace", "kb", 0)]
    + [pytest.param("ptrace", "wwwwwwwv", 1, marks=pytest.mark.slow)]
    + [pytest.param("forks", "wwwwwwwp", 1, marks=pytest.mark.slow)],
)
def test_ignored_signals_fail_no_call_while_tracing_starts_and_ends(
    ctl, compile_program, on_host, way, threads, most
):
    """The last two cases depend on time limits, which a very busy machine may miss."""
    target = ctl.spawn(compile_program("tracing/ignored_flood.c"), threads)
    target.read_until("ready")
    words = ["stack"] if way == "stack" else [*WAYS_TO_TRACE[way], "--duration", "0.002"]
    for _ in range(20):
        ctl.run(*words, "-p", target.pid).succeeded()
    target.go()
    assert int(target.read_until("failures").split()[0]) <= most


@pytest.mark.parametrize("attempt", range(8))
def test_ignored_signals_fail_no_call_at_a_detach_after_the_main_threads_exit(
    ctl, compile_program, on_host, attempt
):
    target = ctl.spawn(compile_program("tracing/ignored_flood.c"), "xkwwwwww")
    target.read_until("ready")
    watcher = ctl.start("--json", *WAYS_TO_TRACE["ptrace"], "-p", target.pid)
    watcher.await_event("armed")
    ctl.await_status(target.pid, "State", "Z")
    watcher.signal(signal.SIGINT)
    assert watcher.finish().counts == (0, 0, 0)
    target.go()
    assert target.read_until("failures") == "0 failures\n"


@pytest.mark.parametrize("way", WAYS_TO_TRACE)
def test_the_end_of_a_process_is_seen_after_its_main_threads_exit(
    ctl, compile_program, on_host, way
):
    command = [compile_program("tracing/ignored_flood.c"), "xw"]
    watcher = ctl.start("--json", *WAYS_TO_TRACE[way], "--", *command)
    pid = watcher.await_event("armed")["pid"]
    ctl.await_status(pid, "State", "Z")
    ctl.machine.kill(pid, signal.SIGUSR1)
    assert [event["signal"] for event in watcher.finish().all("killed")] == [signal.SIGUSR1]

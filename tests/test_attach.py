"""Attaching while threads come and go arms each once. ATTACH_ROUNDS=1000 tries harder."""

import os

import pytest

ROUNDS = int(os.environ.get("ATTACH_ROUNDS", 20))
WRITES_PER_CHAIN = 10
PERF_EVENT_IOC_ID, PERF_EVENT_IOC_SET_BPF = 0x80082407, 0x40042408
# The first event that gets the program is the one for page faults.
ARMING_MOMENTS = {
    "before the slot": (PERF_EVENT_IOC_ID, 1),
    "before its program": (PERF_EVENT_IOC_SET_BPF, 2),
}


@pytest.fixture(params=["bpf", "ptrace"])
def engine(request, machine):
    if request.param == "bpf" and machine.arch not in ("x86_64", "i386", "aarch64"):
        pytest.skip("there is no BPF program for this machine")
    if request.param == "bpf" and machine.is_host and os.geteuid() != 0:
        pytest.skip("BPF needs root")
    if not machine.has_slots:
        pytest.skip("it needs hardware slots")
    return request.param


@pytest.fixture
def cpus(machine):
    """The prefixes that pin a command to the first CPU, and to the last."""
    usable = sorted(os.sched_getaffinity(0)) if machine.is_host else [0]
    return [["taskset", "-c", cpu] for cpu in (usable[0], usable[-1])]


@pytest.mark.parametrize("chains, is_pinned", [(1, True), (4, True), (8, False)])
def test_every_write_of_short_lived_threads_is_one_hit(
    ctl, machine, compile_program, engine, cpus, chains, is_pinned
):
    """A listing of /proc/PID/task can end early, and an armed thread can look unarmed."""
    program = compile_program("attach/chains.c")
    first, last = cpus if is_pinned else ([], [])
    for _ in range(ROUNDS if machine.is_host and engine == "bpf" else 1 + ROUNDS // 10):
        target = ctl.waiting(*first, program, chains)
        words = ["watch", "watched", "--engine", engine, "--json", "-p", target.pid]
        watcher = ctl.spawn(*last, ctl.program, *words)
        watcher.await_event("armed")
        target.go()
        assert watcher.finish().succeeded().counts == (chains * WRITES_PER_CHAIN, 0, 0)
        target.finish().succeeded()


@pytest.mark.parametrize("engine", ["bpf"], indirect=True)
def test_threads_that_start_programs_are_armed_once(ctl, on_host, compile_program, engine, cpus):
    """A child can take its parent's perf event with it into an exec."""
    program = compile_program("attach/spawners.c")
    for _ in range(ROUNDS):
        target = ctl.waiting(*cpus[0], program)
        watcher = ctl.start("watch", "watched", "--engine", engine, "--json", "-p", target.pid)
        watcher.await_event("armed")
        target.go()
        assert watcher.finish().succeeded().counts == (8, 0, 0)
        target.finish().succeeded()


@pytest.mark.unsanitized("ASan's library has to be the first that is preloaded")
@pytest.mark.parametrize("engine", ["bpf"], indirect=True)
@pytest.mark.parametrize("moment", ARMING_MOMENTS)
@pytest.mark.parametrize("kind, hits", [("fork", 0), ("share", 1)])
def test_a_child_that_starts_during_the_attach(
    ctl, on_x86_host, compile_program, engine, moment, kind, hits
):
    target = ctl.waiting(compile_program("attach/late_child.c", "-D_GNU_SOURCE"), kind)
    request, count = ARMING_MOMENTS[moment]
    pause = [f"LD_PRELOAD={compile_program('attach/pause_arming.c', '-shared', '-fPIC')}"]
    pause += [f"PAUSE_AT={request}", f"PAUSE_AT_COUNT={count}", f"PAUSE_FOR={target.pid}"]
    words = ["watch", "watched", "--engine", engine, "--json", "-p", target.pid]
    watcher = ctl.spawn("env", *pause, ctl.program, *words)
    watcher.await_event("armed")
    target.go()
    assert watcher.finish().succeeded().counts == (hits, 0, 0)
    target.finish().succeeded()


@pytest.mark.parametrize("engine", ["bpf"], indirect=True)
def test_a_thread_gets_no_more_slots_than_the_cpu_has(
    ctl, on_x86_host, compile_program, engine, cpus
):
    target = ctl.waiting(*cpus[0], compile_program("attach/exchanged.c"))
    first = ctl.start("watch", "full", "--engine", engine, "--json", "-p", target.pid)
    first.await_event("armed")
    target.go()
    target.read_until("ready")
    second = ctl.run("watch", "extra", "--engine", engine, "--duration", 0.001, "-p", target.pid)
    assert second.status == 1 and "too few" in second.messages
    target.go()
    assert first.finish().succeeded().counts == (4, 0, 0)

"""`break` takes a uprobe only where that neither changes what the program does nor misses a hit."""

import os

import pytest

ROUNDS = 3
IDLE = ["at_idle1", "at_idle2", "at_idle3", "at_idle4"]
X86_SITES = ["vector", "exchange", "flags", "red_zone", "string", "system_call", "x87", "calling"]
UNSAFE_SITES = {"x86_64": ["patched", *X86_SITES], "aarch64": ["patched", "literal"]}


@pytest.fixture
def sites(machine, compile_program):
    if machine.arch not in UNSAFE_SITES or (machine.is_host and os.geteuid() != 0):
        pytest.skip("uprobes need root on x86-64 or arm64")
    return compile_program("attach/sites.c")


def break_without_slots(ctl, target, site, inside=()):
    """Returns the running debugdctl, and how it has armed the site."""
    words = ["break", *IDLE, site, "--json", "-p", target.pid]
    watcher = ctl.spawn(*inside, ctl.program, *words)
    return watcher, [watcher.await_event("armed")["how"] for _ in range(5)][-1]


@pytest.mark.parametrize("site", ["plain", "patched", "literal", *X86_SITES])
def test_an_instruction_is_reported_and_does_what_it_should(ctl, machine, sites, site):
    if site not in ["plain", *UNSAFE_SITES[machine.arch]]:
        pytest.skip("that instruction is another architecture's")
    if site == "vector" and " avx " not in machine.read("/proc/cpuinfo"):
        pytest.skip("this CPU has no AVX")
    target = ctl.waiting(sites)
    watcher, how = break_without_slots(ctl, target, f"at_{site}")
    target.go()
    assert watcher.finish().succeeded().counts == (ROUNDS, 0, 0)
    target.finish().succeeded()
    assert (how == "uprobe") == (site == "plain")


def test_a_breakpoint_inside_an_atomic_sequence_is_refused(ctl, machine, sites):
    if machine.arch != "aarch64":
        pytest.skip("x86 has no atomic sequences")
    target = ctl.waiting(sites)
    refused = ctl.run("break", "at_atomic", "-p", target.pid)
    assert refused.status == 1 and "inside an atomic sequence" in refused.messages
    target.go()
    target.finish().succeeded()


def test_a_process_without_its_main_thread_is_reported(ctl, sites):
    target = ctl.waiting(sites, "orphan")
    watcher, _ = break_without_slots(ctl, target, "at_plain")
    target.go()
    assert watcher.finish().succeeded().counts == (ROUNDS, 0, 0)


@pytest.mark.parametrize("inside", [[], ["setarch", "--uname-2.6"]], ids=["as it is", "as if old"])
def test_hits_go_on_after_the_main_thread_has_exited(ctl, machine, sites, inside):
    release = machine.read("/proc/sys/kernel/osrelease").split(".")[:2]
    has_gap = bool(inside) or tuple(map(int, release)) < (6, 12)
    if inside and not machine.is_host:
        pytest.skip("it needs a daemon of its own")
    target = ctl.waiting(sites, "late")
    watcher, how = break_without_slots(ctl, target, "at_plain", inside)
    assert how == "uprobe"
    target.go()
    target.read_until("ready")
    if has_gap:
        watcher.read_until("may have been missed")
    target.go()
    assert watcher.finish().succeeded().counts == (ROUNDS, 0, int(has_gap))


def test_hits_go_on_when_a_uprobe_of_another_process_ends(ctl, machine, sites):
    """The kernel then takes the uprobe out of every process whose main thread has exited."""
    if tuple(map(int, machine.read("/proc/sys/kernel/osrelease").split(".")[:2])) < (6, 12):
        pytest.skip("this kernel's uprobes end with the main thread")
    target, other = (ctl.waiting(sites, "late") for _ in range(2))
    watcher, _ = break_without_slots(ctl, target, "at_plain")
    target.go()
    target.read_until("ready")
    ctl.json("break", *IDLE, "at_plain", "--duration", "0.01", "-p", other.pid)
    target.go()
    assert watcher.finish().succeeded().counts == (ROUNDS, 0, 0)

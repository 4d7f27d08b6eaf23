"""debugdctl on RISC-V triggers. The module is loaded only in the emulated machine."""

import signal
import subprocess

import pytest

from support.ctl import changes, functions
from support.machine import shell

TRACING = "/sys/kernel/tracing"


@pytest.fixture
def program(machine, compile_program):
    if not machine.module:
        pytest.skip("needs the Sdtrig module: make test-guests GUESTS=riscv64")
    return compile_program("cases/migrating.c", "-no-pie")


def counting(limit):
    return [(str(n), str(n + 1)) for n in range(limit)]


def test_a_thread_is_followed_across_harts_and_a_bystander_is_untouched(ctl, program, two_cpus):
    bystander = ctl.waiting(program, 0)
    bystander.go()
    outcome = ctl.json("watch", "turns", "--at", "ready", "--", program, 100)
    assert changes(outcome.hits) == counting(100)
    assert [hit["cpu"] for hit in outcome.hits] == [0, 1] * 50
    assert not any(hit["uncertain"] for hit in outcome.hits) and not outcome.all("notice")
    assert ctl.status(bystander.pid, "TracerPid") == "0"
    bystander.process.stdin.close()
    bystander.finish().succeeded()


def address_of(machine, program, name):
    symbols = subprocess.check_output([*machine.tool("nm"), program], text=True)
    return "0x" + next(
        line.split()[0] for line in symbols.splitlines() if line.endswith(f" {name}")
    )


def test_a_user_address_is_watched_in_every_process(ctl, machine, program, two_cpus):
    early = ctl.waiting(program, 4)
    turns = address_of(machine, program, "turns")
    watcher = ctl.start("watch", f"{turns}/8", "--json", "--if", "new != 2")
    watcher.await_event("armed")
    early.go()
    early.process.stdin.close()
    early.finish().succeeded()
    late = ctl.waiting(program, 1)
    late.go()
    watcher.read_until(f'"pid":{late.pid},')
    watcher.signal(signal.SIGINT)
    outcome = watcher.finish().succeeded()
    assert changes(outcome.hits) == [("0", "1"), ("2", "3"), ("3", "4"), ("0", "1")]
    assert [hit["pid"] for hit in outcome.hits] == [early.pid] * 3 + [late.pid]
    assert [hit["cpu"] for hit in outcome.hits] == [0, 0, 1, 0] and outcome.counts == (4, 1, 0)
    assert functions(outcome.hits[-1])[:2] == ["take_turn", "main"]
    assert not any(hit["uncertain"] for hit in outcome.hits)


def test_the_whole_machine_takes_a_breakpoint_and_no_kernel_address(
    ctl, machine, program, two_cpus
):
    watcher = ctl.start("break", address_of(machine, program, "take_turn"), "--json", "-n", 3)
    watcher.await_event("armed")
    subprocess.run(machine.command([program, 5]), check=True)
    assert [hit["cpu"] for hit in watcher.finish().succeeded().hits] == [0, 1, 0]
    refused = ctl.run("watch", "0xffffffff80002000/8")
    assert refused.status == 1 and "only user addresses" in refused.messages


@pytest.mark.parametrize("victim", ["client", "broker", "worker"])
def test_the_target_outlives_a_killed(ctl, machine, program, victim):
    daemon = ctl.spawn(machine.program("debugd"), "--socket", "/run/sdtrig.socket")
    assert "listening" in daemon.process.stderr.readline()
    target = ctl.waiting(program, 0)
    watcher = ctl.start("watch", "turns", "--json", "--socket=/run/sdtrig.socket", "-p", target.pid)
    watcher.await_event("armed")
    target.go()
    watcher.await_event("hit")
    worker = int(ctl.status(target.pid, "TracerPid"))
    machine.kill({"client": watcher.pid, "broker": daemon.pid, "worker": worker}[victim], 9)
    ctl.await_status(target.pid, "TracerPid", "0")
    target.process.stdin.close()
    target.finish().succeeded()
    if victim != "broker":
        daemon.signal(signal.SIGTERM)


def test_a_uprobe_on_the_store_and_the_watch_both_count(ctl, machine, program):
    pc = ctl.json("watch", "turns", "--at", "ready", "--", program, 1).hits[0]["pc"]
    offset = int(pc, 16) - 0x10000
    shell(machine, f"mount -t tracefs none {TRACING} || :")
    shell(machine, f"cd {TRACING}; echo 'p:turn {program}:{offset:#x}' >uprobe_events")
    shell(machine, f"echo 1 >{TRACING}/events/uprobes/turn/enable")
    outcome = ctl.json("watch", "turns", "--at", "ready", "--", program, 20)
    probed = machine.read(f"{TRACING}/uprobe_profile").split()[-1]
    shell(machine, f"cd {TRACING}; echo 0 >events/uprobes/turn/enable; echo >uprobe_events")
    assert changes(outcome.hits) == counting(20) and probed == "20"
    assert {(hit["pc"], functions(hit)[1]) for hit in outcome.hits} == {(pc, "main")}


def test_without_the_module_the_software_engines_serve(ctl, machine, program):
    shell(machine, "until rmmod debugd_sdtrig 2>/dev/null; do sleep 0.1; done")
    try:
        watched = ctl.json("watch", "turns", "--at", "ready", "--", program, 3)
        arrivals = ctl.json("break", "take_turn", "--", program, 3)
        refused = ctl.run("watch", "turns", "--engine", "ptrace", "--", program, 3)
    finally:
        shell(machine, f"insmod {machine.module}")
    assert changes(watched.hits) == counting(3) and len(arrivals.hits) == 3
    assert watched.all("armed")[0]["engine"] in ("pages", "step")
    assert refused.status == 1 and "modprobe debugd_sdtrig" in refused.messages

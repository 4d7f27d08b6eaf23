"""Watches on a process by RISC-V triggers. The module is loaded only in the emulated machine."""

import contextlib
import re
import shlex
import signal
import subprocess

import pytest

from support.ctl import changes, functions
from support.editor import Editor
from support.machine import address_of, shell

TRACING = "/sys/kernel/tracing"
SECOND_HART = "/sys/devices/system/cpu/cpu1/online"


@pytest.fixture
def program(compile_program, with_sdtrig):
    return compile_program("cases/migrating.c", "-no-pie")


@pytest.fixture
def scenes(compile_program, with_sdtrig):
    return compile_program("sdtrig/scenes.c", "-no-pie")


def counting(limit):
    return [(str(n), str(n + 1)) for n in range(limit)]


@pytest.mark.parametrize("engine", ["sdtrig", "ptrace"])
def test_a_thread_is_followed_across_harts_and_a_bystander_is_untouched(
    ctl, program, two_cpus, engine
):
    bystander = ctl.waiting(program, 0)
    bystander.go()
    outcome = ctl.json("watch", "turns", "--engine", engine, "--at", "ready", "--", program, 100)
    assert changes(outcome.hits) == counting(100)
    assert [hit["cpu"] for hit in outcome.hits] == [0, 1] * 50
    assert not any(hit["uncertain"] for hit in outcome.hits) and not outcome.all("notice")
    assert ctl.status(bystander.pid, "TracerPid") == "0"
    bystander.process.stdin.close()
    bystander.finish().succeeded()


@pytest.mark.parametrize("way", ["amo", "sequence", "exits", "float", "read"])
def test_contending_threads_are_exact_and_never_traced(ctl, scenes, two_cpus, way):
    target = ctl.waiting(scenes, way, 4, 150)
    watcher = ctl.start("watch", "counter", "--json", "--stack", 1, "-p", target.pid)
    assert watcher.await_event("armed")["engine"] == "sdtrig"
    assert ctl.status(target.pid, "TracerPid") == "0"
    target.go()
    outcome = watcher.finish().succeeded()
    target.finish().succeeded()
    assert changes(outcome.hits) == counting(600) and outcome.counts == (600, 0, 0)
    assert {hit["cpu"] for hit in outcome.hits} == {0, 1} and not outcome.all("notice")
    assert {(hit["engine"], hit["uncertain"], hit["syscall"]) for hit in outcome.hits} == {
        ("sdtrig", False, "read" if way == "read" else None)
    }


@pytest.mark.parametrize("command, what", [("watch", "counter"), ("break", "by_sequence")])
def test_false_conditions_of_contending_threads_are_counted(ctl, scenes, two_cpus, command, what):
    outcome = ctl.json(command, what, "--if", "other == 1", "--", scenes, "sequence", 4, 2000)
    assert outcome.counts == (0, 8000, 0) and outcome.all("armed")[0]["engine"] == "sdtrig"


def test_a_sequence_that_needs_the_daemon_moves_the_watch(ctl, scenes):
    outcome = ctl.json("watch", "counter", "--", scenes, "unusual", 1, 10)
    assert changes(outcome.hits) == counting(10) and outcome.counts == (10, 0, 0)
    assert ["ptrace engine has taken over" in n["message"] for n in outcome.all("notice")] == [True]
    assert {hit["engine"] for hit in outcome.hits} == {"ptrace"}


@pytest.mark.parametrize(
    "scene, call", [("thread", "read"), ("discard", "madvise"), ("vfork", None)]
)
def test_a_write_by_a_call_or_a_vfork_child_is_a_hit(
    ctl, compile_program, with_sdtrig, scene, call
):
    program = compile_program("harm/overrun.c", "-no-pie")
    hits = ctl.json("watch", "watched.value", "--at", "ready", "--", program, scene).hits
    value = "0" if scene == "discard" else "5"
    assert changes(hits) == [("1", value), (value, "7")] and hits[0]["syscall"] == call
    assert {(hit["engine"], hit["uncertain"]) for hit in hits} == {("sdtrig", False)}


@pytest.mark.parametrize(
    "command, what, condition, way",
    [
        ("watch", "counter", "new == 1500", "amo"),
        ("watch", "counter", "new == 1500", "read"),
        ("break", "by_amo", "counter == 1500", "amo"),
    ],
)
def test_it_stops_only_where_the_condition_holds(
    ctl, machine, scenes, command, what, condition, way
):
    target = ctl.waiting(scenes, way, 1, 2000)
    watcher = ctl.start(command, what, "--if", condition, "--stop", "--json", "-p", target.pid)
    assert watcher.await_event("armed")["engine"] == "sdtrig"
    target.go()
    outcome = watcher.finish().succeeded()
    assert outcome.counts == (1, 1500 if command == "break" else 1499, 0)
    ctl.await_status(target.pid, "State", "T")
    address = int(address_of(machine, scenes, "counter"), 16)
    peek = (
        f"dd if=/proc/{target.pid}/mem bs=8 skip={address // 8} count=1 status=none | od -An -td8"
    )
    assert shell(machine, peek).split() == ["1500"]
    switches = shell(machine, f"cat /proc/{target.pid}/task/*/status | grep ^voluntary_ctxt")
    # Each stop is one switch. A `read` round makes five system calls, which stop twice each.
    assert sum(map(int, switches.split()[1::2])) < 500 + (10 * 1500 if way == "read" else 0)
    machine.kill(target.pid, signal.SIGCONT)
    target.finish().succeeded()


@pytest.mark.parametrize("engine", ["sdtrig", "ptrace"])
@pytest.mark.parametrize("victim", ["client", "broker", "worker"])
def test_the_target_outlives_a_killed(ctl, machine, program, victim, engine):
    daemon = ctl.spawn(machine.program("debugd"), "--socket", "/run/sdtrig.socket")
    assert "listening" in daemon.process.stderr.readline()
    target = ctl.waiting(program, 0)
    options = ["--json", "--engine", engine, "--socket=/run/sdtrig.socket"]
    watcher = ctl.start("watch", "turns", *options, "-p", target.pid)
    watcher.await_event("armed")
    target.go()
    watcher.await_event("hit")
    worker = int(shell(machine, f"pgrep -P $(pgrep -P {daemon.pid})"))
    machine.kill({"client": watcher.pid, "broker": daemon.pid, "worker": worker}[victim], 9)
    ctl.await_status(target.pid, "TracerPid", "0")
    target.process.stdin.close()
    target.finish().succeeded()
    if victim != "broker":
        daemon.signal(signal.SIGTERM)


def test_no_hit_is_lost_while_a_hart_comes_and_goes(ctl, machine, scenes, two_cpus):
    target = ctl.waiting(scenes, "amo", 2, 0)
    watcher = ctl.start("watch", "counter", "--if", "new == 1", "--json", "-p", target.pid)
    watcher.await_event("armed")
    target.go()
    watcher.await_event("hit")
    for _ in range(3):
        shell(machine, f"echo 0 >{SECOND_HART}; echo 1 >{SECOND_HART}; taskset -ap 2 {target.pid}")
    target.process.stdin.close()
    made = int(target.finish().succeeded().output.split()[-1])
    assert watcher.finish().succeeded().counts == (1, made - 1, 0)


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


def test_a_module_of_another_version_gets_one_message_and_a_fallback(ctl, machine, program):
    """An older module knows none of our requests, and nor does /dev/zero."""
    shell(machine, "mount --bind /dev/zero /dev/debugd-sdtrig")
    try:
        watched = ctl.run("watch", "turns", "--at", "ready", "--", program, 3).succeeded()
    finally:
        shell(machine, "umount /dev/debugd-sdtrig")
    text = watched.output + watched.messages
    assert text.count("from another version of debugd") == 1 and "2 -> 3" in text


def test_gdb_stops_only_where_the_condition_holds(machine, scenes):
    server = machine.command([machine.program("debugd-gdbserver"), "stdio", scenes, "amo", 1, 2000])
    commands = [f"target remote | exec {shlex.join(server)}", "break ready", "continue", "delete"]
    commands += ["monitor watch counter if new == 1500", "continue", "print counter"]
    commands += ["hbreak by_amo if counter == 1900", "continue", "print counter"]
    switches = machine.command(
        ["sh", "-c", "grep -h ^voluntary /proc/$(pgrep scenes)/task/*/status"]
    )
    commands.append(f"shell {shlex.join(switches)}")
    gdb = ["gdb-multiarch", "-nx", "-batch", scenes, "-iex", "set remotetimeout 60"]
    gdb += ["-iex", f"set sysroot {machine.parts.system / 'root'}"]
    gdb += [word for command in commands for word in ("-ex", command)]
    text = subprocess.run(gdb, stdin=subprocess.DEVNULL, capture_output=True, text=True).stdout
    assert "$1 = 1500" in text and "$2 = 1900" in text, text
    assert 0 < sum(map(int, re.findall(r"ctxt_switches:\s+(\d+)", text))) < 300


def test_an_ide_stops_only_where_the_condition_holds(ctl, machine, scenes):
    target = ctl.waiting(scenes, "amo", "1", "2000")
    with contextlib.closing(Editor(machine)) as editor:
        editor.request("attach", pid=target.pid)
        editor.event("initialized")
        editor.request("configurationDone")
        editor.go("pause", threadId=target.pid)
        data = editor.request("dataBreakpointInfo", name="counter")["dataId"]
        spec = {"dataId": data, "condition": "new == 1500"}
        editor.request("setDataBreakpoints", breakpoints=[spec])
        target.go()
        assert editor.go("continue")["reason"] == "data breakpoint"
        assert editor.evaluate("counter")["result"] == "1500"
        assert 0 < int(ctl.status(editor.thread, "voluntary_ctxt_switches")) < 300


# Each round waits for a hit, and then kills a private daemon's broker and worker at once.
KILLS = """
mkfifo /tmp/hits$$
for round in $(seq $1); do
    case $((round % 4)) in
    0) words="watch counter -p $2" ;;
    1) words="break by_sequence -p $2" ;;
    2) words="watch counter --engine ptrace -p $2" ;;
    3) words="watch $3/8" ;;
    esac
    debugdctl $words --json --stack 0 >/tmp/hits$$ 2>/dev/null &
    exec 3</tmp/hits$$
    grep -q '"event":"hit"' <&3
    broker=$(pgrep -P $!)
    worker=$(pgrep -P $broker)
    kill -9 $broker
    kill -9 $worker 2>/dev/null || : # it may have ended with the broker
    cat <&3 >/dev/null
    wait $! || :
    if [ $((round % 10)) = 0 ]; then
        until rmmod debugd_sdtrig 2>/dev/null; do sleep 0.1; done
        insmod $4
    fi
done
"""


@pytest.mark.timeout(1500)
@pytest.mark.parametrize("kills", [12, pytest.param(200, marks=pytest.mark.slow)])
def test_the_target_and_the_kernel_survive_kills_and_unloads(ctl, machine, scenes, kills):
    target = ctl.waiting(scenes, "sequence", 3, 0)
    target.go()
    arguments = [kills, target.pid, address_of(machine, scenes, "counter"), machine.module]
    ctl.spawn("sh", "-ec", KILLS, "sh", *arguments).finish().succeeded()
    target.process.stdin.close()
    target.finish().succeeded()
    assert "Call Trace" not in shell(machine, "dmesg")

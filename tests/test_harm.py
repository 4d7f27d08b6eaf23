"""The target behaves as it would unwatched, and outlives us. KILL_ROUNDS=1000 tries harder."""

import contextlib
import os
import random
import resource
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.ctl import functions

KILL_ROUNDS = int(os.environ.get("KILL_ROUNDS", 50))
IS_ROOT = os.geteuid() == 0


@pytest.fixture
def program(compile_program):
    return lambda name, *flags: compile_program(f"harm/{name}.c", *flags)


@pytest.fixture
def with_bpf(on_x86_host):
    if not IS_ROOT:
        pytest.skip("BPF needs root")


def descendants(pid):
    with contextlib.suppress(OSError):
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            yield int(child)
            yield from descendants(child)


def kill_and_await(ours, victims):
    """Kills some of our processes, and waits until all have ended."""
    handles = {}
    for pid in ours:
        with contextlib.suppress(ProcessLookupError):
            handles[pid] = os.pidfd_open(pid)
    for pid in victims:
        with contextlib.suppress(ProcessLookupError, KeyError):
            signal.pidfd_send_signal(handles[pid], signal.SIGKILL)
    for handle in handles.values():
        select.select([handle], [], [])
        os.close(handle)


def answers(target):
    target.go()
    return target.read_until("ready")


def has_all_slots(ctl, target):
    return ctl.run("watch", "spare", "--duration", "0.001", "-p", target.pid).status == 0


@pytest.mark.timeout(0 if KILL_ROUNDS > 50 else 300)
def test_killing_any_of_us_at_any_moment_leaves_the_target_running(ctl, program, with_bpf):
    chance = random.Random(1)
    target = ctl.waiting(program("busy"))
    for _ in range(KILL_ROUNDS):
        watcher = ctl.start("watch", "watched", "--json", "-o", "/dev/null", "-p", target.pid)
        time.sleep(chance.uniform(0, 0.15))  # the random moment
        ours = [watcher.pid, *descendants(watcher.pid)]
        kill_and_await(ours, chance.sample(ours, chance.randint(1, len(ours))))
        watcher.finish()
        ctl.started.pop().process.stdin.close()
        assert answers(target)
    assert has_all_slots(ctl, target)


@pytest.mark.parametrize("victim", ["client", "broker", "worker", "broker and worker"])
def test_a_watch_that_stops_at_each_hit_outlives(ctl, program, on_x86_host, with_perf, victim):
    target = ctl.waiting(program("busy"))
    for _ in range(5):
        watcher = ctl.start("watch", "watched", "--engine", "ptrace", "--json", "-p", target.pid)
        watcher.await_event("hit")
        ours = dict(zip(["client", "broker", "worker"], [watcher.pid, *descendants(watcher.pid)]))
        victims = [ours[name] for name in victim.split(" and ")]
        for pid in victims:
            os.kill(pid, signal.SIGKILL)
        watcher.finish()
        kill_and_await(ours.values(), [])
        assert answers(target)
    assert has_all_slots(ctl, target)


@pytest.fixture(params=["breakpoint", "registers", "pages", "step"])
def risky_command(request, ctl, program, on_x86_host):
    """A command whose breakpoints or protection would kill the target if they were left behind."""
    return {
        "breakpoint": [ctl.program, "break", "--engine", "ptrace", *["main"] * 4, "tick"],
        "registers": [program("without_perf"), ctl.program, "watch", "watched"],
        "pages": [ctl.program, "watch", "--engine", "pages", "watched"],
        "step": [ctl.program, "watch", "--engine", "step", "watched"],
    }[request.param]


@pytest.mark.unsanitized("ASan reports the crash, and ends the worker")
def test_a_worker_that_crashes_restores_the_target(ctl, program, risky_command):
    if not IS_ROOT:
        pytest.skip("only root can make a worker crash")
    target = ctl.waiting(program("busy"))
    watcher = ctl.spawn(*risky_command, "--json", "-p", target.pid)
    watcher.await_event("hit")
    worker = ctl.status(target.pid, "TracerPid")
    crash = ["break probe_deliver", "continue", "set $pc = 8", "detach"]
    argv = ["gdb", "-batch", "-nx", "-p", worker, *(f"--eval-command={each}" for each in crash)]
    subprocess.run(argv, check=True, capture_output=True)
    assert watcher.finish().status == 1
    assert answers(target) and ctl.status(target.pid, "TracerPid") == "0"


@pytest.mark.parametrize("victim", [0, 1], ids=["client", "broker"])
def test_the_worker_undoes_what_would_kill_the_target(ctl, program, risky_command, victim):
    target = ctl.waiting(program("busy"))
    for _ in range(5):
        watcher = ctl.spawn(*risky_command, "--json", "-p", target.pid)
        watcher.await_event("hit")
        ours = [watcher.pid, *descendants(watcher.pid)]
        os.kill(ours[victim], signal.SIGKILL)
        watcher.finish()
        kill_and_await(ours, [])
        assert answers(target) and ctl.status(target.pid, "TracerPid") == "0"


@pytest.mark.unsanitized("ASan takes SIGABRT for a crash")
@pytest.mark.parametrize("name", ["SIGUSR1", "SIGXCPU", "SIGRTMAX", "SIGABRT"])
def test_any_fatal_signal_lets_the_worker_restore_the_target(ctl, program, on_host, name):
    target = ctl.waiting(program("busy"))
    watcher = ctl.start("watch", "--engine", "pages", "watched", "--json", "-p", target.pid)
    watcher.await_event("hit")
    os.kill(int(ctl.status(target.pid, "TracerPid")), signal.Signals[name])
    assert "the daemon has stopped" in watcher.finish().output
    assert answers(target)


@pytest.mark.unsanitized("ASan reserves its heap at the start, so RLIMIT_AS has no effect")
def test_a_worker_that_runs_out_of_memory_restores_the_target_and_ends(ctl, program, on_host):
    target = ctl.waiting(program("busy"))
    watcher = ctl.start("watch", "--engine", "pages", "watched", "--json", "-p", target.pid)
    watcher.await_event("hit")
    worker = int(ctl.status(target.pid, "TracerPid"))
    limit = (int(ctl.status(worker, "VmSize")) + 2048) << 10
    resource.prlimit(worker, resource.RLIMIT_AS, (limit, limit))
    ctl.await_status(target.pid, "TracerPid", "0")
    assert "the daemon has stopped" in watcher.finish().messages
    assert answers(target)


@pytest.mark.parametrize("engine", ["bpf", "ptrace"])
@pytest.mark.parametrize("size", [8, 32], ids=["a slot to spare", "none to spare"])
def test_threads_made_during_the_attach_are_armed_once(ctl, program, with_bpf, engine, size):
    for _ in range(8):
        target = ctl.waiting(program("churn"))
        watcher = ctl.start(
            "watch", f"watched+0/{size}", "--engine", engine, "--json", "-p", target.pid
        )
        watcher.await_event("armed")
        target.go()
        assert watcher.finish().succeeded().counts == (200, 0, 0)
        target.finish().succeeded()


@pytest.mark.parametrize(
    "words",
    [
        ["watch", "watched"],
        ["watch", "watched", "--forks"],
        ["watch", "watched", "--engine", "ptrace"],
        ["watch", "watched", "--engine", "pages"],
        ["watch", "watched", "--engine", "step"],
    ],
    ids=" ".join,
)
def test_blocking_calls_do_not_fail(ctl, program, machine, words):
    if "ptrace" in words and not machine.has_slots:
        pytest.skip("this machine has no slots")
    target = ctl.waiting(program("blocked"))
    ctl.run("stack", "-p", target.pid).succeeded()
    ctl.run(*words, "--duration", "0.01", "-p", target.pid).succeeded()
    watcher = ctl.start(*words, "--json", "-p", target.pid)
    watcher.await_event("armed")
    target.go()
    assert watcher.finish().story[:3] == ["armed", "1", "2"]
    target.finish().succeeded()


@pytest.mark.parametrize("engine", ["auto", "pages", "step"])
@pytest.mark.parametrize("scene", ["timeouts", "handled", "writes", "receives"])
def test_ignored_signals_change_no_call(ctl, program, machine, scene, engine):
    if scene in ("writes", "receives") and engine == "step" and not machine.is_host:
        pytest.skip("under emulation the signals come faster than the steps")
    words = ["watch", "watched", "--forks", "--engine", engine, "--at", "ready"]
    assert ctl.json(*words, "--", program("pestered", "-Wl,-z,now"), scene).counts == (1, 0, 0)


@pytest.mark.parametrize("engine", ["ptrace", "pages", "step"])
def test_attaching_does_not_cut_a_write_short(ctl, program, machine, engine):
    if machine.arch == "alpha":
        pytest.skip("Alpha does not tell which call a thread has just left")
    target = ctl.waiting(program("pestered", "-Wl,-z,now"), "half_written")
    watcher = ctl.start("watch", "watched", "--engine", engine, "--json", "-p", target.pid)
    watcher.await_event("armed")
    target.go()
    assert watcher.finish().succeeded().counts == (1, 0, 0)
    target.finish().succeeded()


@pytest.mark.parametrize("engine", ["auto", "ptrace"])
def test_breakpoints_beyond_the_slots_miss_nothing_and_spare_children(ctl, program, engine):
    places = ["main", "ready", "succeeds", "run", "idle", "tick"]
    outcome = ctl.json("break", *places, "--engine", engine, "--", program("lively"))
    assert sum(hit["watch"] == "tick" for hit in outcome.hits) == 300


@pytest.mark.parametrize("action", ["caught", "ignored"])
@pytest.mark.parametrize("how", ["breakpoint", "registers", "step"])
def test_our_traps_leave_the_programs_own_sigtrap_alone(ctl, program, on_x86_host, how, action):
    target = ctl.waiting(program("own_traps"), action, how)
    command = {
        "breakpoint": [ctl.program, "break", "--engine", "ptrace", *["main"] * 4, "tick"],
        "registers": [program("without_perf"), ctl.program, "watch", "watched"],
        "step": [ctl.program, "watch", "--engine", "step", "watched"],
    }[how]
    watcher = ctl.spawn(*command, "--json", "-p", target.pid)
    for _ in range(5 if how == "breakpoint" else 1):
        watcher.await_event("armed")
    target.go()
    assert watcher.finish().succeeded().counts == (3, 0, 0)
    target.finish().succeeded()


@pytest.mark.parametrize("engine", ["ptrace", "pages", "step"])
def test_signals_and_children_pass_unchanged(ctl, program, engine):
    outcome = ctl.json(
        "watch", "ticks", "--engine", engine, "--at", "ready", "--", program("lively")
    )
    assert outcome.counts == (300, 0, 0)


@pytest.mark.parametrize("others", [[], ["spare[0]", "spare[1]", "spare[2]"]], ids=["one", "four"])
def test_without_perf_the_debug_registers_give_the_same_hits(ctl, program, on_x86_host, others):
    command = [ctl.program, "watch", *others, "ticks", "--json", "--", program("lively")]
    outcome = ctl.spawn(program("without_perf"), *command).finish().succeeded()
    assert outcome.counts == (300, 0, 0) and outcome.hits[0]["engine"] == "ptrace"
    assert not outcome.all("notice")


def test_without_perf_a_watch_at_address_0_keeps_its_own_slot(machine, program, case, on_x86_host):
    server = f"{program('without_perf')} {machine.program('debugd-gdbserver')} - {case('same')}"
    commands = ["set sysroot /", "set breakpoint always-inserted on", f"target remote | {server}"]
    commands += ["watch *(long *)0", "watch level", "stepi", "delete 1", "continue"]
    argv = ["gdb", "-batch", "-nx", *(f"-ex={each}" for each in commands), case("same")]
    assert "New value" in subprocess.check_output(argv, text=True)


@pytest.mark.parametrize("engine", ["ptrace", "pages", "step"])
def test_job_control_stops_and_continues_a_traced_target(ctl, program, engine):
    target = ctl.waiting(program("busy"))
    target.signal(signal.SIGSTOP)
    ctl.await_status(target.pid, "State", "T")
    words = ["watch", "watched", "--engine", engine, "-p", target.pid]
    assert ctl.json(*words, "--duration", "0.1").counts == (0, 0, 0)
    ctl.await_status(target.pid, "State", "T")

    watcher = ctl.start(*words, "--json", "--summary")
    watcher.await_event("armed")
    target.signal(signal.SIGCONT)
    assert answers(target)
    target.signal(signal.SIGTERM)
    assert watcher.finish().succeeded().counts[0] > 0
    assert target.finish().status in (-signal.SIGTERM, 128 + signal.SIGTERM)


@pytest.mark.parametrize("engine", ["auto", "ptrace", "pages", "step"])
def test_a_process_whose_main_thread_has_exited(ctl, program, engine):
    words = ["watch", "watched", "--engine", engine, "--json"]
    launched = ctl.run(*words, "--at", "ready", "--", program("orphan"))
    assert launched.status == 7 and launched.story[-3:] == ["armed", "1", "ended"]

    target = ctl.waiting(program("orphan"))
    watcher = ctl.start(*words, "-p", target.pid)
    watcher.await_event("armed")
    target.go()
    assert watcher.finish().story == ["armed", "1", "ended"]
    assert target.finish().status == 7


@pytest.mark.parametrize("engine", ["pages", "step"])
def test_a_store_under_another_clients_uprobe(ctl, program, with_bpf, engine):
    target = ctl.waiting(program("busy"))
    places = ["_start", "main", "run", "frame_dummy", "tick"]
    probing = ctl.start("break", *places, "--json", "--summary", "-p", target.pid)
    assert [probing.await_event("armed")["how"] for _ in places][-1] == "uprobe"
    outcome = ctl.json("watch", "watched", "--engine", engine, "-n", 50, "-p", target.pid)
    assert {hit["stack"][0]["function"] for hit in outcome.hits} == {"tick"}
    assert {hit["insn"].split()[0] for hit in outcome.hits} == {"mov"}
    assert answers(target)


def test_a_second_tracer_is_told_of_the_first(ctl, program):
    target = ctl.waiting(program("busy"))
    words = ["watch", "spare+0/8", "--engine", "step", "--json", "-p", target.pid]
    ctl.start(*words).await_event("armed")
    refused = ctl.run(*words)
    assert refused.status == 1 and "traced by debugd (pid " in refused.messages


def test_a_thread_that_cannot_be_stopped_holds_up_no_other(ctl, program, on_host):
    target = ctl.waiting(program("stuck"))
    (stuck,) = {int(tid) for tid in os.listdir(f"/proc/{target.pid}/task")} - {target.pid}
    ctl.await_status(stuck, "State", "D")
    threads = {each["tid"]: each for each in ctl.json("stack", "-p", target.pid).all("thread")}
    assert "main" in functions(threads[target.pid])
    assert threads[stuck]["stack"][0]["module"].endswith("libc.so.6")

    refused = ctl.run("watch", "watched", "--engine", "pages", "-p", target.pid)
    assert refused.status == 1 and f"thread {stuck} is in an uninterruptible" in refused.messages
    target.go()
    target.finish().succeeded()

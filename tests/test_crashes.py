"""The crash that ends a watched program, and the one in a core file."""

import os
import re
import signal
import subprocess

import pytest

from support.ctl import functions, line_of

SOURCE = "crashes/faults.c"
WILD = "0x4141414141414140"


@pytest.fixture
def faults(compile_program):
    return compile_program(SOURCE, "-w")


@pytest.fixture(params=["bpf", "sdtrig", "ptrace"])
def engine(request, machine):
    if request.param == "sdtrig":
        request.getfixturevalue("with_sdtrig")
    has_bpf = machine.arch not in ("riscv64", "ppc64", "ppc64le", "alpha")
    if request.param == "bpf" and (not has_bpf or (machine.is_host and os.geteuid())):
        pytest.skip("the bpf engine needs root, on x86 or arm64")
    return request.param


def crash_of(ctl, program, way, *options):
    outcome = ctl.run("--json", "watch", "counter", *options, "--", program, way)
    assert [event["event"] for event in outcome.events][-4:] == [
        "hit",
        "crash",
        "killed",
        "summary",
    ], outcome.messages
    crash, killed = outcome.events[-3:-1]
    assert (crash["pid"], crash["signal"]) == (killed["pid"], killed["signal"])
    assert outcome.status == 128 + crash["signal"]
    return crash


@pytest.mark.parametrize("access", ["read", "write"])
def test_a_bad_pointer_is_shown_with_its_instruction(ctl, faults, engine, access):
    crash = crash_of(ctl, faults, access, "--engine", engine)
    assert (crash["signal"], crash["address"], crash["access"]) == (signal.SIGSEGV, "0x8", access)
    assert "null pointer" in crash["reason"] and crash["insn"]
    assert functions(crash)[:2] == [f"{access}_it", "main"] and crash["stack_complete"]
    assert crash["stack"][0]["line"] == line_of(SOURCE, access.upper())
    assert crash["pc"] == crash["stack"][0]["pc"] and "0x8" in crash["registers"].values()


@pytest.mark.parametrize("way, access", [("write", "write"), ("call", "execute")])
def test_an_address_that_x86_does_not_report_is_worked_out(
    ctl, faults, engine, on_x86_host, way, access
):
    crash = crash_of(ctl, faults, f"wild {way}", "--engine", engine)
    assert (crash["address"], crash["access"]) == (WILD, access)
    assert functions(crash)[:2] == [f"{way}_it", "main"]


def test_a_call_to_nowhere_has_its_caller(ctl, faults, engine):
    crash = crash_of(ctl, faults, "call", "--engine", engine)
    assert (crash["address"], crash["access"], crash["insn"]) == ("0x8", "execute", None)
    assert functions(crash)[:3] == [None, "call_it", "main"]


@pytest.mark.parametrize(
    "way, reason, culprit",
    [
        ("assert", r"faults: .*faults\.c:\d+: check: Assertion `counter == 7' failed\.", "check"),
        ("free", r"free\(\): double free detected.*", "free_twice"),
        ("abort", "the program raised it itself", "main"),
    ],
)
@pytest.mark.parametrize("linking", ["-pie", "-static"])
def test_an_abort_has_the_message_of_libc(
    ctl, compile_program, engine, linking, way, reason, culprit
):
    crash = crash_of(ctl, compile_program(SOURCE, "-w", linking), way, "--engine", engine)
    assert re.fullmatch(reason, crash["reason"])
    assert (crash["signal"], crash["address"]) == (signal.SIGABRT, None)
    assert culprit in functions(crash)


def test_a_division_by_zero(ctl, faults, engine, on_x86_host):
    crash = crash_of(ctl, faults, "divide", "--engine", engine)
    assert "divided by zero" in crash["reason"] and crash["insn"].startswith("idiv")


def test_a_stack_overflow(ctl, faults, engine):
    crash = crash_of(ctl, faults, "recurse", "--engine", engine)
    assert "stack overflows" in crash["reason"] and set(functions(crash)) == {"recurse"}
    assert len(crash["stack"]) == 64


def test_the_thread_that_crashed_is_named(ctl, faults, engine):
    crash = crash_of(ctl, faults, "task", "--engine", engine)
    assert crash["thread"] == "doomed" and crash["tid"] != crash["pid"]
    assert functions(crash)[:2] == ["read_it", "in_thread"]


def test_a_signal_that_is_handled_or_ignored_is_no_crash(ctl, faults, engine):
    outcome = ctl.json("watch", "counter", "--engine", engine, "--", faults, "survive")
    assert outcome.story == ["armed", "1", "2"] and not outcome.all("crash")


def test_a_child_crashes_only_with_forks(ctl, faults, engine):
    watch = ["watch", "counter", "--engine", engine]
    assert not ctl.json(*watch, "--", faults, "child read").all("crash")
    outcome = ctl.json(*watch, "--forks", "--", faults, "child read")
    (crash,) = outcome.all("crash")
    assert crash["pid"] == outcome.all("armed")[1]["pid"] and functions(crash)[0] == "read_it"


def test_text_shows_the_crash_after_the_last_hits(ctl, faults):
    output = ctl.run(
        "break", "write_it", "--engine", "ptrace", "--last", "1", "--", faults, "write"
    ).output
    assert re.search(
        r"#1 .*crash: SIGSEGV, writing 0x8 .*write_it +faults.c:\d+ +\*pointer = 1;.*killed by",
        output,
        re.S,
    )


@pytest.mark.parametrize("way, name", [("read", "SIGSEGV"), ("assert", "SIGABRT")])
def test_gdb_opens_at_a_crash(ctl, faults, on_host, way, name):
    watcher = ctl.start("watch", "counter", "--if", "new == 5", "--gdb", "--", faults, way)
    watcher.process.stdin.write("backtrace\nprint counter\ncontinue\ncontinue\n")
    watcher.process.stdin.close()
    output = watcher.finish().output
    assert f"crash: {name}" in output and "$1 = 1" in output
    assert re.search(r"#\d+ .* main ", output) and f"terminated with signal {name}" in output


@pytest.mark.parametrize("way, reason", [("write", "mapped at 0x8"), ("free", "double free")])
def test_a_core_file_shows_its_crash(ctl, faults, on_host, tmp_path, way, reason):
    core = tmp_path / "core"
    gdb = ["gdb", "-batch", "-nx", "-ex", "run", "-ex", f"gcore {core}", "--args", faults, way]
    subprocess.run(gdb, check=True, capture_output=True)
    outcome = ctl.json("stack", "--core", core, faults)
    (crash,), (thread,) = outcome.all("crash"), outcome.all("thread")
    assert reason in crash["reason"] and crash["stack"] == thread["stack"]
    assert crash["pid"] == crash["tid"] == thread["tid"]
    assert reason in ctl.run("stack", "--core", core, faults).output


@pytest.mark.parametrize("command", [["watch", "counter", "zero"], ["break", "check"]])
def test_a_running_process_is_not_traced_for_its_crash(ctl, faults, engine, command):
    target = ctl.waiting(faults, "assert")
    watcher = ctl.start("--json", *command, "--engine", engine, "-p", target.pid)
    for _ in command[1:]:
        watcher.await_event("armed")
    assert (ctl.status(target.pid, "TracerPid") == "0") == (engine != "ptrace")
    ctl.spawn(faults, "read").finish()  # another process's crash is not reported
    target.go()
    (crash,) = watcher.finish().succeeded().all("crash")
    assert crash["pid"] == target.pid and "counter == 7" in crash["reason"]
    assert target.finish().status == -signal.SIGABRT


def test_the_pages_engine_tells_a_crash_from_its_own_faults(ctl, faults, on_x86_host):
    assert crash_of(ctl, faults, "write", "--engine", "pages")["address"] == "0x8"

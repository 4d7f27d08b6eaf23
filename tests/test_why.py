"""`debugdctl why` names the line that has caused a failure."""

import errno
import os
import pty
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.build import PROGRAMS
from support.ctl import Outcome, functions
from support.service import ALICE

SOURCE = "why_bugs.c"
KINDS = {
    "copied_overflow": "overflow",
    "reallocated": "overflow",
    "long_memcpy": "overflow",
    "byte_loop": "overflow",
    "null_store": "bad write",
    "list_walk": "bad write",
    "bad_call": "overflow",
    "division": "bad write",
    "smashed_stack": "overflow",
    "failed_assert": "bad write",
    "chunk_header": "overflow",
    "top_chunk": "overflow",
    "next_block": "overflow",
    "free_list": "use after free",
    "stale_read": "use after free",
    "reused_read": "use after free",
    "stale_write": "use after free",
    "double_free": "double free",
    "large_block": "use after free",
    "unset_member": "uninitialised",
    "unset_local": "uninitialised",
    "in_child": "bad write",
    "in_thread": "bad write",
    "race": "bad write",
    "handled": "bad write",
    "scanned": "overflow",
}
BUILDS = [
    pytest.param("gcc", "-O0"),
    pytest.param("clang", "-O2"),
    pytest.param("gcc", "-O2", marks=pytest.mark.slow),
    pytest.param("clang", "-O0", marks=pytest.mark.slow),
]


@pytest.fixture
def bugs(compile_program):
    return compile_program(SOURCE, "-w", "-O0")


def guilty_line(bug, source=SOURCE):
    lines = (PROGRAMS / source).read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if re.search(rf"guilty .*\b{bug}\b", line))


def own_line(stack, source=SOURCE):
    return next(frame["line"] for frame in stack if (frame.get("file") or "").endswith(source))


def assert_blames(outcome, bug, kind=None):
    verdict = outcome.succeeded().events[-1]
    assert verdict["kind"] == (kind or KINDS[bug]), verdict["message"]
    assert own_line(verdict["stack"]) == guilty_line(bug), verdict["message"]
    assert verdict["certain"]
    return verdict


def why(ctl, *words):
    return ctl.run("--json", "why", *words)


@pytest.mark.parametrize("compiler, level", BUILDS)
@pytest.mark.parametrize("bug", KINDS)
def test_the_guilty_line_is_named(on_x86_host, ctl, compile_program, bug, compiler, level):
    program = compile_program(SOURCE, "-w", level, compiler=compiler)
    assert_blames(why(ctl, "--", program, bug), bug)


@pytest.mark.parametrize("bug", ["copied_overflow", "smashed_stack", "chunk_header"])
def test_a_pointer_a_canary_and_a_chunk_on_every_architecture(ctl, compile_program, machine, bug):
    if machine.arch not in ("x86_64", "aarch64", "riscv64"):
        pytest.skip("`why` is made for x86-64, arm64 and RISC-V")
    program = compile_program(SOURCE, "-w", "-fstack-protector-strong")
    assert_blames(why(ctl, "--", program, bug), bug)


def test_the_chain_has_each_copy_and_its_block(on_x86_host, ctl, bugs):
    outcome = why(ctl, "--", bugs, "copied_overflow")
    assert [event["event"] for event in outcome.events] == [
        "crash",
        "write",
        "block",
        "write",
        "verdict",
    ]
    _, copy, block, cause, _ = outcome.events
    assert (copy["depth"], functions(copy)[0]) == (0, "adopt")
    assert (cause["depth"], cause["copied_from"]) == (1, None)
    assert copy["copied_from"] == cause["address"]
    assert int(copy["address"], 16) - int(block["address"], 16) == 32
    assert (block["size"], block["freed"]) == (64, None)
    assert own_line(block["allocated"]) == guilty_line("unset_member")


def test_the_text_ends_in_the_cause(on_x86_host, ctl, bugs):
    outcome = ctl.run("why", "--", bugs, "copied_overflow").succeeded()
    assert outcome.output.startswith("run 1: SIGSEGV")
    assert "came from conn->peer" in outcome.output and "copied from spare.peer" in outcome.output
    cause = f"cause (overflow): set_path ({SOURCE}:{guilty_line('copied_overflow')})"
    assert outcome.output.splitlines()[-1].startswith(f"{cause} wrote past the end of")
    assert outcome.messages.index("will run again") < outcome.messages.index("run 2:")


@pytest.mark.parametrize("bug, kind", [("endless", "stack overflow"), ("abort", "abort")])
def test_nobody_is_blamed_where_no_write_is_at_fault(on_x86_host, ctl, bugs, bug, kind):
    verdict = why(ctl, "--", bugs, bug).succeeded().events[-1]
    assert (verdict["kind"], verdict["stack"], verdict["runs"]) == (kind, None, 1)


def test_fortify_blames_the_call(on_x86_host, ctl, compile_program):
    program = compile_program(SOURCE, "-w", "-D_FORTIFY_SOURCE=2")
    assert_blames(why(ctl, "--", program, "copied_overflow"), "copied_overflow")


@pytest.mark.parametrize("bug", ["reused_read", "double_free", "chunk_header"])
def test_a_static_program(on_x86_host, ctl, compile_program, bug):
    assert_blames(why(ctl, "--", compile_program(SOURCE, "-w", "-static"), bug), bug)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("bug", ["merged_store", "jump_to_free"])
def test_a_line_that_the_compiler_has_lost_is_not_certain(
    on_x86_host, ctl, compile_program, bug, compiler
):
    program = compile_program(SOURCE, "-w", "-O2", compiler=compiler)
    verdict = why(ctl, "--", program, bug).succeeded().events[-1]
    assert bug in functions(verdict)
    if own_line(verdict["stack"]) != guilty_line(bug):
        assert not verdict["certain"] and "line in doubt" in verdict["message"]


def test_rust_reads_a_block_that_has_a_new_owner(on_x86_host, ctl, tmp_path):
    if not shutil.which("rustc"):
        pytest.skip("rustc is not installed")
    source = "why_dangling.rs"
    subprocess.run(["rustc", "-g", "-O", PROGRAMS / source, "--out-dir", tmp_path], check=True)
    verdict = why(ctl, "--", tmp_path / "why_dangling").succeeded().events[-1]
    assert (verdict["kind"], verdict["certain"]) == ("use after free", True), verdict["message"]
    assert own_line(verdict["stack"], source) == guilty_line("dangling", source)


@pytest.mark.parametrize("attempt", range(30))
def test_a_write_whose_thread_has_yet_to_stop(ctl, on_x86_host, compile_program, attempt):
    """Without BPF, the crash can reach the worker before the other thread's trap does."""
    source = "why_cleared.c"
    without_bpf = [compile_program("attach/forbid.c"), "bpf", errno.EPERM]
    words = ["--json", "why", "--", compile_program(source)]
    verdict = ctl.spawn(*without_bpf, ctl.program, *words).finish().succeeded().events[-1]
    assert (verdict["kind"], verdict["certain"]) == ("bad write", True), verdict["message"]
    assert own_line(verdict["stack"], source) == guilty_line("cleared", source)


@pytest.mark.parametrize("forbids_perf", [False, True])
@pytest.mark.parametrize("bug", ["copied_overflow", "reused_read", "double_free"])
def test_an_ordinary_user(on_x86_host, service, compile_program, bugs, bug, forbids_perf):
    forbid = shutil.copy(compile_program("harm/without_perf.c"), service.folder)
    prefix = [forbid] if forbids_perf else []
    command = [f"{service.folder}/debugdctl", "--json", "why", "--"]
    outcome = service.run(*prefix, *command, shutil.copy(bugs, service.folder), bug, user=ALICE)
    assert_blames(outcome, bug)
    if forbids_perf:
        assert all(write["engine"] == "ptrace" for write in outcome.all("write"))


def test_jemalloc(on_x86_host, ctl, bugs):
    library = next(Path("/usr/lib").glob("*/libjemalloc.so.2"))
    outcome = why(ctl, "--", "env", f"LD_PRELOAD={library}", bugs, "reused_read")
    assert_blames(outcome, "reused_read")


def test_the_programs_own_allocator(on_x86_host, ctl, bugs):
    outcome = why(ctl, "--allocator", "pool_get, pool_put", "--", bugs, "own_allocator")
    assert_blames(outcome, "own_allocator", "use after free")


def test_a_block_with_a_million_earlier_owners(on_x86_host, ctl, compile_program):
    assert_blames(why(ctl, "--", compile_program(SOURCE, "-w"), "churn"), "churn", "bad write")


def test_a_counter_has_its_history(on_x86_host, ctl, bugs):
    outcome = why(ctl, "conn->refs", "--at", "inspect if conn->refs < 0", "--", bugs, "counter")
    history = [(functions(write)[0], write["new"]) for write in outcome.succeeded().all("write")]
    assert history == [
        ("drop", "-1"),
        ("drop", "0"),
        ("drop", "1"),
        ("hold", "2"),
        ("conn_new", "1"),
    ]
    assert not outcome.events[-1]["certain"]


@pytest.mark.parametrize("source", ["pipe", "file"])
def test_input_is_given_again(on_x86_host, ctl, bugs, tmp_path, source):
    (tmp_path / "input").write_text("A" * 60)
    command = [ctl.program, "--json", "why", "--", bugs, "from_input"]
    with open(tmp_path / "input") as file:
        given = {"input": file.read()} if source == "pipe" else {"stdin": file}
        done = subprocess.run(command, capture_output=True, text=True, **given)
    outcome = Outcome(done.returncode, done.stdout, done.stderr)
    assert_blames(outcome, "from_input", "overflow")
    assert outcome.all("write")[0]["syscall"] == "read"


def test_a_script_is_followed_and_its_output_shown_once(on_x86_host, ctl, bugs):
    outcome = why(ctl, "--", "sh", "-c", f"echo starting; /bin/true; {bugs} stale_read; echo done")
    assert assert_blames(outcome, "stale_read")["runs"] > 1
    assert outcome.messages.count("starting") == 1


def test_the_heap_is_the_same_when_the_output_is_a_terminal(on_x86_host, ctl, bugs, tmp_path):
    ours, theirs = pty.openpty()
    report = tmp_path / "report"
    command = [ctl.program, "--json", "-o", report, "why", "--", bugs, "healthy", "null_store"]
    status = subprocess.run(command, stdout=theirs, stderr=theirs).returncode
    os.close(ours)
    os.close(theirs)
    outcome = Outcome(status, report.read_text(), "")
    assert_blames(outcome, "null_store")
    assert len(outcome.all("crash")) == 1


def test_a_failure_that_comes_and_goes(on_x86_host, ctl, bugs, tmp_path):
    flag = tmp_path / "flag"
    script = f"if rm {flag}; then exec {bugs} null_store; fi; : >{flag}"
    assert assert_blames(why(ctl, "--", "sh", "-c", script), "null_store")["runs"] >= 4


def test_a_failure_that_never_comes_again_is_not_guessed_at(on_x86_host, ctl, bugs, tmp_path):
    script = f"if mkdir {tmp_path}/flag; then exec {bugs} null_store; fi"
    outcome = why(ctl, "--runs", "3", "--", "sh", "-c", script)
    verdict = outcome.events[-1]
    assert (outcome.status, verdict["kind"], verdict["stack"]) == (1, "unknown", None)
    assert verdict["runs"] == 3 and "did not come again" in verdict["message"]
    assert re.match(r"debugdctl watch 0x\w+/8 --no-aslr -f -- sh -c '", verdict["next"])


def test_a_command_that_never_fails(on_x86_host, ctl, bugs):
    outcome = why(ctl, "--runs", "2", "--", bugs, "healthy")
    assert (outcome.status, outcome.events[-1]["kind"], outcome.events[-1]["runs"]) == (
        1,
        "unknown",
        2,
    )
    assert outcome.messages.count("all is well") == 1


def test_an_interrupt_leaves_nothing_running(on_x86_host, ctl, bugs):
    running = ctl.start("why", "--", bugs, "sleeper")
    pids = [int(running.process.stdout.readline()) for _ in range(2)]
    running.signal(signal.SIGINT)
    assert running.finish().status == 130
    for stat in (Path(f"/proc/{pid}/stat") for pid in pids):
        assert not stat.exists() or stat.read_text().split()[2] in "ZX"


@pytest.mark.parametrize(
    "words, message",
    [
        ([], "say which program"),
        (["x", "--", "true"], "--at LOCATION"),
        (["--at", "main", "--", "true"], "which value"),
        (["--allocator", "get", "--", "true"], "two functions"),
        (["--runs", "0", "--", "true"], "whole number"),
        (["-p", "1"], "not -p"),
    ],
)
def test_wrong_usage(ctl, words, message):
    outcome = ctl.run("why", *words)
    assert outcome.status == 2 and message in outcome.messages


def test_a_location_that_does_not_exist(on_x86_host, ctl, bugs):
    outcome = why(ctl, "sink", "--at", "inspekt", "--", bugs, "healthy")
    assert outcome.status == 1 and "inspect" in outcome.messages

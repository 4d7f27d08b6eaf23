"""gdb, the IDE, `stack` and core files never show the inline engine's patches or trampolines."""

import base64
import contextlib
import os
import re
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from support import build
from support.ctl import functions, line_of
from support.editor import Editor

pytestmark = pytest.mark.usefixtures("on_x86_host")

SOURCE = "inline/debuggee.c"
ROUNDS = 8
STORE, NEXT = (line_of(SOURCE, mark) for mark in ("the hot store", "the next line"))
WHILE_SPINNING = (["bump", "spin"], ["spin"])


@pytest.fixture(params=["-O0", "-O2"])
def program(request, compile_program):
    return compile_program(SOURCE, request.param)


def gdb(*files, commands):
    settings = ["set debuginfod enabled off", "set confirm off", "set debug-file-directory"]
    argv = ["gdb", "-nx", "-batch", *(f"-iex={each}" for each in settings), *files]
    argv += [f"-ex={each}" for each in [f"source {build.UNDER_TEST}/debugd-gdb.py", *commands]]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    text = subprocess.run(argv, text=True, **pipes).stdout
    print(text)
    # The program's last line can land in the middle of one of gdb's.
    return re.sub(r"made \d+\n", "", text)


def backtraces(text):
    """The functions of each backtrace."""
    frames = re.findall(r"^#(\d+) +(?:0x\w+ in )?(\S+)", text, re.MULTILINE)
    joined = "".join(("\n" if depth == "0" else " ") + name for depth, name in frames)
    return [line.split() for line in joined.splitlines()[1:]]


def is_spinning(names):
    return names[: names.index("spin") + 1] in WHILE_SPINNING and "main" in names


def listings(text):
    found = re.findall(r"Dump of assembler(.*?)End of assembler", text, re.DOTALL)
    return [listing.replace("=>", "  ") for listing in found]


def test_gdb_stops_steps_and_breaks_at_a_patched_store(program):
    look = ["disassemble /r bump", "disassemble /r munmap"]
    commands = ["tbreak main", "debugd run goals", *look]
    commands += ["debugd watch --inline counter if new == goal", "continue", *look]
    commands += ["backtrace", "print counter == goal", "info proc mappings"]
    commands += ["continue", "finish", "step", "step", "step", "print counter - goal"]
    for line in STORE, NEXT:
        commands += ["continue", f"tbreak {line}", "continue", "stepi", "print counter - goal < 3"]
    text = gdb(program, commands=[*commands, *["continue"] * (ROUNDS - 3)])
    assert listings(text)[:2] == listings(text)[2:] and len(listings(text)) == 4
    assert backtraces(text)[0][0] == "bump" and backtraces(text)[0][-1] == "main"
    assert re.findall(r"^\$\d+ = (.*)", text, re.MULTILINE) == ["1"] * 4
    assert len(re.findall(r"debugd watch 1: counter: \d+ -> \d+", text)) == ROUNDS
    assert len(re.findall(r"Temporary breakpoint \d, bump", text)) == 2
    assert "exited normally" in text and not re.search(r"debugd-inline|\?\?|SIG", text)


def test_gdb_sees_the_programs_own_state_after_a_signal(program):
    commands = ["handle SIGALRM stop print", "tbreak main", "debugd run alarms"]
    commands += ["debugd watch --inline counter if new < 0"]
    for _ in range(ROUNDS):
        commands += ["continue", "backtrace", "print (unsigned long)(counter - made) <= 1"]
    text = gdb(program, commands=[*commands, "continue"])
    assert len(backtraces(text)) == ROUNDS and "??" not in text
    assert re.findall(r"^\$\d+ = (.*)", text, re.MULTILINE) == ["1"] * ROUNDS
    assert "exited normally" in text


def test_a_breakpoint_on_a_hot_store_is_never_passed(compile_program):
    """A breakpoint whose condition is false stays in place while the engine wants to patch."""
    program = compile_program(SOURCE, "-O0")
    commands = ["tbreak warm_up", "debugd run goals", "debugd watch --inline counter if new < 0"]
    commands += [f"break {STORE} if counter == 3000", f"break {NEXT} if counter == 3002"]
    text = gdb(program, commands=[*commands, *["continue", "print counter"] * 2])
    assert re.findall(r"^\$\d+ = (.*)", text, re.MULTILINE) == ["3000", "3002"]


def test_gdb_logs_patched_stores(program):
    commands = ["tbreak main", "debugd run goals", "debugd log --inline counter if new == goal"]
    text = gdb(program, commands=[*commands, "continue"])
    assert len(re.findall(r"log 1: counter: .*\n +bump at debuggee.c", text)) == ROUNDS
    assert "exited normally" in text


def test_a_read_watch_keeps_the_engine_out(compile_program):
    commands = ["tbreak main", "debugd run goals", "debugd watch --inline counter if new == 3000"]
    text = gdb(compile_program(SOURCE), commands=[*commands, "rwatch neighbour", "continue"])
    assert "another watch reports reads" in text and "counter: 2999 -> 3000" in text


def test_an_ide_reads_pauses_and_steps(ctl, machine, program):
    target = ctl.waiting(program, "spins")
    with contextlib.closing(Editor(machine)) as editor:
        editor.request("attach", pid=target.pid)
        editor.event("initialized")
        editor.request("configurationDone")
        editor.go("pause", threadId=target.pid)
        editor.evaluate(".watch --inline counter if new < 0", context="repl")
        start = {"memoryReference": editor.evaluate("&bump")["memoryReference"]}

        def read_code():
            data = editor.request("readMemory", **start, offset=-128, count=512)["data"]
            return base64.b64decode(data), editor.request(
                "disassemble", **start, instructionCount=20
            )

        original = read_code()
        target.go()
        for _ in range(ROUNDS):
            editor.request("continue", threadId=target.pid)
            target.read_until("patched")
            assert read_code() == original
            editor.go("pause")
            assert "main" in [frame["name"] for frame in editor.stack()]
            assert read_code() == original
            editor.break_in("bump")
            editor.go("continue")
            editor.break_in()
            editor.go("next")
            assert editor.place()[0] == "bump"
            editor.request("setExpression", expression="is_over", value="1")
        editor.request("disconnect")
    target.finish().succeeded()


def watch_spins(ctl, program):
    target = ctl.waiting(program, "spins")
    words = ["--engine", "inline", "--if", "new < 0", "-p", target.pid]
    watcher = ctl.start("--json", "watch", "counter", *words)
    watcher.await_event("armed")
    target.go()
    return target, watcher


def assert_all_counted(target, watcher):
    made = int(target.finish().succeeded().output.split()[-1])
    assert watcher.finish().succeeded().counts == (0, made, 0)


@pytest.mark.skipif(os.geteuid() != 0, reason="a user's watch keeps tracing, so `stack` is refused")
def test_stack_of_another_client(ctl, compile_program):
    target, watcher = watch_spins(ctl, compile_program(SOURCE))
    target.read_until("patched")
    [thread] = ctl.json("stack", "-p", target.pid).all("thread")
    assert "main" in functions(thread) and all(functions(thread))
    target.signal(signal.SIGUSR1)
    for _ in range(ROUNDS - 1):
        target.read_until("patched")
        target.signal(signal.SIGUSR1)
    assert_all_counted(target, watcher)


def test_job_control(ctl, compile_program):
    target, watcher = watch_spins(ctl, compile_program(SOURCE))
    for _ in range(ROUNDS):
        target.read_until("patched")
        target.signal(signal.SIGSTOP)
        assert os.waitid(os.P_PID, target.pid, os.WSTOPPED).si_status == signal.SIGSTOP
        target.signal(signal.SIGCONT)
        target.signal(signal.SIGUSR1)
    assert_all_counted(target, watcher)


def test_a_watch_that_ends_leaves_a_stopped_job_stopped_and_restored(ctl, compile_program):
    target, watcher = watch_spins(ctl, compile_program(SOURCE))
    target.read_until("patched")
    target.signal(signal.SIGSTOP)
    os.waitid(os.P_PID, target.pid, os.WSTOPPED)
    watcher.signal(signal.SIGTERM)
    watcher.finish().succeeded()
    ctl.await_status(target.pid, "State", "T")
    assert "debugd-inline" not in Path(f"/proc/{target.pid}/maps").read_text()
    [thread] = ctl.json("stack", "-p", target.pid).all("thread")
    assert "main" in functions(thread) and all(functions(thread))


@pytest.mark.parametrize("scene", ["fault", "quit"])
def test_a_core_dump(ctl, program, scene, tmp_path, monkeypatch):
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    if not re.fullmatch(r"core[^/]*", pattern) or not resource.getrlimit(resource.RLIMIT_CORE)[1]:
        pytest.skip("this machine writes no core files into the current folder")
    monkeypatch.chdir(tmp_path)
    ctl.run("watch", "counter", "--engine", "inline", "--if", "new < 0", "--", program, scene)
    [core] = tmp_path.glob("core*")
    [thread] = ctl.json("stack", "--core", core, program).all("thread")
    assert is_spinning(functions(thread))
    values = ["print neighbour", "print counter > 0 && (unsigned long)(counter - made) <= 1"]
    text = gdb(program, core, commands=["backtrace", "disassemble /r bump", *values])
    assert is_spinning(backtraces(text)[-1])
    assert re.findall(r"^\$\d+ = (.*)", text, re.MULTILINE) == ["1234", "1"]
    assert "jmp" not in listings(text)[0] and b"memfd:debugd-inline" not in core.read_bytes()

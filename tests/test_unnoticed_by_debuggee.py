"""What gdb and an IDE would otherwise disturb: a leak check, and a program's own use of SIGTRAP."""

import pytest

from support.editor import Editor
from support.remote_gdb import run_gdb


@pytest.fixture
def sanitized(compile_program, on_x86_host):
    return compile_program("tracing/sanitized.c", "-fsanitize=address")


def test_leak_sanitizer_can_do_its_check_under_gdb(machine, sanitized):
    commands = ["tbreak tick", "continue", "watch watched", "continue", "continue", "continue"]
    clean = run_gdb(machine, sanitized, ["-", sanitized], commands)
    assert "New value = 2" in clean and "exited normally" in clean, clean
    assert "LeakSanitizer is starting" in clean
    assert "detected memory leaks" in run_gdb(
        machine, sanitized, ["-", sanitized, "leak"], commands
    )


def test_leak_sanitizer_can_do_its_check_under_an_ide(machine, sanitized):
    editor = Editor(machine)
    editor.launch(sanitized)
    editor.request("setFunctionBreakpoints", breakpoints=[{"name": "main"}])
    assert "breakpoint" in editor.go("configurationDone")["reason"]
    assert editor.go("continue") == {"event": "exited", "exitCode": 0}
    editor.close()


def test_a_breakpoint_of_gdb_leaves_sigtrap_handled_and_blocked(
    machine, compile_program, on_x86_host
):
    program = compile_program("tracing/trap_handler.c")
    output = run_gdb(machine, program, ["-", program], ["break tick", "continue", "continue"])
    assert "tick ()" in output and "exited normally" in output, output


def test_a_breakpoint_of_gdb_leaves_sigtrap_blocked_with_no_handler(
    machine, compile_program, on_x86_host
):
    program = compile_program("tracing/trap_handler.c")
    commands = ["break tick", "continue", "continue"]
    output = run_gdb(machine, program, ["-", program, "unhandled"], commands)
    assert "tick ()" in output and "exited normally" in output, output


@pytest.mark.parametrize("children, signals", [(0, 200), (20, 0)])
def test_a_diverted_signal_fails_no_call_under_gdb(
    machine, compile_program, on_x86_host, children, signals
):
    program = compile_program("tracing/diverted.c")
    output = run_gdb(machine, program, ["-", program, children, signals], ["continue"])
    assert "0 failures" in output.splitlines(), output

"""The command line, gdb and the IDE describe a hit alike, and carry watches to the next run."""

import re
import shutil
import subprocess

import pytest

from support import build
from support.editor import Editor


@pytest.fixture
def gdb(on_host):
    def run(program, *commands):
        argv = ["gdb", "-nx", "-batch", program, "-iex", "set debuginfod enabled off"]
        argv += ["-iex", "set debug-file-directory", "-x", build.UNDER_TEST / "debugd-gdb.py"]
        argv += [word for each in ("set confirm off", *commands) for word in ("-ex", each)]
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        text = subprocess.run(argv, stdin=subprocess.DEVNULL, **output).stdout
        print(text)
        return text

    return run


@pytest.fixture
def editor(on_host, machine):
    editor = Editor(machine)
    yield editor
    editor.close()


def ide_description(editor, program, what):
    editor.launch(program)
    editor.request("setDataBreakpoints", breakpoints=[{"dataId": what}])
    return editor.go("configurationDone")["description"]


def test_an_overrun_is_marked_everywhere(on_x86_host, ctl, gdb, editor, compile_program):
    program, what = compile_program("overruns.c"), "global.secret"
    line = "global.secret: 0 -> 13   as global.ports[12] (out of bounds)   thread "
    assert line in ctl.run("watch", what, "--", program).succeeded().output
    assert f"debugd watch 1: {line}" in gdb(program, f"debugd watch {what}", "debugd run")
    assert ide_description(editor, program, what).startswith(
        "global.secret: 0 -> 13, written as global.ports[12] (out of bounds) in fill_ports"
    )


def test_what_a_pointer_leads_to_is_shown_everywhere(gdb, editor, compile_program):
    program = compile_program("pointers.c", "-O0")
    text = gdb(program, "debugd log message", "debugd run")
    assert re.search(r'message: 0x\w+ "plain\\\w+\[2J" -> 0x\w+ <changing> ', text)
    assert "\033" not in text
    description = ide_description(editor, program, "message")
    assert re.match(r'message: \w+ -> 0x\w+ "plain\\\w+\[2J", written in main', description)


def test_a_long_value_shows_only_what_differs_everywhere(gdb, editor, compile_program):
    program = compile_program("overruns.c")
    brief = 'settings: {.greeting = "", .greeting_count = 0, ...} -> {.greeting = "'
    assert brief in gdb(program, "debugd watch settings", "debugd run")
    assert ide_description(editor, program, "settings").startswith(brief)


@pytest.mark.parametrize(
    "spec, change, needs_frame",
    [
        ("shadowed", "shadowed: 0 -> 2", True),
        ("--follow item->price", "item->price: 0 -> 4", True),
        ("calls", "calls: 0 -> 1", False),
        ("per_thread", "per_thread: 0 -> 3", False),
    ],
)
def test_gdb_sets_a_watch_again(gdb, compile_program, spec, change, needs_frame):
    text = gdb(
        compile_program("rerun.c", "-O0"),
        *("tbreak ready", "debugd run", "up", f"debugd log {spec}", "continue"),
        *("echo AGAIN\\n", "debugd run"),
    )
    first, second = text.split("AGAIN")
    assert change in first and change in second and "exited normally" in second
    assert bool(re.search(r"waiting for \S*rerun.c:\d+", second)) == needs_frame
    assert "-> 9" not in text, "the global of the same name was watched"


def test_a_thread_local_from_dlopen_needs_no_frame(gdb, compile_program):
    library = compile_program("late_locals_plugin.c", "-O0", "-shared", "-fPIC")
    text = gdb(
        compile_program("late_locals.c"),
        *("set breakpoint pending on", "tbreak plugin_set", f"debugd run {library}"),
        *("debugd log plugin_own if new == 2", "continue", "echo AGAIN\\n", "debugd run"),
    )
    second = text.split("AGAIN")[1]
    assert "plugin_own: 7 -> 2" in second and "waiting for" not in second


def test_the_ide_sets_a_watch_again(editor, compile_program):
    editor.launch(compile_program("rerun.c", "-O0"))
    editor.break_in("ready")
    editor.go("configurationDone")
    editor.break_in()
    for spec in "shadowed", "calls", "per_thread":
        editor.evaluate(f".stop {spec}", depth=1, context="repl")
    for start in "continue", "restart":
        changes = [editor.go(each)["description"] for each in (start, "continue", "continue")]
        for text, change in zip(changes, ["calls: 0 -> 1", "shadowed: 0 -> 2", "thread: 0 -> 3"]):
            assert f"{change}, written in work" in text


@pytest.mark.parametrize("disabled", [True, False])
def test_address_randomization_follows_the_setting(gdb, editor, disabled):
    command = shutil.which("cat"), "/proc/self/personality"
    flags = "00040000" if disabled else "00000000"  # ADDR_NO_RANDOMIZE
    setting = f"set disable-randomization {'on' if disabled else 'off'}"
    assert flags in gdb(command[0], setting, f"debugd run {command[1]}")
    editor.launch(*command, disableASLR=disabled)
    assert editor.go("configurationDone")["exitCode"] == 0
    assert editor.output("stdout").strip() == flags


def test_user_only_makes_a_notice_of_a_kernel_write(on_x86_host, gdb, editor, compile_program):
    program = compile_program("many_calls.c")
    text = gdb(program, "debugd watch --user-only watched", "debugd run kernel store")
    assert "changed unseen" in text and "watched: 100 -> 101 (uncertain)" in text
    assert "watched: 0 -> 100" not in text
    editor.launch(program, "kernel", "store", stopOnEntry=True)
    editor.go("configurationDone")
    editor.evaluate(".stop --user-only watched", context="repl")
    assert editor.go("continue")["description"].startswith("watched: 100 -> 101")

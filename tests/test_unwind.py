"""Tests the three unwinders at every instruction, against gdb, and on core files."""

import os
import random
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support import build
from support.ctl import line_of
from support.symbols import functions, holds_run, probe, probed, waiting

AUTO, CFI, SFRAME, FP = range(4)
PROGRAM = build.PROGRAMS / "call_chain.c"
OWN_FUNCTIONS = set(re.findall(r"^FUNCTION .*?(\w+)\([\w *,.]*\)$", PROGRAM.read_text(), re.M))
I386 = "-m32 -idirafter /usr/include/x86_64-linux-gnu"
TAIL_CALLERS = ("first", "second", "clear")
NO_TABLES = "-g0 -fno-asynchronous-unwind-tables -fno-unwind-tables"
# qemu-user's name, and its gdb stub's numbers for the pc and the link register.
EMULATED = {
    "aarch64": ("aarch64", "32"),
    "riscv64": ("riscv64", "32"),
    "alpha": ("alpha", "64"),
    "powerpc64le": ("ppc64le", "64", "67"),
    "powerpc64": ("ppc64", "64", "67"),
}


def walk(*argv, signs=False):
    """For each method, the functions at which a stack stopped short. None may be wrong."""
    lines = subprocess.check_output([build.TOOLS / "call_chain", "tour", *argv], text=True)
    *reports, steps = [line.split() for line in lines.splitlines()]
    assert int(steps[1]) > 500 and (int(steps[2]) > 100 or not signs)
    assert [report for report in reports if report[0] == "wrong"] == []
    short = [Counter() for _ in range(4)]
    for verdict, method, place in reports:
        if verdict == "short" or int(method) == AUTO:
            short[int(method)][place.partition("+")[0]] += 1
    return short


@pytest.mark.parametrize(
    "compiler, flags, whole",
    [
        ("gcc", "", [CFI]),
        ("gcc", "-fno-omit-frame-pointer -Wa,--gsframe", [CFI, SFRAME, FP]),
        ("gcc", f"{build.PROGRAMS}/names_other.c -Wa,--gsframe -fuse-ld=gold", [CFI, SFRAME]),
        ("gcc", "-O0 -fstack-protector-all -fcf-protection", [CFI, FP]),
        ("gcc", f"-fno-omit-frame-pointer {NO_TABLES}", [FP]),
        ("clang", "-fno-omit-frame-pointer -momit-leaf-frame-pointer", [CFI, FP]),
        ("gcc", f"{I386} -fno-omit-frame-pointer", [CFI, FP]),
    ],
)
def test_every_instruction(on_x86_host, compile_program, compiler, flags, whole):
    short = walk(compile_program(PROGRAM, "-Wl,-z,now", *flags.split(), compiler=compiler))
    assert not short[AUTO]
    for method in whole:
        # gcc realigns a stack by way of a third register, which only CFI can follow throughout.
        assert set(short[method]) & OWN_FUNCTIONS <= ({"realigned"} if method != CFI else set())


def test_every_instruction_of_lazy_binding(on_x86_host, compile_program):
    assert not walk(compile_program(PROGRAM, "-Wl,-z,lazy"))[AUTO]


def cross_compile(target, source, output, *flags):
    compiler = f"{target}-linux-gnu-gcc"
    flags += ("-Wl,--no-relax",) * (target == "alpha")
    subprocess.run([compiler, "-O2", "-g", source, *flags, "-o", output], check=True)
    return output


@pytest.mark.parametrize(
    "target, flags",
    [
        *((target, "") for target in EMULATED),
        ("aarch64", "-mbranch-protection=pac-ret -Wa,--gsframe"),
        ("riscv64", NO_TABLES),
    ],
)
def test_every_instruction_under_emulation(on_x86_host, tmp_path, target, flags):
    options = ["-static", "-fno-omit-frame-pointer", *flags.split()]
    program = cross_compile(target, PROGRAM, tmp_path / "chain", *options)
    (name, *numbers), socket = EMULATED[target], tmp_path / "stub"
    with subprocess.Popen([f"qemu-{name}", "-g", socket, program]) as qemu:
        try:
            while not is_listening(socket):
                assert qemu.poll() is None
            short = walk(program, f"@{socket}", *numbers, signs="pac-ret" in flags)
        finally:
            qemu.kill()
    # On ppc64 the kernel's trampoline for signals has CFI, and qemu's has none.
    assert set(short[AUTO]) <= ({"?"} if "powerpc" in target else set())
    assert target == "alpha" or not set(short[FP]) & OWN_FUNCTIONS  # which has no frame chain
    assert "sframe" not in flags or not set(short[SFRAME]) & OWN_FUNCTIONS


def is_listening(socket):
    lines = Path("/proc/net/unix").read_text(errors="replace").splitlines()
    return any(" 00010000 " in line and line.endswith(str(socket)) for line in lines)


@pytest.mark.parametrize("target", ["powerpc64le", "powerpc64"])
def test_sframe_on_rows_converted_from_cfi(on_x86_host, target):
    libc = Path(f"/usr/{target}-linux-gnu/lib/libc.so.6")
    output = subprocess.check_output([build.TOOLS / "sframe", libc])
    rows, in_register, different = map(int, output.split())
    assert rows > 10000 and in_register > 1000 and different == 0


GDB_FRAMES = """
frame = gdb.newest_frame()
while frame:
    place = frame.find_sal()
    file = place.symtab and place.symtab.filename
    function = frame.function()
    start = (function.symtab.filename, function.line) if function else (None, 0)
    print("FRAME", frame.pc(), frame.name(), file, place.line, *start)
    frame = frame.older()
"""


def assert_same_as_gdb(tmp_path, stack, *arguments):
    (tmp_path / "frames.py").write_text(GDB_FRAMES)
    argv = ["gdb", "-batch", "-nx", "-iex", "set backtrace past-main", *arguments]
    text = subprocess.check_output([*argv, "-x", tmp_path / "frames.py"], text=True)
    theirs = re.findall(r"^FRAME (\d+) (.*) (.*) (\d+) (.*) (\d+)", text, re.M)
    assert stack["complete"]
    # gdb gives up on a tail call through a pointer.
    frames = [f for f in stack["frames"] if str(f["pc"]) in {pc for pc, *_ in theirs}]
    assert len(frames) > 0.9 * len(stack["frames"])
    assert [(str(f["pc"]), f["function"]) for f in frames] == [f[:2] for f in theirs]
    # gdb prefers a statement that starts at an address to the line of the instruction there. So
    # at the innermost pc, and just after inlined code from another file, it names another line.
    # In the second case ours must still be a line of the function, whose file LTO may hide.
    other_files = 0
    for index, (ours, (_, _, file, line, home, first_line)) in enumerate(zip(frames, theirs)):
        our_file = Path(ours["file"] or "None").name
        if our_file != Path(file).name:
            other_files += 1
            if not ours["inlined"]:  # for an inlined function, gdb gives the place of the call
                assert Path(home).name in (our_file, "<artificial>"), ours
                assert ours["line"] >= int(first_line), ours
        elif index:
            assert ours["line"] == int(line), ours
    assert other_files < (0.1 if len(theirs) > 50 else 0.2) * len(theirs)


def test_python_equals_gdb(on_x86_host, tmp_path):
    script = """if True:
        import ctypes, json, re, sys
        ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1))  # PR_SET_PTRACER
        def wait(_):
            print("ready=1", flush=True)
            sys.stdin.read()
        json.loads("[{}]", object_hook=lambda _: sorted("a", key=lambda a: re.sub(a, wait, a)))"""
    with waiting("/usr/bin/python3", "-c", script) as process, probe(process.pid) as ask:
        stack = ask("stack")
        assert sum(frame["inlined"] for frame in stack["frames"]) > 5, "needs python3-dbg"
        assert_same_as_gdb(tmp_path, stack, "-p", str(process.pid))


def test_malloc_equals_gdb(on_x86_host, tmp_path, compile_program):
    program, core = compile_program("names.c", build.PROGRAMS / "names_other.c"), tmp_path / "core"
    commands = ["tbreak main", "run", "break sbrk", "continue", f"gcore {core}"]
    options = [word for command in commands for word in ("-ex", command)]
    subprocess.run(["gdb", "-batch", "-nx", *options, program], check=True)
    with probe(f"core:{core}:{program}") as ask:
        [stack] = ask("stack")
    assert holds_run(functions(stack), ["sysmalloc", "_int_malloc"])
    assert_same_as_gdb(tmp_path, stack, program, core)


@pytest.mark.parametrize("compiler, flags", [("gcc", ""), ("gcc", "-gdwarf-4"), ("clang", "")])
def test_tail_calls_are_put_back_where_they_are_certain(
    on_x86_host, ctl, compile_program, compiler, flags
):
    program = compile_program("tail_calls.c", *flags.split(), compiler=compiler)
    chain, two_ways, library = (
        [(frame["function"], frame["line"]) for frame in hit["stack"]]
        for hit in ctl.json("watch", "kind[0]", "--", program).hits[:3]
    )
    jumps = {name: (name, line_of("tail_calls.c", name.upper())) for name in TAIL_CALLERS}
    assert chain[1:3] == [jumps["second"], jumps["first"]] and chain[3][0] == "main"
    assert [name for name, _ in two_ways[:2]] == ["store", "main"]
    assert library[1] == jumps["clear"] and library[2][0] == "main"


def test_a_coroutine_has_a_whole_stack(on_x86_host, compile_program):
    with probed(compile_program("coroutine.c")) as ask:
        stack = ask("stack")
    assert functions(stack)[-2:] == ["routine", "__start_context"] and stack["complete"]


def test_frame_pointers_stop_where_they_end(on_x86_host, compile_program):
    flags = [build.PROGRAMS / "names_other.c", "-O0", *NO_TABLES.split()]
    with probed(compile_program("names.c", *flags)) as ask:
        assert holds_run(ask.functions("fp"), ["middle", "outer", "main"])
        for method in ("cfi", "sframe"):
            assert "outer" not in ask.functions(method) and not ask("stack", method)["complete"]


def dump_core(machine, directory, *argv):
    script = 'cd "$0" && ulimit -c unlimited && "$@"; true'
    subprocess.run(machine.command(["sh", "-c", script, directory, *argv]), check=True)
    cores = sorted(directory.glob("qemu_*.core")) or sorted(directory.glob("core*"))
    if not cores:
        pytest.skip("this system does not write core files to the working directory")
    return cores[0]


def assert_crash(core, program, signal_frames=True):
    with probe(f"core:{core}:{program}") as ask:
        assert ask.opened == {}
        crashed, waiting_thread = ask("stack")
    assert (crashed["signal"], waiting_thread["signal"]) == (11, 0)
    # Where functions have descriptors, the fault comes before the jump.
    assert "handler" in functions(crashed)[:2]
    assert functions(waiting_thread)[0] == "bystander" and waiting_thread["complete"]
    if signal_frames:
        assert holds_run(functions(crashed), ["provoke", "main"]) and crashed["complete"]


def test_kernel_core(machine, compile_program, tmp_path):
    program = compile_program("crash.c", *([] if machine.is_host else ["-static"]))
    assert_crash(dump_core(machine, tmp_path, program), program)


def test_i386_core(on_x86_host, machine, compile_program, tmp_path):
    program = compile_program("crash.c", *I386.split())
    assert_crash(dump_core(machine, tmp_path, program), program)


@pytest.mark.parametrize("target", ["aarch64", "powerpc64"])
def test_foreign_core_with_shared_libraries(on_x86_host, machine, tmp_path, target):
    program = cross_compile(target, build.PROGRAMS / "crash.c", tmp_path / "crash")
    qemu = [f"qemu-{EMULATED[target][0]}", "-L", f"/usr/{target}-linux-gnu"]
    # The emulator's own core would be large, and of no use.
    argv = ["sh", "-c", 'mkdir core; exec "$@"', "sh", *qemu, program]
    assert_crash(dump_core(machine, tmp_path, *argv), program, signal_frames=False)


def test_function_descriptors_are_followed(on_x86_host, machine, tmp_path):
    program = cross_compile("powerpc64", build.PROGRAMS / "crash.c", tmp_path / "crash", "-static")
    core = dump_core(machine, tmp_path, "sh", "-c", 'mkdir core; exec qemu-ppc64 "$0"', program)
    with probe(f"core:{core}:{program}") as ask:
        for name, chosen in [("provoke", "provoke"), ("memchr", "__memchr_")]:
            [[place]] = ask("locate", name)
            assert place["function"].startswith(chosen)


def test_bad_cores(on_x86_host, machine, compile_program, tmp_path):
    program = compile_program("crash.c")
    core = dump_core(machine, tmp_path, program)
    for target, message in [
        (f"{core}:/bin/true", "not the build that made"),
        (f"{core}:{PROGRAM}", "not an ELF program"),
        (f"{program}:{core}", "not a core file"),
        (f"{tmp_path}/none:{program}", "No such file"),
    ]:
        with probe(f"core:{target}") as ask:
            assert message in ask.opened["error"]

    chance = random.Random(1)
    with open(core, "r+b") as file:
        head = file.read(6000)
        for trial in range(int(os.environ.get("MUTATIONS", 60))):
            damaged = bytearray(head)
            for _ in range(20):
                damaged[chance.randrange(20, len(head))] = chance.choice([0, 1, 0x80, 0xFF])
            os.pwrite(file.fileno(), damaged, 0)
            if trial > 40:
                file.truncate(core.stat().st_size * 3 // 4)
            argv = [build.TOOLS / "symbols", f"core:{core}:{program}"]
            env = {"DEBUGD_SYSROOT": str(tmp_path)}
            subprocess.run(argv, input=b"stack fp\n", env=env, capture_output=True, check=True)

"""Stepping by line, beside gdb."""

import re
import subprocess

import pytest

from support.editor import SOURCES, Editor, line_of


def line(mark):
    return line_of("steps.c", f"/* {mark} */")


@pytest.fixture
def editor(machine):
    editor = Editor(machine)
    yield editor
    editor.close()


@pytest.fixture
def build(compile_program):
    def build(compiler, *flags):
        library = compile_program(SOURCES / "tax.c", "-O0", "-shared", "-fPIC")
        return compile_program(SOURCES / "steps.c", library, *flags, compiler=compiler)

    return build


def scalars(editor):
    """Arguments and locals that are plain numbers."""
    values = {**editor.values(editor.scope("Arguments")), **editor.values(editor.scope("Locals"))}
    return {name: value for name, value in values.items() if re.fullmatch(r"-?[\d.]+", value)}


def gdb_trace(program, command, count):
    script = [
        "break main",
        "run",
        *count * ["echo @\\n", "frame", "info args", "info locals", command],
    ]
    words = [word for each in script for word in ("-ex", each)]
    gdb = ["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", *words, program]
    for part in subprocess.run(gdb, capture_output=True, text=True).stdout.split("@\n")[1:]:
        name, number = re.match(r"#0 +(?:0x\w+ in )?(\w+) .*:(\d+)$", part, re.M).groups()
        yield name, int(number), dict(re.findall(r"^(\w+) = (-?[\d.]+)$", part, re.M))
        if int(number) == line("ends"):
            return


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("command, request_name", [("step", "stepIn"), ("next", "next")])
def test_unoptimised_steps_and_locals_agree_with_gdb(
    editor, build, machine, compiler, command, request_name
):
    if not machine.is_host:
        pytest.skip("gdb runs on the host")
    program = build(compiler, "-O0")
    theirs = list(gdb_trace(program, command, 90))
    editor.launch(program)
    editor.break_in("main")
    editor.go("configurationDone")
    ours = []
    for _ in theirs:
        name, number = editor.place()
        ours.append((name.removesuffix(" [inlined]"), number, scalars(editor)))
        editor.go(request_name)
    assert [step[:2] for step in ours] == [step[:2] for step in theirs]
    assert theirs[-1][1] == line("ends")

    # Before it is first set, a local holds whatever the stack did.
    changed = 0
    for before, our, their in zip(theirs, ours[1:], theirs[1:]):
        assert our[2].keys() == their[2].keys()
        for name, value in their[2].items():
            if (
                before[0] == their[0]
                and before[2].get("n") == their[2].get("n")
                and before[2].get(name, value) != value
            ):
                assert our[2][name] == value
                changed += 1
    assert changed


TRUTH = {
    "mix": {"a": {3}, "b": {10}, "scale": {1.5}, "sum": {13}, "product": {52}, "i": {0, 1, 2, 3}},
    "twice [inlined]": {"number": {3, 13}},
    "pass_on": {"number": {3}},
    "main": {"argc": {1}, "first": {6}},
}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_optimised_values_are_right_or_absent(editor, build, compiler):
    editor.launch(build(compiler, "-O2"), stopOnEntry=True)
    editor.go("configurationDone")
    checked = set()
    while (stack := [frame["name"] for frame in editor.stack(levels=6)]) and "main" in stack:
        for depth, name in enumerate(stack[: stack.index("main") + 1]):
            for scope in ("Arguments", "Locals") if name in TRUTH else ():
                for variable, value in editor.values(editor.scope(scope, depth)).items():
                    if variable in TRUTH[name] and value != "<optimised out>":
                        assert float(value) in TRUTH[name][variable], (stack, name, variable)
                        checked.add(variable)
        editor.go(
            "next" if stack[0] in ("tax", "factorial") else "stepIn", granularity="instruction"
        )
        if editor.place()[0].startswith("0x") or "@plt" in editor.place()[0]:
            editor.go("stepOut")
    assert checked >= {"a", "b", "scale", "sum", "number", "argc"}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_optimised_steps(editor, build, compiler):
    editor.launch(build(compiler, "-O2"))
    editor.break_in("main")
    editor.go("configurationDone")
    while editor.place() != ("main", line("inlines")):
        editor.go("next")
    editor.go("stepIn")
    assert [frame["name"] for frame in editor.stack(levels=2)] == ["twice [inlined]", "main"]
    editor.go("stepOut")
    assert editor.place()[0] == "main"
    lines = []
    while line("recurses") not in lines:
        name, number = editor.place()
        assert name == "main"
        lines.append(number)
        editor.go("next")
    assert {line("imports"), line("calls"), line("recurses")} <= set(lines)


@pytest.mark.parametrize("flag", ["-Wl,-z,lazy", "-Wl,-z,now", "-fno-plt"])
def test_through_the_plt(editor, build, flag):
    editor.launch(build("gcc", "-O0", flag))
    editor.break_at("steps.c", "/* imports */")
    editor.go("configurationDone")
    editor.go("stepIn")
    assert (editor.place(), editor.value("amount")) == (("tax", line_of("tax.c", "taxes")), "6")
    editor.go("stepOut")
    assert editor.place() == ("main", line("imports"))


def test_recursion_callbacks_and_long_loops(editor, build):
    editor.launch(build("gcc", "-O0"), "5000000")
    editor.break_in("factorial")
    editor.go("configurationDone")
    editor.break_in()
    editor.go("next")
    editor.go("next")
    assert (editor.value("n"), editor.value("rest")) == ("3", "2")

    editor.break_at("steps.c", "/* compares */")
    editor.go("continue")
    editor.break_at("steps.c")
    while editor.place()[0] == "compare":
        editor.go("next")
    assert editor.place() == ("main", line("spins"))
    editor.go("next")
    assert (editor.place()[1], editor.value("sink")) == (line("rests"), "5000000")


def test_next_over_a_busy_recursion(editor, compile_program):
    """Deeper calls pass the end of the line, and the call's return address, 16,000 times."""
    editor.launch(compile_program(SOURCES / "branches.c", "-O0"))
    editor.break_in("leaves")
    editor.go("configurationDone")
    editor.break_in()
    editor.go("next")
    editor.go("next")
    assert (editor.value("depth"), editor.value("below")) == ("14", "16384")


@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["dynamic", "static"])
def test_calls_that_do_not_return(machine, editor, compile_program, flags):
    if flags and not machine.is_host:
        pytest.skip("the machine's static libraries may be missing")
    program = compile_program(SOURCES / "escapes.cc", "-O0", *flags, compiler="g++")
    editor.launch(program, stopOnEntry=True)
    editor.go("configurationDone")
    assert editor.place() == ("main", line_of("escapes.cc", "recover();"))
    marks = {line_of("escapes.cc", f"// {mark}"): mark for mark in ("landed", "caught", "ends")}
    seen = []
    while "ends" not in seen:
        assert editor.go("next")["reason"] == "step"
        name, number = editor.place()
        assert name == "main"
        seen += [marks[number]] if number in marks else []
    assert seen == ["landed", "caught", "ends"]


def test_steps_while_other_threads_hit_breakpoints(editor, compile_program):
    editor.launch(compile_program(SOURCES / "crowd.c", "-O0"))
    editor.break_at("crowd.c", "/* leads */", ("/* counts */", {"hitCondition": "==0"}))
    leader = editor.go("configurationDone")["threadId"]
    editor.break_at("crowd.c", ("/* counts */", {"hitCondition": "==0"}))
    for round_ in range(10):
        assert editor.value("round") == str(round_)
        places = []
        for command in "stepIn", "next", "stepOut", "next":
            stop = editor.go(command)
            assert (stop["reason"], stop["threadId"]) == ("step", leader)
            places.append(editor.place()[0])
        assert places == ["count", "count", "main", "main"]
        while editor.place()[1] != line_of("crowd.c", "/* leads */"):
            editor.go("next")

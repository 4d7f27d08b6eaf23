"""Casts between classes of C++, and strings of Fortran, against what the compiler does."""

import random

import pytest

from support.build import PROGRAMS
from support.ctl import changes
from support.editor import Editor, Refusal
from support.expressions import probed

SOURCES = PROGRAMS / "expressions"


@pytest.fixture(params=["g++ -O0", "clang++ -O2 -fstandalone-debug"])
def casts(request, compile_program, on_host):
    compiler, *flags = request.param.split()
    return compile_program(SOURCES / "casts.cc", "-w", *flags, compiler=compiler)


@pytest.fixture
def editor(machine, casts):
    editor = Editor(machine)
    editor.launch(casts)
    editor.break_in("ready")
    editor.go("configurationDone")
    yield editor
    editor.close()


def address(editor, text):
    return int(editor.value(f"(long)({text})"))


def test_casts_give_the_compilers_addresses(editor):
    while "hidden=" not in editor.output("stdout"):
        editor.event("output")
    pairs = (line.split("=") for line in editor.output("stdout").splitlines())
    expected = {text: int(value) for text, value in pairs}
    assert len(expected) == 31
    # C++ itself needs dynamic_cast to leave a virtual base.
    expected["(Right *)np"] = expected["dynamic_cast<Right *>(np)"]
    expected["&(Diamond &)*np"] = expected["dynamic_cast<Diamond *>(np)"]
    expected["&(B)object"] = expected["(B *)cp"]
    assert {text: address(editor, text) for text in expected} == expected
    assert int(editor.evaluate("(B *)cp")["memoryReference"], 0) == expected["(B *)cp"]
    assert (editor.value("bp == cp"), editor.value("np != dp")) == ("1", "0")

    editor.request("setExpression", expression="no_b", value="cp", frameId=editor.stack()[0]["id"])
    assert address(editor, "no_b") == expected["(B *)cp"]


def test_casts_without_one_answer_are_refused(editor):
    for text, reason in {
        "(B *)tp": "inherits that base class twice",
        "(Twice *)second_b": "inherits twice",
        "(Left *)lone_np": "not yet, a part of an object of that class",
        "diamond.side": "side is ambiguous",
        "((B *)no_c)->b": "null pointer",
    }.items():
        with pytest.raises(Refusal, match=reason):
            editor.evaluate(text)


def test_any_chain_of_casts_ends_at_the_same_base(casts):
    """Runs under the sanitizers. Each class here is a part of `diamond`, and has one Node."""
    choose = random.Random(1).choice
    with probed(casts, "wait") as probe:
        expected = probe.get("watch", "*np")["address"]
        for _ in range(200):
            text = "np"
            for _ in range(choose([1, 2])):
                part = choose(["Left", "Right", "Diamond"])
                cast = choose(["({} *)({})", "static_cast<{} *>({})", "dynamic_cast<{} *>({})"])
                text = choose(["(net::Node<long> *){}", "&(net::Node<long> &)*{}"]).format(
                    cast.format(part, text)
                )
            assert probe.get("watch", text)["address"] == expected, text
            cut = choose(range(len(text)))
            probe.ask("watch", text[:cut] + text[cut:][1:])


def test_every_evaluate_name_means_its_own_variable(editor):
    def check(parent):
        for child in editor.children(parent).values():
            if child["name"].startswith("_vptr"):
                continue
            again = editor.evaluate(child["evaluateName"])
            assert again["result"] == child["value"], child
            assert again["memoryReference"] == child["memoryReference"], child
            names.append(child["evaluateName"])
            if child["variablesReference"]:
                check(child)

    names = []
    for text in "object", "dp", "twice":
        check(editor.evaluate(text))
    assert {"object.b", "((B &)object).id", "dp->node"} <= set(names)


@pytest.mark.parametrize(
    "what, change",
    [("((B*)cp)->b", (2, 20)), ("((C*)bp)->c", (3, 30)), ("((Right*)np)->right", (7, 70))],
)
def test_watch_through_a_cast(ctl, casts, what, change):
    hits = ctl.json("watch", what, "--at", "ready", "--", casts).hits
    assert changes(hits) == [tuple(map(str, change))]


@pytest.mark.parametrize(
    "condition",
    [
        "base && ((C *)base)->c == 30",
        "(C *)base == 0",
        "base == cp",
        "((Right *)node)->right == 70",
        "((Right &)*node).right == 7",
    ],
)
def test_cast_in_a_condition(ctl, casts, condition):
    assert len(ctl.json("break", "visit", "--if", condition, "--", casts).hits) == 1


@pytest.mark.parametrize(
    "condition, values",
    [
        ('new == "busy"', ["busy    "]),
        ("new == 'busy'", ["busy    "]),
        ('"busy           " == new', ["busy    "]),
        ('new == ""', ["        "]),
        ('new == "busybody!"', []),
        ('new != "busy"', ["busybody", "        "]),
        ("new == wanted", ["busy    "]),
        ('line == "busy" && grade == \'b\' && old == "idle"', ["busybody"]),
    ],
)
def test_fortran_pads_strings_with_blanks(ctl, compile_program, on_host, condition, values):
    program = compile_program(
        SOURCES / "strings.f90", "-O0", f"-J{compile_program.directory}", compiler="gfortran"
    )
    hits = ctl.json("watch", "tag", "--if", condition, "--", program).hits
    # An assignment may take several stores.
    assert {hit["new"] for hit in hits} == {f'"{value}"' for value in values}

"""`debugdctl break`, `step` and `stack`."""

import signal
import subprocess

import pytest

from support.ctl import functions, line_of


@pytest.fixture(params=["gcc", "clang"])
def build(request, compile_program):
    return lambda name, *flags: compile_program(f"cases/{name}.c", *flags, compiler=request.param)


@pytest.fixture
def case(compile_program):
    return lambda name, *flags: compile_program(f"cases/{name}.c", *flags)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_break_shows_arguments_and_judges_conditions_on_them(ctl, build, level, machine, request):
    if (machine.arch, request.node.callspec.params["build"], level) == ("riscv64", "clang", "-O2"):
        pytest.skip("there clang 14 gives the parameter no location")
    outcome = ctl.json("break", "tick", "--if", "value % 3 == 0", "--", build("needle", level), 10)
    assert [hit["arguments"]["value"] for hit in outcome.hits] == ["3", "6", "9"]
    assert outcome.counts == (3, 7, 0)
    assert all(functions(hit)[:2] == ["tick", "main"] for hit in outcome.hits)
    assert {(hit["access"], hit["old"], hit["new"]) for hit in outcome.hits} == {
        ("execute", None, None)
    }


@pytest.mark.parametrize("engine", ["auto", "ptrace"])
def test_break_takes_more_locations_than_there_are_slots(ctl, case, engine):
    names = ["main", "descend", "bump", "escape", "attempt", "reuse_stack"]
    outcome = ctl.json("break", *names, "--summary", "--engine", engine, "--", case("locals"))
    counts = dict.fromkeys(names, 0)
    for site in outcome.all("site"):
        counts[site["watch"]] += site["count"]
    assert list(counts.values()) == [1, 3, 7, 1, 1, 2]


def test_break_at_a_line_an_inlined_function_and_an_address(ctl, build):
    program = build("config", "-no-pie")
    line = line_of("cases/config.c", "culprit")
    (hit,) = ctl.json("break", f"config.c:{line}", "--", program).hits
    assert hit["stack"][0]["line"] == line
    for location in "guilty", hit["pc"]:
        (other,) = ctl.json("break", location, "--", program).hits
        assert functions(other)[:3] == ["guilty", "reload", "main"]


def test_a_function_that_begins_with_inlined_code_is_still_itself(ctl, build):
    (hit,) = ctl.json("break", "reload", "--if", "wanted < 0", "--", build("config")).hits
    assert (functions(hit)[:2], hit["arguments"]) == (["reload", "main"], {"wanted": "-1"})


def test_break_waits_for_each_load_of_a_library(ctl, case):
    target = ["--", case("plugin_host"), case("plugin", "-shared", "-fPIC")]
    hits = ctl.json("break", "plugin_set", *target).hits
    assert [hit["arguments"] for hit in hits] == [{"value": "2"}, {"value": "3"}]


def test_break_in_the_c_library_is_not_the_dynamic_linkers_copy(ctl, case):
    hits = ctl.json("break", "calloc", "--", case("heap")).hits
    assert sum("main" in functions(hit) for hit in hits) == 2
    assert all("libc.so" in hit["stack"][0]["module"] for hit in hits)


def test_break_prints_the_call(ctl, case):
    text = ctl.run("break", "put", "-n", 2, "--", case("same")).succeeded().output
    assert "put(value=5)" in text and "put(value=6)" in text and "2 arrivals from" in text


def test_both_step_methods_take_the_same_path(ctl, case):
    def path(method):
        words = ["step", "-n", 40, "--at", "descend", "--method", method]
        steps = ctl.json(*words, "--", case("locals", "-no-pie")).all("step")
        assert method in ("auto", *{step["method"] for step in steps})
        return [(step["pc"], step["insn"]) for step in steps]

    by_software = path("software")
    assert len(by_software) == 40 and all(insn for _, insn in by_software)
    assert by_software == path("auto")


def test_step_shows_only_the_registers_that_changed(ctl, case):
    steps = ctl.json("step", "-n", 200, "--at", "main", "--", case("needle"), 400).all("step")
    latest = {}
    for step in steps:
        assert all(latest.get(name) != value for name, value in step["registers"].items())
        latest |= step["registers"]
    assert latest and any(not step["registers"] for step in steps)


def test_step_attaches_and_lets_go(ctl, case):
    target = ctl.waiting(case("needle"), 0)
    target.go()
    text = ctl.run("step", "-n", 30, "-p", target.pid).succeeded().output
    assert f"30 instructions of thread {target.pid}" in text
    assert ctl.status(target.pid, "TracerPid") == "0" and target.process.poll() is None


def test_step_runs_through_a_signal_handler_to_the_end(ctl, case):
    outcome = ctl.json("step", "--at", "interrupted", "--", case("handler", "-static"))
    assert [event["signal"] for event in outcome.all("signal")] == [signal.SIGALRM]
    assert outcome.events[-1]["steps"] == len(outcome.all("step"))


def assert_parked(threads):
    ours = [[name for name in functions(t) if name in ("park", "worker", "main")] for t in threads]
    assert sorted(ours) == [["main"], ["park", "worker"], ["park", "worker"]]
    assert all(thread["stack_complete"] and thread["registers"] for thread in threads)


def test_stack_shows_every_thread_and_leaves_them_waiting(ctl, build):
    target = ctl.waiting(build("parked"))
    assert_parked(ctl.json("stack", "-p", target.pid).all("thread"))
    text = ctl.run("stack", "--regs", "--unwind", "CFI", "-p", target.pid).succeeded().output
    assert "parked.c:" in text and "3 threads" in text
    target.go()
    target.finish().succeeded()


def test_stack_reads_a_core_file(ctl, case, machine, tmp_path):
    if not machine.is_host:
        pytest.skip("the core is made by the host's gdb")
    target, core = ctl.waiting(case("parked")), tmp_path / "a core"
    dump = ["gdb", "-nx", "-batch", "-p", str(target.pid), "-ex", f"gcore {core}"]
    subprocess.run(dump, check=True, capture_output=True)
    assert_parked(ctl.json("stack", "--core", core, case("parked")).all("thread"))
    refused = ctl.run("stack", "--core", case("parked"), case("parked"))
    assert refused.status == 1 and "core" in refused.messages

"""Old values when threads end, at which the kernel writes with no trap and no stop."""

import pytest

from support.ctl import changes


@pytest.fixture(params=["ptrace", "ptrace without perf", "step"])
def watch(request, ctl, compile_program, machine):
    if machine.arch not in ("x86_64", "i386"):
        pytest.skip("it is about x86, whose slots trap after the access")
    engine, _, without_perf = request.param.partition(" ")
    if without_perf and machine.name != "x86_64":
        pytest.skip("only the host's x86-64 programs can be denied perf")
    wrapper = [compile_program("harm/without_perf.c")] if without_perf else []
    words = ["watch", "watched.value", "--json", "--engine", engine, "--at", "ready"]
    program = compile_program("harm/earlier_threads.c")

    def run(scene, *options):
        argv = [*wrapper, ctl.program, *words, *options, "--", program, scene]
        return ctl.spawn(*argv).finish().succeeded()

    return run


@pytest.mark.parametrize("options", [[], ["--user-only"]])
@pytest.mark.parametrize("scene", ["exit", "child's exit", "child's exec", "child's death"])
def test_an_id_word_that_was_named_before_the_watch(watch, scene, options):
    first, *_, last = watch(scene, *options).hits
    assert changes([first]) == [("0", "1")] and not first["uncertain"]
    assert last["new"] == "101" and (last["old"] == "0" or last["uncertain"])


def test_a_write_after_joining_an_earlier_thread_is_certain(watch):
    run = watch("joins")
    assert changes(run.hits) == [(str(value), str(value + 1)) for value in range(20)]
    assert not any(hit["uncertain"] for hit in run.hits) and not run.all("notice")


def test_threads_that_start_under_the_watch_cast_no_doubt(watch):
    run = watch("short threads", "--stack", "0")
    assert run.hits and not any(hit["uncertain"] for hit in run.hits) and not run.all("notice")

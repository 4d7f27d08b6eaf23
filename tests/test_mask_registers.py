"""AMD's CPUs trap on the elements that an AVX-512 mask leaves out. That is no access.

Each test runs on a stand-in that traps in the same way, and on the CPU itself if it has AVX-512."""

import os
import subprocess

import pytest

from support.ctl import changes


@pytest.fixture(params=["stand-in", "real"])
def command(request, compile_program, on_x86_host):
    program = compile_program("harm/mask_registers.c")

    def for_scene(scene):
        if subprocess.run([program, scene, request.param]).returncode == 77:
            pytest.skip("this CPU has no AVX-512, or this libc no masked memset")
        return [program, scene, request.param]

    return for_scene


@pytest.fixture(params=["bpf", "ptrace"])
def watch(request, ctl, command):
    if request.param == "bpf" and os.geteuid():
        pytest.skip("the bpf engine needs root")
    words = ["watch", "line.watched", "--engine", request.param]
    return lambda scene, *options: ctl.json(*words, *options, "--", *command(scene))


@pytest.mark.parametrize("scene", ["memset", "store", "narrow", "truncate", "compare"])
def test_bytes_that_the_mask_leaves_out_have_no_hit(watch, command, scene):
    run = watch(scene, "--access", "any" if scene == "compare" else "write")
    assert not run.hits and not run.all("notice")
    assert run.counts == (0, 1, 0) or command(scene)[-1] == "real"


@pytest.mark.parametrize(
    "scene, access", [("store", "write"), ("truncate", "write"), ("compare", "read")]
)
def test_bytes_that_it_selects_have_a_certain_hit(watch, scene, access):
    (hit,) = watch(f"{scene} selected", "--access", "any").hits
    assert changes([hit]) == [("7", "7")] and not hit["uncertain"]
    assert hit["access"] == access and "{%k" in hit["insn"]


@pytest.mark.parametrize("scene, reads", [("computed", 1), ("loop", 2)])
def test_a_read_under_an_unknown_mask_is_an_uncertain_hit(watch, scene, reads):
    hits = watch(scene, "--access", "read").hits
    assert [hit["uncertain"] for hit in hits] == [True] * reads


@pytest.mark.parametrize("scene, stops", [("compare", False), ("compare selected", True)])
def test_gdb_stops_only_for_bytes_that_are_selected(machine, command, scene, stops):
    program, scene, cpu = command(scene)
    server = f"{machine.program('debugd-gdbserver')} stdio {program} '{scene}' {cpu}"
    argv = ["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", program]
    for line in f"target remote | exec {server}", "awatch line.watched", "continue":
        argv += ["-ex", line]
    output = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True).stdout
    assert ("Value = 7" in output, "exited normally" in output) == (stops, not stops)

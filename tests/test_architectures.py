"""What differs between CPUs, end to end. These back the table in docs/architectures.md."""

import os
import re
import subprocess

import pytest

from support.ctl import changes, functions

CHAIN = ["leaf", "sized_at_run_time", "large", "early_out", "main"]


@pytest.fixture(params=["sdtrig", "ptrace", "pages", "step"])
def engine(request, machine):
    if request.param == "sdtrig":
        request.getfixturevalue("with_sdtrig")
    if request.param == "ptrace" and not machine.has_slots:
        pytest.skip("this CPU has no hardware slots")
    return request.param


def instructions(machine, program, function):
    """The addresses of its instructions. Where functions have descriptors, code has a dot, and ends
    with a table that starts with zeros."""
    listing = subprocess.check_output([*machine.tool("objdump"), "-d", program], text=True)
    body = re.search(rf"<\.?{function}>:\n(.*?)(\n\n|\t\.\.\.|\t\.long 0x0|\Z)", listing, re.S)[1]
    return [int(address, 16) for address in re.findall(r"^ *(\w+):\t.*\t\w", body, re.M)]


def test_the_default_engine_is_the_best_that_the_machine_has(ctl, case, machine):
    outcome = ctl.json("watch", "level", "--at", "ready", "--", case("same"))
    assert changes(outcome.hits) == [("5", "5"), ("5", "6"), ("6", "6")]
    uses_slots = outcome.all("armed")[0]["engine"] in ("bpf", "sdtrig", "ptrace")
    assert uses_slots == machine.has_slots


def test_wide_stores_are_one_hit_each(ctl, case, engine):
    options = ["--engine", engine, "--at", "ready"]
    outcome = ctl.json("watch", "area.victim", *options, "--", case("wide"))
    values = re.findall(r"^\d+$", outcome.messages, re.M)
    assert len(values) >= 3 and changes(outcome.hits) == list(zip(["0", *values], values))
    assert {functions(hit)[0] for hit in outcome.hits} == {"overwrite"}


def test_an_atomic_sequence_makes_progress_and_is_reported_once(ctl, case, engine, machine):
    outcome = ctl.json(
        "watch", "swapped", "--engine", engine, "--at", "ready", "--", case("locked")
    )
    steps = [hit for hit in outcome.hits if hit["uncertain"] or hit["old"] != hit["new"]]
    if machine.arch in ("x86_64", "i386") and engine == "ptrace":
        assert len(steps) >= 40
    else:
        assert changes(steps) == [(str(n), str(n + 1)) for n in range(40)]


def test_a_watched_mutex_does_not_hang(ctl, case, engine):
    options = ["--engine", engine, "--at", "ready", "--stack", "0"]
    outcome = ctl.json("watch", "lock+0/4", *options, "--", case("locked"))
    assert len(outcome.hits) >= 80 and outcome.counts[2] == 0
    assert outcome.hits[-1]["new"] == "0"


def emulated_trace(machine, program, rounds, start, count):
    """QEMU's own record of the pcs, from the first time at `start`."""
    settings = {**os.environ, "QEMU_SINGLESTEP": "1", "QEMU_ONE_INSN_PER_TB": "1"}
    command = [
        f"qemu-{machine.arch}",
        "-d",
        "exec,nochain",
        "-D",
        "/dev/stdout",
        program,
        str(rounds),
    ]
    log = subprocess.check_output(command, env=settings, text=True)
    pcs = [int(pc, 16) for pc in re.findall(r"^Trace .*\[\w+/(\w+)/", log, re.M)]
    return pcs[pcs.index(start) :][:count]


@pytest.mark.timeout(3000)
@pytest.mark.parametrize("count", [2000, pytest.param(100_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("method", ["software", "hardware"])
def test_stepping_takes_the_path_that_qemu_traces(ctl, case, machine, method, count):
    if method == "hardware" and machine.arch in ("riscv64", "alpha"):
        pytest.skip("this CPU cannot step")
    program, rounds = case("walk", "-static"), count // 10
    words = ["step", "-n", count, "--at", "walk", "--method", method, "--", program, rounds]
    steps = ctl.json(*words).all("step")
    pcs = [int(step["pc"], 16) for step in steps]
    assert len(pcs) == count and {step["method"] for step in steps} == {method}
    assert pcs == emulated_trace(machine, program, rounds, pcs[0], count)


def test_the_kernels_core_file_is_unwound_through_a_signal_frame(
    ctl, compile_program, machine, tmp_path
):
    if machine.is_host:
        pytest.skip("the host may send core files elsewhere")
    program = compile_program("crash.c", "-static")
    crash = machine.command(
        ["sh", "-c", 'ulimit -c unlimited; "$0" || cp core* "$1"', program, tmp_path]
    )
    subprocess.run(crash, cwd="/tmp", check=True)
    (core,) = tmp_path.glob("core*")
    crashed, waiting = ctl.json("stack", "--core", core, program).all("thread")
    ours = [name for name in functions(crashed) if name in ("handler", "provoke", "main")]
    assert ours == ["handler", "provoke", "main"] and functions(waiting)[0] == "bystander"


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_the_stack_is_the_true_chain_at_every_instruction(ctl, case, machine, level):
    program = case("chain", level, "-no-pie")
    owners = {address: name for name in CHAIN for address in instructions(machine, program, name)}
    assert set(owners.values()) == set(CHAIN)
    outcome = ctl.json("break", *map(hex, owners), "--", program)
    assert len({hit["pc"] for hit in outcome.hits}) > 0.7 * len(owners)
    for hit in outcome.hits:
        chain = CHAIN[CHAIN.index(owners[int(hit["pc"], 16)]) :]
        assert functions(hit)[: len(chain)] == chain, hit["insn"]
        assert not set(functions(hit)[len(chain) :]) & set(CHAIN), hit["insn"]

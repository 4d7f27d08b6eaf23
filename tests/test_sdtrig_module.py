"""The RISC-V kernel module, used with no daemon. It is loaded only in the emulated machine."""

import subprocess

import pytest

from support import build
from support.machine import shell


@pytest.fixture
def scenario(machine, compile_program, with_sdtrig):
    program = compile_program("sdtrig/module.c", f"-I{build.ROOT}")
    return lambda name: machine.command([program, name])


def test_the_interpreter_computes_what_the_cpu_does(machine, compile_program, with_sdtrig):
    sources = [
        build.ROOT / f"arch/riscv/kmod/{name}.c" for name in ("encoding", "flow", "interpreter")
    ]
    program = compile_program("sdtrig/interpreted.c", f"-I{build.ROOT}", *sources)
    subprocess.run(machine.command([program]), check=True)


TRACED = ["atomics", "sequences", "breakpoints", "dead-tracer", "refusals", "ebreak"]


@pytest.mark.parametrize("name", [*TRACED, "full-ring", "broken-table", "owner"])
def test_scenario(scenario, name):
    subprocess.run(scenario(name), check=True)


def test_no_hit_is_lost_while_a_hart_comes_and_goes(machine, scenario, two_cpus):
    switch, switches = "/sys/devices/system/cpu/cpu1/online", 0
    while switches < 2:
        counting = subprocess.Popen(scenario("atomics"))
        machine.pid(counting)
        while counting.poll() is None:
            shell(machine, f"echo 0 >{switch}; sleep 0.2; echo 1 >{switch}")
            switches += counting.poll() is None
        assert counting.returncode == 0


def test_it_unloads_only_when_unused_and_works_again(machine, scenario):
    assert "in use" in shell(machine, "! rmmod debugd_sdtrig </dev/debugd-sdtrig 2>&1")
    shell(machine, f"rmmod debugd_sdtrig; insmod {machine.module}")
    subprocess.run(scenario("sequences"), check=True)
    assert "Call Trace" not in shell(machine, "dmesg")


def test_only_root_opens_it(machine, scenario):
    user = "setpriv --reuid 1000 --regid 1000 --clear-groups --inh-caps +dac_override"
    refusal = shell(machine, f"! {user} --ambient-caps +dac_override cat /dev/debugd-sdtrig 2>&1")
    assert "Operation not permitted" in refusal

"""Stores that the kernel makes in place of the CPU: those of sgdt under UMIP, and of a vsyscall."""

import subprocess

import pytest

from support.ctl import changes

UNSUPPORTED = 77


@pytest.fixture
def watch(ctl, compile_program, on_x86_host):
    program = compile_program("harm/emulated_stores.c", "-mno-red-zone")

    def run(engine, scene, *options):
        if subprocess.run([program, scene], capture_output=True).returncode == UNSUPPORTED:
            pytest.skip("this kernel does not emulate that")
        words = ["watch", "watched.value", "--engine", engine, "--at", "ready", *options]
        return ctl.json(*words, "--", program, scene)

    return run


@pytest.mark.parametrize("engine", ["pages", "step"])
@pytest.mark.parametrize(
    "scene", ["sgdt", "sgdt across pages", "vsyscall", "vsyscall across pages"]
)
def test_it_and_the_next_store_are_a_hit_each(watch, engine, scene):
    outcome = watch(engine, scene)
    stored = outcome.messages.split()[-1]
    assert changes(outcome.hits) == [("7", "-1"), ("-1", stored), (stored, "7")]


@pytest.mark.parametrize("scene", ["sgdt, read-only", "vsyscall, read-only"])
def test_the_programs_own_protection_still_makes_it_fault(watch, scene):
    assert changes(watch("pages", scene, "--access", "any").hits) == [("7", "-1")]

"""A watch for reads reports what the kernel reads for a system call, beyond the call's data."""

import os

import pytest


@pytest.fixture(params=["bpf", "ptrace", "pages", "step"])
def engine(request, on_x86_host):
    if request.param == "bpf" and os.geteuid():
        pytest.skip("the bpf engine needs root")
    return request.param


@pytest.fixture
def watch(ctl, compile_program, engine):
    words = ["watch", "inputs[0].word", "--access", "read", "--engine", engine, "--at", "ready"]
    return lambda scene: ctl.json(*words, "--", compile_program("harm/kernel_reads.c"), scene)


@pytest.mark.parametrize(
    "call", ["clock_nanosleep", "futex", "poll", "writev", "rt_sigprocmask", "openat"]
)
def test_a_structure_that_a_call_reads_is_a_certain_hit(watch, call):
    run = watch(call)
    assert {(hit["syscall"], hit["uncertain"]) for hit in run.hits} == {(call, False)}
    # The kernel may look at a futex twice, and at an empty path too.
    assert run.counts[2] == 0 and (len(run.hits) == 1 or call in ("futex", "openat"))


@pytest.mark.parametrize("call", ["sendmmsg", "setsockopt"])
def test_only_bpf_is_sure_where_the_arguments_do_not_tell(watch, engine, call):
    (hit,) = watch(call).hits
    assert (hit["syscall"], hit["uncertain"]) == (call, engine != "bpf")


def test_a_result_that_changes_nothing_is_no_read(watch):
    assert not watch("stat").hits

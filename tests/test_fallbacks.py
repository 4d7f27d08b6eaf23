"""Where the kernel withholds the best mechanism, debugd uses the next and says so truthfully."""

import errno
import os

import pytest

from support.machine import shell


@pytest.fixture
def as_root(on_x86_host):
    if os.geteuid() != 0:
        pytest.skip("it needs root")


def watch_inside(ctl, prefix, *words):
    return ctl.spawn(*prefix, ctl.program, "watch", "watched", *words).finish()


@pytest.mark.parametrize(
    "call, failure", [("bpf", errno.EPERM), ("bpf", errno.ENOSYS), ("perf", errno.EPERM)]
)
def test_root_is_told_of_a_seccomp_filter(ctl, compile_program, as_root, call, failure):
    prefix = [compile_program("attach/forbid.c"), call, failure]
    command = ["--", compile_program("attach/chains.c"), 1]
    outcome = watch_inside(ctl, prefix, *command).succeeded()
    first_line = outcome.output.splitlines()[0]
    assert "by ptrace" in first_line and "seccomp" in first_line
    assert "0 lost" in outcome.output and "sudo" not in outcome.output + outcome.messages

    refused = watch_inside(ctl, prefix, "--engine", "bpf", *command)
    assert refused.status == 1 and "seccomp" in refused.messages and "sudo" not in refused.messages


def test_root_is_told_of_a_missing_capability(ctl, compile_program, as_root):
    prefix = ["setpriv", "--bounding-set=-sys_admin,-bpf,-perfmon"]
    outcome = watch_inside(ctl, prefix, "--", compile_program("attach/chains.c"), 1).succeeded()
    first_line = outcome.output.splitlines()[0]
    assert "by ptrace" in first_line and "CAP_SYS_ADMIN" in first_line


def test_root_is_told_of_lockdown(ctl, machine, compile_program):
    if "lockdown=confidentiality" not in shell(machine, "cat /proc/cmdline"):
        pytest.skip("it needs --machine x86_64 --append lockdown=confidentiality")
    outcome = watch_inside(ctl, [], "--", compile_program("attach/chains.c"), 1).succeeded()
    first_line = outcome.output.splitlines()[0]
    assert "by ptrace" in first_line and "lockdown=confidentiality" in first_line


def test_samples_that_skid_are_not_called_precise(ctl, compile_program, as_root):
    driver = compile_program("attach/careless_driver.c", "-shared", "-fPIC")
    words = ["profile", "--json", "--duration", 0.2, "-p"]
    target = ctl.waiting(compile_program("attach/chains.c"), 1)
    sanitizer = f"ASAN_OPTIONS={os.environ.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0"
    profiler = ctl.spawn("env", f"LD_PRELOAD={driver}", sanitizer, ctl.program, *words, target.pid)
    assert profiler.finish().succeeded().events[-1]["method"] == "cpu-clock"

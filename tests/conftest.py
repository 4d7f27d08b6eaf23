"""Fixtures that every test may use."""

import errno
import subprocess

import pytest

from guests.debian import SetupError
from guests.guest import Guest, prepare
from support import build, sanitizers
from support.ctl import Ctl
from support.machine import Host, HostAsI386
from support.service import Service


def pytest_addoption(parser):
    parser.addoption("--machine", metavar="ARCH", help="run programs in this emulated machine")
    parser.addoption("--append", default="", metavar="WORDS", help="add to its kernel's arguments")
    parser.addoption("--systemd", action="store_true", help="boot it with systemd as process 1")
    parser.addoption("--no-module", action="store_true", help="do not load our kernel module")
    parser.addoption("--cpus", type=int, default=2, metavar="N", help="give it N CPUs, not 2")


def pytest_sessionstart(session):
    """Prepares the emulated machine here, where no test's time limit applies."""
    if session.config.option.machine not in (None, "i386"):
        try:
            prepare(session.config.option.machine)
        except SetupError as error:
            pytest.exit(str(error))


@pytest.fixture(scope="session", autouse=True)
def sanitizer_reports():
    with sanitizers.collect_reports() as take_reports:
        yield take_reports
        reports = take_reports()
    assert not reports, reports


@pytest.fixture(autouse=True)
def no_sanitizer_report(request, sanitizer_reports):
    """Fails a test during which any of our processes wrote a report, whatever its exit status."""
    marker = request.node.get_closest_marker("unsanitized")
    if marker and build.IS_SANITIZED:
        pytest.skip(marker.args[0])
    yield
    if reports := sanitizer_reports():
        pytest.fail(reports, pytrace=False)


@pytest.fixture(scope="session")
def machine(request, tmp_path_factory):
    """Where programs run: the host, or with --machine one emulated machine for the whole run."""
    option = request.config.option
    if option.machine in (None, "i386"):
        yield HostAsI386() if option.machine else Host()
        return
    shares = [tmp_path_factory.getbasetemp(), request.config.invocation_params.dir]
    guest = Guest(
        option.machine, shares, option.append, option.systemd, not option.no_module, option.cpus
    )
    daemons = Ctl(guest)
    # Each private daemon would load the BPF program anew, which there takes many seconds.
    if guest.arch == "aarch64":
        assert "listening" in daemons.spawn(guest.program("debugd")).process.stderr.readline()
    yield guest
    daemons.close()
    print(guest.console())
    guest.close()


@pytest.fixture(scope="session")
def compile_program(tmp_path_factory, machine):
    """compile_program("threads.c", "-O0", compiler="clang") builds from tests/programs, once."""
    return build.Compiler(tmp_path_factory.mktemp("programs"), machine)


@pytest.fixture
def case(compile_program):
    """case("same", "-O0") builds from tests/programs/cases, by gcc."""
    return lambda name, *flags: compile_program(f"cases/{name}.c", *flags)


@pytest.fixture(params=["gcc", "clang"], name="build")
def case_by_each_compiler(request, compile_program):
    return lambda name, *flags: compile_program(f"cases/{name}.c", *flags, compiler=request.param)


@pytest.fixture
def on_host(machine):
    if not machine.is_host:
        pytest.skip("it needs the host's sockets, terminal, users or tools")


@pytest.fixture
def on_x86_host(machine):
    if not machine.is_host or machine.arch != "x86_64":
        pytest.skip("it needs an x86-64 host, and programs of that kind")


@pytest.fixture
def without_bpf(compile_program, on_x86_host):
    """The words that run a command with BPF forbidden."""
    return [compile_program("attach/forbid.c"), "bpf", errno.EPERM]


@pytest.fixture
def with_perf(machine, compile_program):
    if subprocess.run(machine.command([compile_program("opens_perf.c")])).returncode:
        pytest.skip("perf is forbidden to this user, as it is on a stock Debian")


@pytest.fixture
def with_sdtrig(machine):
    if machine.arch != "riscv64" or not machine.module:
        pytest.skip("it needs the Sdtrig module: make test-guests GUESTS=riscv64")


@pytest.fixture
def two_cpus(request):
    if request.config.option.cpus < 2:
        pytest.skip("it needs two CPUs")


@pytest.fixture
def ctl(machine):
    """Runs debugdctl, and ends whatever a test has left running."""
    runner = Ctl(machine)
    yield runner
    runner.close()


@pytest.fixture(scope="session")
def shared_service(machine, compile_program, tmp_path_factory):
    service = Service(machine, compile_program, tmp_path_factory.mktemp("staging"))
    yield service
    service.close()


@pytest.fixture
def service(shared_service):
    """A daemon that serves several users. What a test has left running is ended."""
    yield shared_service
    shared_service.runner.close()
    shared_service.runner.started.clear()

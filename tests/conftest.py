"""Fixtures that every test may use."""

import pytest

from support import build
from support.machine import Host


def pytest_addoption(parser):
    parser.addoption("--machine", metavar="ARCH", help="run programs in this emulated machine")


@pytest.fixture(scope="session")
def machine():
    """Where programs run: the host, or with --machine one emulated machine for the whole run."""
    return Host()


@pytest.fixture(scope="session")
def compile_program(tmp_path_factory, machine):
    """compile_program("threads.c", "-O0", compiler="clang") builds tests/programs/threads.c once."""
    return build.Compiler(tmp_path_factory.mktemp("programs"), machine)

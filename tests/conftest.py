"""Fixtures that every test may use."""

import pytest

from support import build


@pytest.fixture(scope="session")
def compile_program(tmp_path_factory):
    """compile_program("threads.c", "-O0", compiler="clang") builds tests/programs/threads.c once."""
    return build.Compiler(tmp_path_factory.mktemp("programs"))

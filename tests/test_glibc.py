"""The programs need nothing newer than glibc 2.34, which RHEL 9 has."""

import re
import subprocess

import pytest

from support.build import BUILD

OLDEST = (2, 34)


def versioned_symbols(path, defined):
    """The (name, version) of each glibc symbol that the file defines, or that it imports."""
    which = "--defined-only" if defined else "--undefined-only"
    listing = subprocess.check_output(["nm", "-D", which, path], text=True)
    found = re.findall(r"(\w+)@@?GLIBC_(\d+)\.(\d+)", listing)
    return [(name, (int(major), int(minor))) for name, major, minor in found]


@pytest.mark.parametrize("name", ["debugd", "debugdctl", "debugd-dap", "debugd-gdbserver"])
def test_a_program_imports_only_what_the_oldest_glibc_has(on_host, name):
    libraries = subprocess.check_output(["ldd", BUILD / name], text=True)
    old_enough = {
        symbol
        for library in re.findall(r"/\S+", libraries)
        for symbol, version in versioned_symbols(library, defined=True)
        if version <= OLDEST
    }
    # A newer glibc binds a call to its own latest version of the function, and its headers turn
    # strtol into __isoc23_strtol. The same source gets the old function from an older glibc.
    imported = {
        symbol.removeprefix("__isoc23_")
        for symbol, _ in versioned_symbols(BUILD / name, defined=False)
    }
    assert "__libc_start_main" in imported
    assert imported - old_enough == set()

"""GDB's own tests, from Debian's gdb-source, against our server: all that passes with the stock
gdbserver must pass. GDB_SUITE names other files to run, such as "gdb.base/break.exp"."""

import concurrent.futures
import os
import re
import subprocess
from pathlib import Path

import pytest

WATCHPOINT_FILES = """
    gdb.base/watchpoint.exp gdb.base/watchpoint-hw-hit-once.exp gdb.base/watchpoint-reuse-slot.exp
    gdb.base/watchpoint-unaligned.exp gdb.base/watchpoint-stops-at-right-insn.exp
    gdb.base/watchpoint-solib.exp gdb.base/watch-bitfields.exp gdb.base/watch-cond-infcall.exp
    gdb.base/watch-read.exp gdb.base/watch-vfork.exp gdb.threads/watchthreads.exp
    gdb.threads/wp-replication.exp gdb.threads/watchpoint-fork.exp"""
FLAGS = '-nw -nx -iex "set height 0" -iex "set width 0" -iex "set debuginfod enabled off"'


@pytest.fixture(scope="module")
def suite(machine, tmp_path_factory):
    if not machine.is_host or machine.arch != "x86_64":
        pytest.skip("runs on an x86-64 host")
    archives = list(Path("/usr/src").glob("gdb.tar.*"))
    assert archives, "install gdb-source and dejagnu"
    folder = tmp_path_factory.mktemp("gdb")
    unpack = ["tar", "-C", folder, "-xf", archives[0], "--wildcards", "*/gdb/testsuite"]
    subprocess.run(unpack, check=True)
    return next(folder.glob("*/gdb/testsuite"))


def run(suite, folder, server, name):
    """The names of what passed and of what did not."""
    folder.mkdir()
    settings = {f"{kind}_triplet": "x86_64-pc-linux-gnu" for kind in ("host", "build", "target")}
    settings.update(srcdir=suite, objdir=folder, tool="gdb", enable_libctf="no")
    lines = [f"set {key} {{{value}}}" for key, value in settings.items()]
    lines.append("source $srcdir/lib/append_gdb_boards_dir.exp")
    (folder / "site.exp").write_text("\n".join(lines))
    options = ["--target_board=native-stdio-gdbserver", "GDB=/usr/bin/gdb", f"GDBSERVER={server}"]
    subprocess.run(["runtest", *options, f"INTERNAL_GDBFLAGS={FLAGS}", name], cwd=folder)
    summary = (folder / "gdb.sum").read_text(errors="replace")
    kinds = ("PASS", "FAIL|ERROR|UNRESOLVED|UNTESTED|UNSUPPORTED")
    # Names differ in their folder, and in how many watchpoints the server allows.
    summary = re.sub(
        f"{re.escape(str(folder))}| out of [0-9]+|(?<=watch_count)=[0-9]+", "", summary
    )
    return [set(re.findall(f"^(?:{kind}): (.*)", summary, re.M)) for kind in kinds]


@pytest.mark.parametrize("name", os.environ.get("GDB_SUITE", WATCHPOINT_FILES).split())
def test_file(machine, suite, tmp_path, name):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        stock = pool.submit(run, suite, tmp_path / "stock", "/usr/bin/gdbserver", name)
        passed, failed = run(suite, tmp_path / "ours", machine.program("debugd-gdbserver"), name)
    passed_with_stock, failed_with_stock = stock.result()
    assert passed_with_stock
    assert not passed_with_stock - passed
    assert not failed - failed_with_stock

"""Runs real editors with the configurations that docs/ide.md gives for them."""

import json
import os
import re
import shutil
import subprocess
import zipfile
from xml.etree import ElementTree

import pytest

from support.build import BUILD, ROOT
from support.editor import SOURCES, line_of


def test_the_vs_code_extension_is_packaged(tmp_path):
    subprocess.run(["make", "-s", "-C", ROOT, "vsix", f"BUILD={tmp_path}"], check=True)
    with zipfile.ZipFile(tmp_path / "debugd.vsix") as package:
        manifest = json.loads(package.read("extension/package.json"))
        described = ElementTree.fromstring(package.read("extension.vsixmanifest"))
        assert "[Content_Types].xml" in package.namelist()
    assert described.find(".//{*}Identity").get("Version") == manifest["version"]
    [debugger] = manifest["contributes"]["debuggers"]
    command = [debugger["program"], *debugger["args"], "--help"]
    assert b"Debug Adapter" in subprocess.check_output(command, env={"PATH": str(BUILD)})
    # VS Code shows no error for an adapter that just exits.
    (tmp_path / "cat").symlink_to("/bin/cat")
    refusal = subprocess.check_output(command, input=b"\n", env={"PATH": str(tmp_path)})
    header, body = refusal.split(b"\r\n\r\n")
    assert int(header.split()[1]) == len(body) and "PATH" in json.loads(body)["message"]


def documented(language, path):
    page = (ROOT / "docs/ide.md").read_text()
    path.write_text(re.search(f"```{language}\n(.*?)```", page, re.S)[1])
    return path


def assert_debugs(command, compile_program):
    """The editor is to stop at a line, step, and run to a write of `sold`."""
    program, start = compile_program(SOURCES / "shop.c", "-O0"), line_of("shop.c", "/* opens */")
    shown = subprocess.check_output(
        [*command, program, SOURCES / "shop.c", str(start)],
        env={**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}"},
        text=True,
    )
    after_write = line_of("shop.c", "/* sells */") + 1
    assert shown.split() == [f"shop:{start}", f"shop:{start + 1}", f"sell:{after_write}"]


def test_neovim_with_nvim_dap(compile_program, machine, tmp_path):
    if not machine.is_host or "NVIM_DAP" not in os.environ:
        pytest.skip("Debian has no nvim-dap: set NVIM_DAP to a copy, and have Neovim 0.10 on PATH")
    command = ["nvim", "--clean", "--cmd", f"set runtimepath+={os.environ['NVIM_DAP']}", "-l"]
    set_up = documented("lua", tmp_path / "init.lua")
    assert_debugs([*command, ROOT / "tests/dap/session.lua", set_up], compile_program)


def test_emacs_with_dape(compile_program, machine, tmp_path):
    has_dape = ["emacs", "--batch", "--eval", "(progn (package-initialize) (require 'dape))"]
    if not machine.is_host or not shutil.which("emacs") or subprocess.run(has_dape).returncode:
        pytest.skip("needs Emacs with dape on the host: elpa-dape, from Debian 13 on")
    set_up = documented("elisp", tmp_path / "init.el")
    command = ["emacs", "--batch", "-l", set_up, "-l", ROOT / "tests/dap/session.el"]
    assert_debugs(command, compile_program)

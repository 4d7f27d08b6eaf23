"""Where the built programs are, and compiling the programs that tests watch."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILD", "build")
# `make test-sanitized` sets SANITIZED, and the tests then run the builds with ASan and UBSan.
IS_SANITIZED = bool(os.environ.get("SANITIZED"))
UNDER_TEST = BUILD / "checked" if IS_SANITIZED else BUILD
TOOLS = BUILD / "checked/tests/tools"
PROGRAMS = ROOT / "tests/programs"
I386 = ("-m32", "-idirafter", "/usr/include/x86_64-linux-gnu")


class Compiler:
    def __init__(self, directory, machine):
        self.directory = directory
        self.machine = machine
        self.built = {}

    def __call__(self, source, *flags, compiler="gcc"):
        if compiler.startswith("clang") and self.machine.arch == "alpha":
            import pytest  # not at the top: the stress test uses this file where there is none

            pytest.skip("clang has no Alpha target")
        key = (source, flags, compiler)
        if key not in self.built:
            output = self.directory / str(len(self.built)) / Path(source).stem
            output.parent.mkdir(exist_ok=True)
            command = [*self.machine.tool(compiler), "-g", "-O2", "-pthread", "-D_GNU_SOURCE"]
            subprocess.run([*command, PROGRAMS / source, *flags, "-o", output], check=True)
            self.built[key] = output
        return self.built[key]

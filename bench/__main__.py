"""Runs `measure(bench)` of each bench/measure_NAME.py, or of those named, and prints one table."""

import importlib
import sys
import tempfile
import traceback
from pathlib import Path

from bench.harness import Bench


def main() -> int:
    found = sorted(Path(__file__).parent.glob("measure_*.py"))
    failed = False
    print("| Job | debugd | Beside | Theirs | Ratio | Goal |\n|---|---|---|---|---|---|")
    for name in sys.argv[1:] or [path.stem.removeprefix("measure_") for path in found]:
        with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
            try:
                importlib.import_module(f"bench.measure_{name}").measure(Bench(Path(scratch)))
            except Exception:
                traceback.print_exc()
                failed = True
    return failed


sys.exit(main())

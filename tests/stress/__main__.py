"""The long run of the stress test, and the way to repeat one seed: `make stress`."""

import argparse
import contextlib
import fnmatch
import itertools
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from guests.guest import Guest
from stress.check import Failure, require
from stress.emulated import prepare_guest
from stress.plan import RISCV_SETUPS, SETUPS, make_plan, repeat_command
from stress.runner import Runner
from support.sanitizers import collect_reports


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make stress STRESS_FLAGS=", description=__doc__)
    parser.add_argument("--minutes", type=float, default=20, help="how long to run (default 20)")
    parser.add_argument("--seed", type=int, help="repeat this seed, instead of trying new ones")
    parser.add_argument("--runs", type=int, help="stop after this many runs")
    parser.add_argument("--setup", default="*", help="a pattern, such as 'watch-pages-*-attach'")
    parser.add_argument("--actions", help="use these actions, with commas between them")
    parser.add_argument("--without", default="", help="leave these actions out")
    parser.add_argument("--machine", choices=["riscv64"], help="run in this emulated machine")
    parser.add_argument("--programs", type=Path, help=argparse.SUPPRESS)  # given inside that
    return parser.parse_args()


def run_in_machine(name: str) -> int:
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Guest(name, [Path(folder)])) as guest,
    ):
        return subprocess.run([*prepare_guest(guest, Path(folder)), *sys.argv[1:]]).returncode


def main() -> int:
    options = parse_options()
    if options.machine and not options.programs:
        return run_in_machine(options.machine)
    setups = RISCV_SETUPS if options.machine else SETUPS
    setups = [each for each in setups if fnmatch.fnmatch(str(each), options.setup)]
    setups = [each for each in setups if os.geteuid() == 0 or not each.needs_root]
    if not setups:
        sys.exit(f"no setup that this user can run matches {options.setup}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up
    random.shuffle(setups)
    first = random.randrange(10**8)
    seeds = itertools.count(first) if options.seed is None else itertools.repeat(options.seed)
    runs = hits = failures = 0
    start = time.monotonic()
    with (
        contextlib.closing(Runner(options.programs)) as runner,
        collect_reports() as take_reports,
        contextlib.suppress(KeyboardInterrupt),
    ):
        for seed, setup in zip(seeds, itertools.cycle(setups)):
            if runs == options.runs or time.monotonic() - start > 60 * options.minutes:
                break
            plan = make_plan(seed, setup, runner.actions)
            actions = plan.actions if options.actions is None else options.actions.split(",")
            plan.actions = [name for name in actions if name not in options.without.split(",")]
            try:
                try:
                    hits += runner.run(plan)
                finally:
                    require(not (reports := take_reports()), reports)
            # A ValueError means that the target's log or our output is damaged.
            except (Failure, ValueError) as failure:
                failures += 1
                kept = shutil.move(runner.files, f"{runner.folder}-failure{failures}")
                print(f"FAILED: {failure}\n  files: {kept}\n  repeat: {repeat_command(plan)}\n")
                sys.stdout.flush()
            runs += 1
    minutes = (time.monotonic() - start) / 60
    print(f"{runs} runs in {minutes:.1f} minutes, {hits} hits checked, {failures} failed")
    return 1 if failures else 0


sys.exit(main())

"""Scores `why`, ASan and valgrind on the set of known bugs, and times `why` beside valgrind."""

import sys
import time
from collections.abc import Iterator

from bench.harness import BUILD, DEBUGDCTL, ROOT, Bench, Row

sys.path.append(str(ROOT / "tests"))
from bugs.bug import BUILDS, Case, marked_lines  # noqa: E402
from bugs.planted import PLANTED_BUGS, PlantedBug  # noqa: E402
from bugs.small import SMALL_BUGS, SmallBug  # noqa: E402

FOLDER = BUILD / "bench/bugs"
VALGRIND = ["valgrind", "-q", "--track-origins=yes", "--num-callers=40"]
ASAN = ["env", "ASAN_OPTIONS=detect_leaks=0:handle_abort=1:fast_unwind_on_malloc=0"]

Bug = SmallBug | PlantedBug


def failing_cases(bugs: list[Bug]) -> Iterator[tuple[Bug, tuple[str, str], Case]]:
    for bug in bugs:
        for build in BUILDS:
            case = bug.build(FOLDER, *build)
            if case.fails():
                yield bug, build, case


def add_score(bench: Bench, job: str, ours: list[bool], peer: str, theirs: list[bool]) -> None:
    share, other = (100 * sum(results) / len(results) for results in (ours, theirs))
    bench.add(Row(job, share, "%", peer, other, goal="90 %", met=share >= 90))


def measure_scores(bench: Bench, title: str, bugs: list[Bug]) -> None:
    """The other tools run on gcc's builds only, since valgrind 3.19 cannot read clang's DWARF 5.
    Bugs for which nobody is to blame have no line for them to name."""
    answers, ours, asan, valgrind = [], [], [], []
    for bug, build, case in failing_cases(bugs):
        answers.append(case.ask_why(DEBUGDCTL))
        if not answers[-1].is_right:
            print(answers[-1], file=sys.stderr)
        if build[0] == "gcc" and case.guilty:
            checked = bug.build(FOLDER, *build, "-fsanitize=address")
            ours.append(answers[-1].is_right)
            asan.append(checked.is_named_in_report(checked.run(*ASAN).stderr))
            valgrind.append(case.is_named_in_report(case.run(*VALGRIND).stderr))

    right = 100 * sum(answer.is_right for answer in answers) / len(answers)
    job = f"why: right on {len(bugs)} {title}, in the {len(answers)} builds that fail"
    bench.add(Row(job, right, "%", goal="90 %", met=right >= 90))
    wrong = sum(answer.is_certain_and_wrong for answer in answers)
    bench.figure(f"why: a wrong line named as certain, on the {title}", wrong, "builds", 0)
    job = f"why: the guilty line named, in {len(ours)} builds of the {title} by gcc"
    add_score(bench, job, ours, "ASan, after a rebuild", asan)
    add_score(bench, job, ours, "valgrind", valgrind)


def measure_time(bench: Bench) -> None:
    source = ROOT / "bench/programs/allocations.c"
    program = str(bench.compile(source.name))
    case = Case(source.stem, "use after free", [program], marked_lines(source), {source.name})
    start = time.monotonic()
    answer = case.ask_why(DEBUGDCTL)
    ours = time.monotonic() - start
    if not answer.is_right:
        raise RuntimeError(str(answer))
    theirs = bench.run("valgrind", "-q", program, status=None).seconds
    job = f"why: all {answer.verdict['runs']} runs of a program with 30 million allocations"
    bench.faster(job, ours, "valgrind's one run", theirs, "s", 10)


def measure(bench: Bench) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    measure_scores(bench, "small bugs", [*SMALL_BUGS])
    measure_scores(bench, "bugs in real programs", [*PLANTED_BUGS])
    measure_time(bench)

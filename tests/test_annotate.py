"""Type tracking, through `debugdctl annotate` and against the truth."""

import collections
import json
import random
import re
import subprocess
from pathlib import Path

import pytest

from support.build import PROGRAMS, TOOLS, UNDER_TEST
from support.objdump import PORTS
from support.replay import cross_compile, replay

PYTHON = "/usr/bin/python3"
TYPELESS = ("register save", "stack canary")


def run(*arguments):
    return subprocess.run(
        [UNDER_TEST / "debugdctl", "annotate", *arguments], capture_output=True, text=True
    )


def annotate(*arguments):
    result = run("--json", *arguments)
    assert result.returncode == 0, result.stderr
    *accesses, summary = map(json.loads, result.stdout.splitlines())
    assert summary["event"] == "summary" and summary["accesses"] == len(accesses)
    assert all(access["type"] or access["reason"] for access in accesses)
    return accesses


def build(tmp_path, arch, compiler, source, *flags):
    triplet, output = PORTS[arch].triplet, tmp_path / "built"
    command = [f"{triplet}-gcc"] if compiler == "gcc" else ["clang-19", "-target", triplet]
    subprocess.run([*command, "-g", "-O2", *flags, PROGRAMS / source, "-o", output], check=True)
    return output


def members_by_function(accesses):
    members = collections.defaultdict(set)
    for access in accesses:
        if access["type"] and not access.get("got"):
            for field in {access["field"], access.get("last_field", access["field"])}:
                members[access["function"]].add(f"{access['type']} {field}".strip())
    return members


EXPECTED = {
    "nested": {"struct conn peer.port"},
    "loaded_pair": {
        "struct conn in",
        "struct conn out",
        "struct buffer used",
        "struct buffer totals[2]",
    },
    "from_call": {"struct conn refs"},
    "indexed": {"struct buffer slots[].value", "struct buffer totals[]"},
    "atomic": {"struct conn refs"},
    "global": {"struct peer host"},
    "thread_local_timer": {"struct timer when"},
    "in_union": {"struct conn last.rate"},
    "reused_slot": {"struct timer when", "struct link previous"},
    "either": set(),
    "beyond": set(),
}


@pytest.mark.parametrize("linking", ["-pie", "-no-pie", "-shared"])
@pytest.mark.parametrize(
    "arch, compiler",
    [("x86_64", "clang"), ("arm64", "clang")]
    + [(arch, "gcc") for arch in ("x86_64", "arm64", "riscv64", "ppc64le")],
)
def test_members_are_named(tmp_path, arch, compiler, linking):
    flags = [linking, "-fno-pic" if linking == "-no-pie" else "-fPIC", "-fstack-protector-strong"]
    # A newer linker leaves no relocation that says which thread-local such a call is for.
    flags += ["-fPIE"] * ((arch, linking) == ("riscv64", "-pie"))
    flags += ["-mno-outline-atomics"] * (arch == "arm64")
    accesses = annotate(build(tmp_path, arch, compiler, "typed_world.c", *flags), *EXPECTED)
    members = members_by_function(accesses)
    members["thread_local_timer"].discard("double")  # its argument, spilled
    assert {function: members[function] for function in EXPECTED} == EXPECTED
    reasons = {access.get("reason") for access in accesses if access["function"] == "reused_slot"}
    assert reasons == {None, *TYPELESS}


@pytest.mark.parametrize("arch", ["ppc64", "alpha"])
def test_other_architectures(tmp_path, arch):
    wanted = {name: EXPECTED[name] for name in ("loaded_pair", "from_call", "indexed", "atomic")}
    assert (
        members_by_function(annotate(build(tmp_path, arch, "gcc", "typed_world.c"), *wanted))
        == wanted
    )


@pytest.mark.parametrize("arch", ["x86_64", "arm64"])
def test_kernel(tmp_path, arch):
    flags = ["-nostdlib", "-static", "-fno-pic", "-Wl,--entry=own_pid,--unique=.data..percpu"]
    members = members_by_function(annotate(build(tmp_path, arch, "gcc", "tiny_kernel.c", *flags)))
    assert "struct task_struct pid" in members["own_pid"]
    assert members["count_switch"] == {"struct runqueue switches"}


def verdicts(program, accesses):
    judged = subprocess.run(
        [TOOLS / "truth", program], input=accesses, capture_output=True, text=True, check=True
    )
    found = collections.defaultdict(list)
    for line in judged.stdout.splitlines():
        found[line.split()[0]].append(line)
    return found


def step(count, *command):
    return subprocess.run(
        [TOOLS / "accesses", str(count), *command], capture_output=True, text=True, check=True
    ).stdout


def check_world(found):
    assert found["wrong"] == []
    assert len(found["right"]) > 50 and len(found["right"]) > 8 * len(found["unnamed"]), found[
        "unnamed"
    ]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("level", ["-O0", "-O2", "-O3"])
def test_names_are_true(tmp_path, compiler, level):
    program = tmp_path / "world"
    subprocess.run([compiler, "-g", level, PROGRAMS / "typed_world.c", "-o", program], check=True)
    check_world(verdicts(program, step(100_000, program, "stop")))


@pytest.mark.parametrize("arch", ["arm64", "riscv64", "ppc64le"])
def test_names_are_true_under_qemu(tmp_path, arch):
    program = cross_compile(arch, "typed_world.c", tmp_path / "world")
    check_world(verdicts(program, replay(arch, program)[0]))


def test_names_are_true_in_python():
    script = "import os; os.kill(os.getpid(), 19); exec('class C(dict): x = sorted({1: 2.5})')"
    found = verdicts(PYTHON, step(100_000, PYTHON, "-ISc", script))
    # The allocator passes off its table of pointers as pool headers, on purpose.
    wrong = [line for line in found["wrong"] if not re.search(r"usedpools|pools\.used", line)]
    assert len(found["right"]) > 400 and len(wrong) < len(found["right"]) / 200, wrong


def test_most_of_the_python_interpreter_is_named():
    accesses = annotate(PYTHON, "_PyEval_EvalFrameDefault")
    typed = [access for access in accesses if access.get("reason") not in TYPELESS]
    # In Debian 12's Python 3.11, 97% are named. Debian 13's 3.13 is a harder case.
    share = 0.95 if Path(PYTHON).resolve().name == "python3.11" else 0.8
    assert sum(bool(access["type"]) for access in typed) > share * len(typed) > 2000


def test_members_are_named_where_gcc_gives_up_on_variables(tmp_path):
    program = build(tmp_path, "x86_64", "gcc", "typed_world.c", "-fno-var-tracking")
    wanted = {name: EXPECTED[name] for name in ("nested", "loaded_pair", "from_call", "indexed")}
    assert members_by_function(annotate(program, *wanted)) == wanted
    assert not any(a["type"] for a in annotate(program) if a["insn"] in ("push %rbx", "push %rbp"))


def test_pointers_are_followed_through_a_vector(tmp_path):
    accesses = annotate(build(tmp_path, "x86_64", "gcc", "typed_world.c"), "through_vector")
    assert "struct buffer used" in members_by_function(accesses)["through_vector"]


def test_text_and_one_address(tmp_path):
    program = build(tmp_path, "x86_64", "gcc", "typed_world.c")
    store = annotate(program, "nested")[0]
    assert (store["offset"], store["size"]) == (12, 2)
    assert annotate(program, store["pc"].upper()) == [store]
    text = run(program, "nested", "from_call").stdout
    assert "struct conn  peer.port" in text and "<find_conn>" in text and "named 2 of" in text


def test_refusals(tmp_path):
    program = build(tmp_path, "x86_64", "gcc", "typed_world.c")
    inside = hex(int(annotate(program, "nested")[0]["pc"], 16) + 1)
    subprocess.run(["strip", program, "-o", tmp_path / "stripped"], check=True)
    (tmp_path / "cut").write_bytes(program.read_bytes()[:9000])
    for arguments, status, words in [
        ([tmp_path / "cut"], 1, "cut short"),
        ([], 2, "name the program"),
        ([tmp_path / "absent"], 1, "No such file"),
        ([__file__], 1, "not an ELF file"),
        ([tmp_path / "stripped"], 1, "debug info"),
        ([program, "nestde"], 1, "nested"),
        ([program, "world"], 1, "not a function"),
        ([program, "0x1"], 1, "in no function"),
        ([program, inside], 1, "middle of an instruction"),
    ]:
        result = run(*arguments)
        assert (result.returncode, result.stdout) == (status, "") and words in result.stderr


@pytest.mark.parametrize("arch", ["x86_64", "arm64"])
def test_damaged_files_do_no_harm(tmp_path, arch):
    """Under the sanitizers, with bytes of the code and of the debug info changed at random."""
    program, generator = build(tmp_path, arch, "gcc", "typed_world.c"), random.Random(1)
    pcs = "".join(f"{access['pc']} 0 0\n" for access in annotate(program))
    whole = program.read_bytes()
    used = [at for at in range(2048, len(whole)) if whole[at]]
    for _ in range(20):
        damaged = bytearray(whole)
        for at in generator.sample(used, 12):
            damaged[at] = generator.choice([0, 255, generator.randrange(256)])
        program.write_bytes(damaged)
        result = subprocess.run(
            [TOOLS / "truth", program],
            input=pcs,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=60,
        )
        assert result.returncode in (0, 2), result.stderr

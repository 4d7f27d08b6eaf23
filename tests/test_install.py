"""An installed tree works wherever it is put, with its manual and its completion."""

import shlex
import subprocess

import pytest

from support.build import BUILD, ROOT

OVERFLOW = BUILD / "examples/overflow"


def make(target, destination):
    words = [target, f"BUILD={BUILD.relative_to(ROOT)}", f"DESTDIR={destination}", "PREFIX=/opt"]
    subprocess.run(["make", "-C", ROOT, *words], check=True)


@pytest.fixture(scope="module")
def tree(machine, tmp_path_factory):
    if not machine.is_host:
        pytest.skip("it installs the host's build")
    destination = tmp_path_factory.mktemp("install") / "é tree"
    make("install", destination)
    yield destination / "opt"
    make("uninstall", destination)
    assert not [path for path in destination.rglob("*") if path.is_file()]


def output(*argv):
    return subprocess.run(argv, capture_output=True, text=True, check=True).stdout


def test_it_does_the_main_job(tree):
    assert "copy_word" in output(
        tree / "bin/debugdctl", "watch", "account.is_admin", "--", OVERFLOW
    )


def test_each_program_has_a_manual(tree):
    for program in (tree / "bin").iterdir():
        (page,) = tree.glob(f"share/man/man?/{program.name}.?")
        assert f"\n{program.name} " in page.read_text().replace("\\-", "-")[:200]


@pytest.mark.parametrize(
    "line, index, expected",
    [
        ("wa", 1, "watch"),
        ("watch --foll", 2, "--follow"),
        ("watch --engine pt", 3, "ptrace"),
        (f"watch acco -- {shlex.quote(str(OVERFLOW))}", 2, "account"),
        (f"break log_ -- {shlex.quote(str(OVERFLOW))}", 2, "log_in"),
        ("watch last_command_exit_v -p $$", 2, "last_command_exit_value"),
        ("watch x -p $$", 4, "$$"),
    ],
)
def test_bash_completes(tree, line, index, expected):
    script = f"""
        source "$1/share/bash-completion/completions/debugdctl"
        COMP_WORDS=("$1/bin/debugdctl" {line}) COMP_CWORD={index}
        _debugdctl
        echo {expected} "${{COMPREPLY[0]}}"
    """
    wanted, offered = output("bash", "-c", script, "bash", tree).split()
    assert offered == wanted

"""An installed tree works wherever it is put, with its manual, its plug-in and its completion."""

import os
import pty
import re
import shlex
import subprocess

import pytest

from support.build import BUILD, ROOT

OVERFLOW = BUILD / "examples/overflow"
# Each loads the completion as its users do, and has Ctrl-X Ctrl-X print the line.
SHELLS = {
    "bash --norc": """XDG_DATA_DIRS=$TREE/share
        . /usr/share/bash-completion/bash_completion
        bind -x '"\\C-x\\C-x": printf "<%s>\\n" "$READLINE_LINE"; READLINE_LINE='""",
    "zsh -f": """fpath=($TREE/share/zsh/site-functions $fpath); autoload compinit; compinit -D -u
        show() { printf '<%s>\\n' $BUFFER; BUFFER= }; zle -N show; bindkey -e '^X^X' show""",
}


def make(target, destination):
    words = [target, f"BUILD={BUILD.relative_to(ROOT)}", f"DESTDIR={destination}", "PREFIX=/opt"]
    subprocess.run(["make", "-C", ROOT, *words], check=True)


def output(*argv):
    return subprocess.run(argv, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.fixture(scope="module")
def tree(machine, tmp_path_factory):
    if not machine.is_host:
        pytest.skip("it installs the host's build")
    destination = tmp_path_factory.mktemp("install") / "é tree"
    make("install", destination)
    yield destination / "opt"
    make("uninstall", destination)
    assert not [path for path in destination.rglob("*") if not path.is_dir()]


def test_it_does_the_main_job(tree):
    ctl = tree / "bin/debugdctl"
    assert "copy_word" in output(ctl, "watch", "account.is_admin", "--", OVERFLOW)


def test_the_unit_names_the_daemon_without_the_staging_folder(tree):
    unit = (tree / "lib/systemd/system/debugd.service").read_text()
    assert 'ExecStart="/opt/bin/debugd"' in unit


def test_the_gdb_plug_in_finds_its_server(tree):
    commands = [f"source {tree}/share/debugd/debugd-gdb.py", "break main", "debugd run"]
    commands += ["debugd watch account.is_admin", "continue"]
    shown = output("gdb", "-nx", "-batch", *(f"-ex={each}" for each in commands), OVERFLOW)
    assert "copy_word" in shown


def test_each_program_has_a_manual(tree):
    for program in (tree / "bin").iterdir():
        (page,) = tree.glob(f"share/man/man?/{program.name}.?")
        assert f"\n{program.name} " in page.read_text().replace("\\-", "-")[:200]


def test_the_debian_package_has_the_programs_version(tree):
    version = output(tree / "bin/debugd", "--version").split()[-1]
    assert (ROOT / "packaging/debian/changelog").read_text().startswith(f"debugd ({version}) ")


@pytest.fixture(scope="module", params=SHELLS)
def complete(request, tree, tmp_path_factory):
    """Types a line on a terminal, with Tab in place of its |. Returns the completed line."""
    home = tmp_path_factory.mktemp("home")
    (home / "setup").write_text(SHELLS[request.param])
    (home / "a-file").touch()
    environment = {"PATH": f"{tree}/bin:{os.environ['PATH']}", "TREE": tree, "HOME": home}
    ours, theirs = pty.openpty()
    shell = subprocess.Popen(
        ["setsid", "--ctty", *request.param.split()],
        **dict.fromkeys(["stdin", "stdout", "stderr"], theirs),
        env={**environment, "TERM": "vt100", "LANG": "C.UTF-8"},
        cwd=home,
    )
    os.close(theirs)

    def press(keys, answer):
        os.write(ours, keys.encode())
        shown = b""
        while not (found := re.search(answer, shown, re.DOTALL)):
            shown += os.read(ours, 4096)
        return found[1].decode()

    def complete(line):
        before, after = line.split("|")
        keys = f"debugdctl {before}{after}" + "\x02" * len(after) + "\t\x18\x18"
        return " ".join(press(keys, rb"<debugdctl (.*)>").split())

    press(". ./setup; PS1=re''ady\n", b"(ready)")
    yield complete
    os.close(ours)
    shell.wait()


@pytest.mark.parametrize(
    "line, added",
    [
        ("wa|", "tch"),
        ("--json -p 1 bre|", "ak"),
        ("watch --foll|", "ow"),
        ("watch --engine pt|", "race"),
        ("watch --access=r|", "ead"),
        ("watch acco| -- PROGRAM", "unt"),
        ("break log_| -- PROGRAM", "in"),
        ("watch x --at=log_| -- PROGRAM", "in"),
        ("annotate PROGRAM log_|", "in"),
        ("watch x -p PID-ta|", "rget"),
        ("watch last_command_exit_v| -p PID", "alue"),
        ("watch --pid=PID-target last_command_exit_v|", "alue"),
        ("watch x -o a-f|", "ile"),
        ("watch x -- ./a-f|", "ile"),
        ("watch x -n acco| -- PROGRAM", ""),
    ],
)
def test_the_shell_completes(complete, ctl, line, added):
    # A name of its own, so that no other process can be meant.
    target = ctl.spawn("bash", "-c", "printf $$-target >/proc/$$/comm; echo ready; read")
    target.read_until("ready")
    line = line.replace("PID", str(target.pid)).replace("PROGRAM", shlex.quote(str(OVERFLOW)))
    assert complete(line) == line.replace("|", added)


def test_pids_are_offered(tree):
    helper, pid = tree / "share/debugd/debugd-complete", str(os.getpid())
    assert pid in output(helper, "3", "debugdctl", "watch", "-p", pid[:-1]).split()

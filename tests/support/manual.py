"""The commands in the manual's `sh` and `console` blocks, and running them as a reader would."""

import re
import subprocess
from dataclasses import dataclass

import pytest

from support.build import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

# The only commands that are not run from the page.
EXCUSED = {
    r"make test(-guests)?": ".ci/run runs it, and this test is a part of it",
    r"sudo make install": "the `service` fixture installs from the host: a machine has no compiler",
    r"sudo (apt-get install dkms .*|make install-dkms|dkms install .*|modprobe debugd_sdtrig)": (
        "the RISC-V machine has neither a network nor a compiler; the host builds its module"
    ),
}
NEEDS_SYSTEM = re.compile(
    r"systemctl|systemd-|journalctl|varlinkctl|debugdctl (list|slots|remove)"
    r"|debugdctl (watch|break) (?!.* (-p|--) )"
)
BOOTS_MACHINES = re.compile(r"guests|--machine")
SLOW = [pytest.mark.slow, pytest.mark.timeout(3000)]

# Shell code that stands in for the reader's Ctrl-C, and for the programs that Debian lacks.
READER = r"""
exec 2>&1
set -o pipefail
trap exit ERR
trap 'kill $(jobs -p) 2>&- || :' EXIT
debugdctl() {
    # What would run until Ctrl-C ends at its second hit.
    [[ ! $1 =~ ^(watch|break)$ || " $* " =~ \ (--|-n|--duration)\  ]] || set -- "$@" -n 2
    command debugdctl "$@" || [[ $? == 139 && $* == *./crash ]]
}
build/debugdctl() { debugdctl "$@"; }
code() { [[ $1 == --install-extension ]] && python3 -m zipfile --test "$2"; }
"""


@dataclass
class Block:
    name: str
    language: str
    commands: list[str]
    shown: list[str]

    @property
    def script(self):
        excused = re.compile(f"({'|'.join(EXCUSED)})( +#.*)?")
        return "\n".join(each for each in self.commands if not excused.fullmatch(each))


def fences(page):
    """The language and the text of each block."""
    return re.findall(r"^ *```(.*)\n((?s:.*?))^ *```$", page.read_text(), re.MULTILINE)


def parse(name, language, text):
    block = Block(name, language, [], [])
    for line in re.sub(r"\\\n|(?<=\|)\n", " ", text).splitlines():
        if language == "sh" or line.startswith("$ "):
            block.commands.append(line.removeprefix("$ "))
        elif line.startswith("(gdb) "):
            block.commands[-1] += " -batch -ex '{}'".format(line[6:].replace("'", "'\\''"))
        elif line:
            block.shown.append(line)
    return block


def blocks(need_system):
    """Test parameters: the blocks that need systemd or a system-wide watch, or all the others."""
    found = [
        parse(f"{page.stem}-{number}", language, text)
        for page in PAGES
        for number, (language, text) in enumerate(fences(page), 1)
        if language in ("sh", "console")
    ]
    return [
        pytest.param(
            block,
            id=block.name,
            marks=SLOW if BOOTS_MACHINES.search(block.script) else [],
        )
        for block in found
        if bool(NEEDS_SYSTEM.search(block.script)) == need_system
    ]


def shape(line, is_invented):
    """A line without what differs between runs. The manual makes up the details of `server`."""
    if is_invented:
        line = re.sub(r'"\w+"|\w+\.c:|-?\b(0x)?[0-9][0-9a-f]*|(?<=thread)s', "", line)
    line = re.sub(
        r"0x[0-9a-f]{6,}|\+[0-9.]+s|\d+ runs, [0-9.]+ s|(thread|process|in|filtered\":) ?\d+",
        "N",
        line,
    )
    return re.sub(r"\d+(, \d+)+, \.\.\. last \d+|\(uncertain\)", "", line).split()


def run(block, target, address, setting, **options):
    """`target` is a `server forever` that has printed `address`. `setting` is shell code that
    prepares the scene, and `options` are for subprocess.run."""
    # By its pid, since a process that is not ours may have that name too.
    script = re.sub(r"(?<=-p )server\b|\b4711\b", str(target.pid), block.script)
    script = re.sub(r"0x4040[0-9a-f]{2}\b", address, script)
    argv = target.machine.command(["bash", "-c", f"{READER}{setting}\n{script}"])
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)
    story = f"{script}\n{done.stdout}"
    assert done.returncode == 0, story
    is_invented = bool(re.search(r"(-p |\./)server\b|\b4711\b", f"{block.script} {block.shown}"))
    printed = (shape(line, is_invented) for line in done.stdout.splitlines())
    for line in block.shown:
        is_instruction = re.search("%[a-z]", line)
        assert is_instruction or shape(line, is_invented) in printed, f"no {line} in\n{story}"

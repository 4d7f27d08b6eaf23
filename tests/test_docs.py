"""The manual's commands run, and print what it shows. Its links lead somewhere."""

import os
import re
import subprocess

import pytest

from support.build import BUILD, ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SESSIONS = [
    pytest.param(block, id=f"{page.stem}-{number}")
    for page in (ROOT / "README.md", ROOT / "docs/recipes.md")
    for number, block in enumerate(re.findall(r"```console\n(.*?)```", page.read_text(), re.DOTALL))
]


def shape(line):
    """A line without what differs between runs."""
    line = re.sub(r"0x[0-9a-f]{6,}|\+[0-9.]+s|(thread|process|in|filtered\":) ?\d+", "N", line)
    return re.sub(r"\d+(, \d+)+, \.\.\. last \d+|\(uncertain\)", "", line).split()


@pytest.mark.parametrize("session", SESSIONS)
def test_a_session_prints_what_the_manual_shows(machine, session):
    if not machine.is_host or machine.arch != "x86_64":
        pytest.skip("the manual shows an x86-64 host")
    lines = session.splitlines()
    script = "\n".join(line[2:] for line in lines if line.startswith("$ "))
    run = subprocess.run(
        ["bash", "-c", script],
        cwd=BUILD / "examples",
        env={**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    printed = iter(map(shape, run.stdout.splitlines()))
    for line in lines:
        assert line.startswith("$ ") or shape(line) in printed, run.stdout + run.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_options_exist(machine, page):
    text = page.read_text()
    for link in re.findall(r"\]\(([^)#:]+)[)#]", text):
        assert (page.parent / link).exists(), link
    for command, rest in re.findall(r"debugdctl ([a-z]+)((?: [^`|\n]*)?)", text):
        options = re.findall(r" (--[a-z]+)", rest.split(" -- ")[0])
        if options:
            usage = machine.command([machine.program("debugdctl"), command, "--help"])
            known = subprocess.run(usage, capture_output=True, text=True, check=True).stdout
            assert all(option in known for option in options), (command, options)

"""The manual's commands run, and print what it shows. Its links lead somewhere.
test_systemd.py runs the commands that need systemd or the whole machine, and those that boot a
machine themselves run with `-m slow`."""

import os
import re
import subprocess

import pytest

from support import manual
from support.build import BUILD, ROOT

HOST = r"""
sudo() { [[ $1 == *debugdctl ]] || { echo "not on the host: sudo $*" >&2; exit 1; }; "$@"; }
make() { command make -C "$CHECKOUT" "$@"; }
"""
each_page = pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: page.name)


@pytest.mark.parametrize("block", manual.blocks(need_system=False))
def test_commands_work_as_shown(on_x86_host, ctl, compile_program, tmp_path, block):
    server = compile_program("manual/server.c", "-O1")
    for path in server, ROOT / "tests", ROOT / "pytest.ini", *(BUILD / "examples").iterdir():
        (tmp_path / path.name).symlink_to(path)
    (tmp_path / "build").symlink_to(BUILD)
    environment = {**os.environ, "PATH": f"{BUILD}:/usr/bin:/usr/sbin", "CHECKOUT": ROOT}
    target = ctl.spawn(server, "forever")
    manual.run(block, target, target.read_until("0x").strip(), HOST, cwd=tmp_path, env=environment)


@each_page
def test_no_command_hides_in_a_block_that_is_not_run(page):
    for language, text in manual.fences(page):
        if language not in ("sh", "console"):
            assert language in ("text", "c", "json", "ini", "lua", "elisp"), text
            assert not re.search(r"^(\$|sudo|make) ", text, re.MULTILINE), text


@each_page
def test_links_and_options_exist(machine, page):
    text = page.read_text()
    for link, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", text):
        target = page.parent / link if link else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
    for command, rest in re.findall(r"debugdctl ([a-z]+)((?: [^`|\n]*)?)", text):
        options = re.findall(r" (--[a-z]+)", rest.split(" -- ")[0])
        if options:
            usage = machine.command([machine.program("debugdctl"), command, "--help"])
            known = subprocess.run(usage, capture_output=True, text=True, check=True).stdout
            assert all(option in known for option in options), (command, options)

"""--at with a condition, --at-each, --no-aslr, and folding standard-library frames."""

import os
import re
import shutil
import subprocess

import pytest

from support.build import PROGRAMS
from support.ctl import functions, line_of

SOURCE = "crashes/arrivals.c"


@pytest.fixture
def arrivals(compile_program):
    return compile_program(SOURCE, "-O0")


def place(mark):
    return f"arrivals.c:{line_of(SOURCE, mark)}"


def values(outcome):
    return [hit["new"] for hit in outcome.hits]


@pytest.mark.parametrize("engine", ["auto", "ptrace"])
def test_at_waits_until_its_condition_holds(ctl, arrivals, engine):
    """The first arrival has a null pointer, for which the condition cannot be evaluated."""
    at = ["--at", "poll_port if port->id == 2", "--engine", engine]
    outcome = ctl.json("watch", "port->traffic", *at, "--", arrivals, "ports")
    assert outcome.story == ["armed", "12", "22"]


@pytest.mark.parametrize(
    "at, status, message",
    [
        ("poll_port if", 2, "no condition follows"),
        ("poll_port if port->id ==", 2, "port->id =="),
        ("poll_port if prot->id == 2", 1, "prot"),
        ("poll_port if port && port->id == 9", 0, "no thread got to poll_port if"),
    ],
)
def test_a_condition_that_cannot_hold_is_explained(ctl, arrivals, at, status, message):
    outcome = ctl.run("watch", "port->traffic", "--at", at, "--", arrivals, "ports")
    assert outcome.status == status and message in outcome.messages


def test_at_each_finds_the_one_call_whose_local_is_written(ctl, arrivals):
    watch = ["watch", "guard", "--at-each", place("SERVING"), "--", arrivals, "serve"]
    outcome = ctl.json(*watch)
    assert values(outcome) == ["150"] and functions(outcome.hits[0])[:2] == ["scribble", "serve"]
    assert len(outcome.all("armed")) == len(outcome.all("state")) == 200

    text = ctl.run(*watch).succeeded().output
    assert text.count("watching") == 1 and "guard: 0 -> 150" in text


def test_at_each_takes_a_condition(ctl, arrivals):
    at = place("SERVING") + " if request % 50 == 0"
    outcome = ctl.json("watch", "guard", "--at-each", at, "--", arrivals, "serve")
    assert values(outcome) == ["150"] and len(outcome.all("armed")) == 4


def test_at_each_keeps_the_outer_calls_of_a_recursion(ctl, arrivals):
    outcome = ctl.json("watch", "own", "--at-each", place("DESCENDING"), "--", arrivals, "descend")
    armed = [event["address"] for event in outcome.all("armed")]
    assert [(hit["address"], hit["new"]) for hit in outcome.hits] == [
        (armed[1], "2"),
        (armed[0], "1"),
    ]


def test_at_each_moves_a_watch_on_the_heap(ctl, arrivals):
    outcome = ctl.json("watch", "port->traffic", "--at-each", "poll_port", "--", arrivals, "ports")
    assert values(outcome) == ["10", "11", "12", "22"]
    assert "some arrivals are not watched" in outcome.all("notice")[0]["message"]


def test_at_each_fails_for_an_unknown_name(ctl, arrivals):
    outcome = ctl.run("watch", "gaurd", "--at-each", "serve", "--", arrivals, "serve")
    assert outcome.status == 1 and "gaurd" in outcome.messages


def test_no_aslr_gives_the_same_addresses(ctl, arrivals):
    watch = ["watch", "guard", "--at", "serve", "--no-aslr", "--", arrivals, "serve"]
    first, second = (ctl.json(*watch).all("armed")[0]["address"] for _ in range(2))
    assert first == second

    refused = ctl.run("watch", "guard", "--no-aslr", "-p", "1")
    assert refused.status == 2 and "-- COMMAND" in refused.messages


def build_sorted(language, tmp_path):
    command = {
        "cc": ["g++", "-g"],
        "rs": ["rustc", "-g"],
        "go": ["go", "build", "-gcflags=-N -l"],
    }[language]
    if not shutil.which(command[0]):
        pytest.skip(f"there is no {command[0]}")
    source, program = PROGRAMS / f"crashes/sorted.{language}", tmp_path / "sorted"
    environment = {"GOCACHE": str(tmp_path / "cache"), **os.environ}
    subprocess.run([*command, "-o", program, source], check=True, env=environment)
    return program


@pytest.mark.parametrize(
    "language, name",
    [("cc", "comparisons"), ("rs", "COMPARISONS"), ("go", "main.comparisons")],
)
def test_text_folds_the_standard_library(ctl, on_host, tmp_path, language, name):
    watch = ["watch", name, "-n", "1", "--", build_sorted(language, tmp_path)]
    folded = ctl.run(*watch).succeeded().output
    assert re.search(
        r"less +sorted\.\w+:\d+ .*\n +\.\.\. \d+ frames in the standard library\n"
        r".*[sS]ort.*\n.*main +sorted\.",
        folded,
    ), folded

    whole = ctl.run(watch[0], "--all-frames", *watch[1:]).succeeded().output
    hidden = sum(int(count) - 1 for count in re.findall(r"(\d+) frames in the standard", folded))
    assert len(whole.splitlines()) == len(folded.splitlines()) + hidden

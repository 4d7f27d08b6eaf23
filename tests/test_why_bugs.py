"""`why` on the set of known bugs. `make bench ONLY=why` scores other tools on the same set."""

import pytest

from bugs.bug import BUILDS, WRITES
from bugs.planted import PLANTED_BUGS
from bugs.small import SMALL_BUGS

pytestmark = pytest.mark.usefixtures("on_x86_host")


# The start of a case's name, and what `why` gets wrong there.
MISSES = {
    "lua_new_table": "it does not always doubt the unset pointer, which leads to an old string",
}
# Where the compiler has merged the guilty store with another, the debug info lacks its line. Only
# the function can be right there, and the verdict must not be certain.
MERGED_STORES = {"cjson_number-clang-O2": "parse_number"}


def cases(bugs, quick):
    """Each bug in every build. With `quick` the bugs take turns, so that one build of each is not
    slow."""
    return [
        pytest.param(
            bug,
            build,
            id=f"{bug.name}-{''.join(build)}",
            marks=[] if quick and build == BUILDS[index % len(BUILDS)] else pytest.mark.slow,
        )
        for index, bug in enumerate(bugs)
        for build in BUILDS
    ]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("bugs")


@pytest.mark.parametrize("bug, build", cases(SMALL_BUGS, True) + cases(PLANTED_BUGS, False))
def test_why_names_the_guilty_line(ctl, folder, bug, build):
    case = bug.build(folder, *build)
    if not case.fails():
        pytest.skip("the bug does no visible harm in this build")
    answer = case.ask_why(ctl.program)
    assert not answer.is_certain_and_wrong, str(answer)
    for name, reason in MISSES.items():
        if case.name.startswith(name) and not answer.is_right:
            pytest.xfail(reason)
    if case.name in MERGED_STORES and not answer.is_right:
        assert answer.verdict["stack"][0]["function"] == MERGED_STORES[case.name], str(answer)
    else:
        assert answer.is_right, str(answer)
    assert answer.verdict["kind"] in (WRITES if bug.kind in WRITES else [bug.kind]), str(answer)

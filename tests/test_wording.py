"""What a hit or a message adds to the bare facts has to be true."""

import pytest


@pytest.mark.parametrize(
    "name, in_hex",
    [
        ("wide_float", ""),
        ("narrow_integer", " (0xc4653600)"),
        ("wide_integer", " (0xffffffffc4653600)"),
        ("packed.bits", " (0xffc4653600)"),
    ],
)
def test_only_an_integer_is_also_shown_in_hex_at_its_own_width(ctl, case, name, in_hex):
    output = ctl.run("watch", name, "--", case("long_numbers")).succeeded().output
    assert f"{name}: 0 -> -1000000000{in_hex}   thread" in output


@pytest.fixture
def plugin(case):
    return case("plugin", "-shared", "-fPIC")


@pytest.mark.parametrize(
    "words",
    [
        "watch optind --at absent.so:malloc",
        "watch absent.so:optind",
        "break absent.so:malloc",
        "break absent.so.1:mallo",
        "break libabsent:malloc",
    ],
)
def test_a_library_that_is_missing_is_named_as_the_cause(ctl, case, plugin, words):
    outcome = ctl.run(*words.split(), "--", case("plugin_host"), plugin)
    library = words.split()[-1].split(":")[0]
    assert f"is pending: {library} is not loaded yet\n" in outcome.messages
    assert f"was never armed: {library} was never loaded" in outcome.messages
    assert outcome.status == 1 and "did you mean" not in outcome.messages


@pytest.mark.parametrize(
    "name, advice", [("plugin_sat", "; did you mean plugin_set"), ("mallo", "\n")]
)
def test_a_library_that_came_and_went_is_said_to_lack_the_name(ctl, case, plugin, name, advice):
    outcome = ctl.run("break", f"{plugin}:{name}", "--", case("plugin_host"), plugin)
    assert f"never armed: no function {name} in {plugin}{advice}" in outcome.messages

"""An ordinary user on a kernel that forbids perf (perf_event_paranoid 3, as Debian has it) and lets
only ancestors trace (Yama's ptrace_scope 1, as Ubuntu has it): `make test-hardened`."""

import pytest

from support.service import ALICE, OUTSIDER

STORY = ["armed", "1", "2", "3", "4"]


@pytest.fixture(autouse=True)
def set_scope(machine, request):
    if machine.is_host:
        pytest.skip("sysctls are changed only in an emulated machine: `make test-hardened`")
    service = request.getfixturevalue("service")
    settings = "kernel.perf_event_paranoid kernel.yama.ptrace_scope"
    before = service.sh(f"sysctl {settings}").replace(" = ", "=").split()
    service.sh("sysctl kernel.perf_event_paranoid=3 kernel.yama.ptrace_scope=1")
    yield lambda scope: service.sh(f"sysctl kernel.yama.ptrace_scope={scope}")
    service.sh('sysctl "$@"', *before)


@pytest.fixture
def threads(service, compile_program):
    """A target that, unlike service/puppet.c, does not allow tracers with PR_SET_PTRACER."""
    service.sh(f'cp "$1" {service.folder}', compile_program("cases/threads.c"))
    return f"{service.folder}/threads"


class User:
    """An outsider has only a private daemon. A member uses the shared one."""

    def __init__(self, service, is_member):
        self.service, self.is_member = service, is_member
        self.id = ALICE if is_member else OUTSIDER
        self.words = service.ctl() if is_member else [service.ctl()[0], "--json"]

    def ctl(self, *words):
        return self.service.run(*self.words, *words, user=self.id)


@pytest.fixture(params=["outsider", "member"])
def user(request, service):
    return User(service, request.param == "member")


@pytest.mark.parametrize("engine", ["auto", "ptrace", "pages"])
def test_a_command_is_watched(user, threads, engine):
    outcome = user.ctl("watch", "shared", "--engine", engine, "--", threads).succeeded()
    best = "bpf" if user.is_member else "ptrace"
    assert outcome.story == STORY
    assert {hit["engine"] for hit in outcome.hits} == {best if engine == "auto" else engine}


@pytest.mark.parametrize("script", ["{}; true", "({} &) | cat"], ids=["child", "orphan"])
def test_its_descendants_are_followed(user, threads, script):
    words = ["watch", "shared", "--forks", "--", "sh", "-c", script.format(threads)]
    assert [hit["new"] for hit in user.ctl(*words).succeeded().hits] == STORY[1:]


def test_a_command_is_stepped_and_broken_into(user, threads):
    assert len(user.ctl("step", "--at", "main", "-n", 3, "--", threads).all("step")) == 3
    assert user.ctl("break", "ready", "--", threads).succeeded().counts == (1, 0, 0)


def test_gdb_may_take_over_a_command(service, user, threads):
    words = [word for word in user.words if word != "--json"]
    words += ["watch", "shared", "--if", "new == 2", "--gdb", "--", threads]
    outcome = service.run("sh", "-c", 'echo "print shared" | "$@"', "sh", *words, user=user.id)
    assert "$1 = 2" in outcome.output, outcome.messages


def test_the_gdb_server_runs_a_program(service, machine, threads):
    service.sh(f'cp "$1" {service.folder}', machine.program("debugd-gdbserver"))
    commands = ["set sysroot /", f"target remote | {service.folder}/debugd-gdbserver - {threads}"]
    commands += ["watch shared", "continue"]
    gdb = ["gdb", "-nx", "-batch", *(f"-ex={each}" for each in commands), threads]
    outcome = service.run(*gdb, user=OUTSIDER)
    assert "New value = 1" in outcome.output, outcome.messages


def test_a_sibling_is_refused_by_naming_yama(service, user, threads):
    target = service.spawn(threads, "wait", user=user.id)
    target.read_until("ready")
    for words in ["watch", "shared"], ["stack"]:
        refused = user.ctl(*words, "-p", target.pid)
        assert refused.status == 1 and "ptrace_scope is 1" in refused.messages
    if user.is_member:
        assert service.caller(user.id).call("Attach", pid=target.pid)["error"] == "Denied"


def test_a_sibling_that_invites_tracers_is_watched(service, user):
    target = service.puppet(user.id)
    watcher = service.spawn(*user.words, "watch", "watched", "-p", target.pid, user=user.id)
    watcher.await_event("armed")
    target.do("write 2")
    assert target.end() == 0 and watcher.finish().counts == (2, 0, 0)


def test_a_child_that_was_not_started_by_debugdctl_is_refused_by_naming_yama(service, user):
    """The client is its ancestor, but the worker is not."""
    script = 'while kill -0 $$; do sleep 0.1; done 2>&- & exec "$@" -p $!'
    outcome = service.run("sh", "-c", script, "sh", *user.words, "stack", user=user.id)
    assert outcome.status == 1 and "ptrace_scope is 1" in outcome.messages


def test_the_doctor_says_what_is_left(user):
    checks = {check["name"]: check for check in user.ctl("doctor").succeeded().all("check")}
    assert checks["ptrace"]["works"] and checks["software breakpoints"]["works"]
    assert checks["bpf"]["works"] == user.is_member


def test_only_the_shared_daemon_can_profile(user, threads):
    outcome = user.ctl("profile", "--", threads)
    assert outcome.status == 0 if user.is_member else "paranoid is 3" in outcome.messages


def test_at_scope_2_only_root_may_watch(service, user, threads, set_scope):
    set_scope(2)
    refused = user.ctl("watch", "shared", "--", threads)
    assert refused.status == 1 and "ptrace_scope is 2" in refused.messages
    assert "COMMAND" not in refused.messages
    assert service.run(*user.words, "watch", "shared", "--", threads).story == STORY


def test_a_server_that_puts_itself_in_the_background_is_followed(service, user, compile_program):
    """Its children are not the client's descendants, and nor is it when it execs."""
    service.sh(f'cp "$1" {service.folder}', compile_program("tracing/daemonized.c"))
    outcome = user.ctl("watch", "watched", "--forks", "--", f"{service.folder}/daemonized")
    assert [hit["new"] for hit in outcome.succeeded().hits] == ["1", "2", "3"]
    assert not outcome.all("notice")

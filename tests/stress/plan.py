"""What a seed stands for: the target's actions, the engine, the user and the way of watching."""

import platform
import random
from dataclasses import dataclass

# A private daemon as root or as a user; the same where perf is forbidden; a user of root's daemon.
ROLES = ("root", "user", "user-without-perf", "user-of-daemon")


@dataclass(frozen=True)
class Setup:
    command: str  # watch or break
    engine: str
    role: str
    attaches: bool  # to a running target, several times; otherwise debugdctl launches it

    def __str__(self) -> str:
        start = "attach" if self.attaches else "launch"
        return f"{self.command}-{self.engine}-{self.role}-{start}"

    @property
    def needs_root(self) -> bool:
        return self.role in ("root", "user-of-daemon")

    @property
    def is_possible(self) -> bool:
        if self.role == "user-without-perf":
            # A launched target would inherit the seccomp filter that forbids perf.
            return self.engine in ("ptrace", "inline") and self.attaches
        return self.engine != "bpf" or self.needs_root


WAYS = [("watch", engine) for engine in ("bpf", "ptrace", "inline", "pages", "step")]
WAYS += [("break", "bpf"), ("break", "ptrace")]
SETUPS = [
    setup
    for command, engine in WAYS
    for role in ROLES
    for attaches in (False, True)
    if (setup := Setup(command, engine, role, attaches)).is_possible
]
# Only root may open the Sdtrig module, and stepping takes too long under emulation.
RISCV_SETUPS = [
    Setup(command, engine, role, attaches)
    for command, engine in (
        *[(command, engine) for command in ("watch", "break") for engine in ("sdtrig", "ptrace")],
        ("watch", "pages"),
    )
    for role in ("root", "user-of-daemon")
    for attaches in (False, True)
]


@dataclass
class Plan:
    seed: int
    setup: Setup
    actions: list[str]
    follows_forks: bool
    is_static: bool
    fills_slots: bool  # with other breakpoints, so that ours is a uprobe or a software breakpoint
    rounds: int  # of a launched target
    chance: random.Random  # for the moments of attach and detach


def make_plan(seed: int, setup: Setup, all_actions: list[str]) -> Plan:
    """Each seed takes only some of the actions, so that those few meet each other often."""
    chance = random.Random(seed)
    share = chance.choice([0.15, 0.4, 0.8])
    actions = [name for name in all_actions if random.Random(f"{seed} {name}").random() < share]
    follows_forks, is_static, fills_slots = (chance.random() < 0.5 for _ in range(3))
    if setup.command == "break" and setup.engine == "bpf" and setup.attaches:
        # A uprobe needs the main thread, so `--engine bpf` would be refused.
        fills_slots &= "main_thread_exits" not in actions
    # A user gets no uprobe in root's program.
    fills_slots &= (setup.engine, setup.role) != ("bpf", "user-of-daemon")
    # The sdtrig engine has nothing but triggers.
    fills_slots &= setup.engine != "sdtrig"
    # Stepping through the dynamic linker would take most of the time.
    steps = setup.engine == "step"
    rounds = {"step": 2, "inline": 6}.get(setup.engine, 12)
    return Plan(
        seed, setup, actions, follows_forks, is_static or steps, fills_slots, rounds, chance
    )


def repeat_command(plan: Plan) -> str:
    """A seed fixes the actions but not the scheduling, so the command tries several times."""
    flags = f"--seed {plan.seed} --setup {plan.setup} --actions={','.join(plan.actions)} --runs 10"
    flags += " --machine riscv64" if platform.machine() == "riscv64" else ""
    return f"make stress STRESS_FLAGS='{flags}'"

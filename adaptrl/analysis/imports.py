"""Setting imported runs beside ours. Ours are measured again, in the way that a log allows."""

from collections.abc import Sequence

from adaptrl.analysis.runs import Run
from adaptrl.core.schema import canonical

# These settings say how our agents see an env, and are no part of the task.
OUR_VIEW = ("env.name", "env.low", "env.high", "env.actions", "env.categories")


def beside_imports(runs: Sequence[Run], x: str | None) -> list[Run]:
    """Our runs, and each imported one under the conditions of ours on the same task."""
    guests, hosts = [r for r in runs if r.is_imported], [r for r in runs if not r.is_imported]
    copies: dict[tuple[int, str], Run] = {}
    alone = []
    for guest in guests:
        met = [host for host in hosts if _task(host, guest.phase) == _task(guest, guest.phase)]
        for host in met:
            view = _measured_like(host, guest, x or "steps")
            if view.conditions != host.conditions:
                copies[id(host), canonical(view.conditions)] = view
            copies[id(guest), canonical(view.conditions)] = _in_place_of(view, guest)
        if not met:
            alone.append(guest)
        if hosts and not met:
            needs = (
                "the env, the cap and frozen tests" if guest.is_frozen else "the env and the cap"
            )
            guest.warnings.append(
                f"No run of ours has {needs} of {guest.folders[0].path}, so it stands alone."
            )
    return [*hosts, *copies.values(), *alone]


def _task(run: Run, phase: str) -> str:
    """What two runs must share for their episodes of a phase to be compared."""
    env = {k: v for k, v in run.settings.items() if k.startswith("env.") and k not in OUR_VIEW}
    if phase == "test":
        has_frozen_tests = run.is_frozen and run.settings.get("protocol.tests") != 0
        return canonical([env, run.settings.get("protocol.max_test_steps"), has_frozen_tests])
    return canonical([env, *map(run.settings.get, ["protocol.max_steps", "protocol.continuing"])])


def _measured_like(host: Run, guest: Run, x: str) -> Run:
    """A copy of a run of ours, with the phase and the metric of an imported one."""
    aside = [guest.metric.noun] * (guest.metric != host.metric)
    aside += [f"along {x}"] * (guest.phase == host.phase and x != host.x)
    return host.unread(
        x=x, phase=guest.phase, metric=guest.metric, aside=" ".join(aside),
        optimum=host.optimum if guest.metric == host.metric else None, warnings=[],
    )  # fmt: skip


def _in_place_of(host: Run, guest: Run) -> Run:
    """A copy of an imported run, with the env and the protocol of a run of ours."""

    def owner(key: str) -> Run:
        return guest if key.startswith("agent.") else host

    both = host, guest
    return guest.unread(
        x=host.x, aside=host.aside,
        settings={k: v for run in both for k, v in run.settings.items() if owner(k) is run},
        changed={key for run in both for key in run.changed if owner(key) is run},
    )  # fmt: skip

"""Making imported runs comparable with native ones, which adaptrl computed itself.

A log holds less than a native run, so the native run is measured again in the way the log allows.
"""

from collections.abc import Sequence

from adaptrl.analysis.comparisons import agent_settings
from adaptrl.analysis.runs import Run
from adaptrl.core.schema import canonical

# These settings say how our agents see an env, and are no part of the task.
OUR_VIEW = ("env.name", "env.low", "env.high", "env.actions", "env.categories")


def beside_imports(runs: Sequence[Run], x: str | None) -> list[Run]:
    """Put each imported run into a comparison with the native runs on the same task.

    The result also holds the copies of native runs that such a comparison needs.
    """
    natives = [run for run in runs if not run.is_imported]
    imports = [run for run in runs if run.is_imported]
    copies: dict[tuple[int, str], Run] = {}
    unmatched = []
    for imported in imports:
        task = _task(imported, imported.phase)
        matches = [native for native in natives if _task(native, imported.phase) == task]
        for native in matches:
            copy = _measured_like(native, imported, x or "steps")
            conditions = canonical(copy.conditions)
            if copy.conditions != native.conditions:
                copies[id(native), conditions] = copy
            copies[id(imported), conditions] = _with_conditions_of(copy, imported)
        if not matches:
            unmatched.append(imported)
        if natives and not matches:
            needs = "the env and the cap"
            if imported.is_frozen:
                needs = "the env, the cap and frozen tests"
            imported.warnings.append(
                f"No run of ours has {needs} of {imported.folders[0].path}, so it stands alone."
            )
    return [*natives, *copies.values(), *unmatched]


def _task(run: Run, phase: str) -> str:
    """What two runs must share for their episodes of a phase to be compared."""
    env = {k: v for k, v in run.settings.items() if k.startswith("env.") and k not in OUR_VIEW}
    if phase == "test":
        has_frozen_tests = run.is_frozen and run.settings.get("protocol.tests") != 0
        return canonical([env, run.settings.get("protocol.max_test_steps"), has_frozen_tests])
    cap = run.settings.get("protocol.max_steps")
    return canonical([env, cap, run.settings.get("protocol.continuing")])


def _measured_like(native: Run, imported: Run, x: str) -> Run:
    """A copy of a native run, with the phase and the metric of an imported one."""
    differences = []
    if imported.metric != native.metric:
        differences.append(imported.metric.noun)
    if imported.phase == native.phase and x != native.x:
        differences.append(f"along {x}")
    return native.unread_copy(
        x=x,
        phase=imported.phase,
        metric=imported.metric,
        remeasured=" ".join(differences),
        optimum=native.optimum if imported.metric == native.metric else None,
        warnings=[],
    )


def _with_conditions_of(native: Run, imported: Run) -> Run:
    """A copy of an imported run, with the env and the protocol of a native one."""
    settings = {k: v for k, v in native.settings.items() if not k.startswith("agent.")}
    settings |= agent_settings(imported)
    changed = {key for key in native.changed if not key.startswith("agent.")}
    changed |= {key for key in imported.changed if key.startswith("agent.")}
    return imported.unread_copy(
        x=native.x, remeasured=native.remeasured, settings=settings, changed=changed
    )

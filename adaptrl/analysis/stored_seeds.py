"""Which of a run's stored seeds count, and which of them may be pooled. It reads only headers."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from adaptrl.analysis.runs import COMPUTED_WITH, Run, grouped
from adaptrl.core.errors import one_line
from adaptrl.core.schema import canonical
from adaptrl.runs.files import UNREADABLE, DamagedFileError
from adaptrl.runs.inputs import files_in, why_changed
from adaptrl.runs.status import Stage, StoredSeed, check_seed

AGENTS_CODE = ("agent.name", "agent.code", "agent.code_digest")


def list_seeds(run: Run) -> None:
    """Fill `run.stored`. The seeds of a search's trials count only if they are asked for."""
    if run.wanted is None:
        run.trial_seeds = {number for folder in run.folders for number in folder.seeds("trials")}
    for folder in run.folders:
        numbers = {*folder.seeds(), *folder.seeds("status")} - run.trial_seeds
        for number in filter(run.wants, sorted(numbers)):
            try:
                stored = check_seed(folder, number)
                if stored.stage == Stage.DAMAGED:
                    raise DamagedFileError(stored.cause)
                if stored.stage in (Stage.DONE, Stage.STALE) or stored.diverged:
                    run.stored.append(stored)
            except UNREADABLE as error:
                run.warnings.append(f"{one_line(error)}; it is left out.")


def apart_by_revision(runs: Sequence[Run]) -> list[Run]:
    """Split runs so that seeds made by different code or inputs are never pooled.

    Those of an older env or loop become a comparison of their own, as an edit of a user's env does.
    Those of an older agent become a setting of their own.
    """
    runs = _apart(runs, "env", lambda run: run.conditions, lambda seed: _made_with(seed, "env"))
    runs = _apart(
        runs, "agent", lambda run: [run.conditions, *map(run.settings.get, AGENTS_CODE)],
        lambda seed: _made_with(seed, "agent"),
    )  # fmt: skip
    return _apart(runs, "agent", id, _age_of_inputs)


def _made_with(seed: StoredSeed, group: str) -> dict[str, str]:
    """Each module and file that the env or the agent rests on, with its state in words."""
    found = {
        name: f"{name} {digest[:8]}"
        for owner, name, digest in files_in(seed.header)
        if owner == group
    }
    for module, number in seed.header.get("revisions", {}).items():
        if module.startswith(("agents.", "core.rescaling")) == (group == "agent"):
            found[module] = f"revision {number} of {module}"
    if group == "agent" and "fingerprint" in seed.header:
        found[""] = "revisions" if "revisions" in seed.header else "no record of revisions"
    return found


def _age_of_inputs(seed: StoredSeed) -> dict[str, str]:
    """Whether inputs that differ by seed are today's, and which `force=true` the seed followed."""
    forced = seed.header.get("forced")
    is_older = seed.stale and why_changed(seed.header, seed.folder)
    return {
        "": "older inputs" if is_older else "today's inputs",
        "forced": f"data of force=true at {forced}" if forced else "data before force=true",
    }


def _apart(
    runs: Sequence[Run], group: str, scope: Callable[[Run], object],
    describe: Callable[[StoredSeed], dict[str, str]],
) -> list[Run]:  # fmt: skip
    """Split runs by how `describe` tells their seeds from today's, among runs of one `scope`."""
    found: list[Run] = []
    for alike in grouped(runs, lambda run: canonical(scope(run))).values():
        described = {id(seed): describe(seed) for run in alike for seed in run.stored}
        states, current = defaultdict(set), defaultdict(set)
        for seed in (seed for run in alike for seed in run.stored):
            for key, words in described[id(seed)].items():
                states[key].add(words)
                current[key].update([] if seed.stale else [words])
        labels = {
            number: ", ".join(w for k, w in own.items() if len(states[k]) > 1 and current[k] != {w})
            for number, own in described.items()
        }
        for run in alike:
            found += _parts(run, f"{group}.{COMPUTED_WITH}", [labels[id(s)] for s in run.stored])
    return found


def _parts(run: Run, key: str, labels: list[str]) -> Iterator[Run]:
    for label in sorted(set(labels)) or [""]:
        own = {key: ", ".join(filter(None, [run.settings.get(key), label]))} if label else {}
        yield run.unread(
            settings=run.settings | own, changed=run.changed | own.keys(),
            stored=[seed for seed, its in zip(run.stored, labels, strict=True) if its == label],
        )  # fmt: skip

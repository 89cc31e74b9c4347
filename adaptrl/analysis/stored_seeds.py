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


def split_by_revision(runs: Sequence[Run]) -> list[Run]:
    """Split runs so that seeds made by different code or inputs are never pooled.

    Seeds of an older env or loop become a separate comparison, as an edit of a user's env does.
    Seeds of an older agent become a separate setting.
    """

    def conditions_and_code(run: Run) -> list[object]:
        return [run.conditions, *(run.settings.get(key) for key in AGENTS_CODE)]

    runs = _split(runs, "env", lambda run: run.conditions, lambda seed: _made_with(seed, "env"))
    runs = _split(runs, "agent", conditions_and_code, lambda seed: _made_with(seed, "agent"))
    return _split(runs, "agent", id, _age_of_inputs)


def _made_with(seed: StoredSeed, group: str) -> dict[str, str]:
    """For each module and file that the env or the agent depends on, its version in words."""
    versions = {
        name: f"{name} {digest[:8]}"
        for owner, name, digest in files_in(seed.header)
        if owner == group
    }
    for module, number in seed.header.get("revisions", {}).items():
        owner = "agent" if module.startswith(("agents.", "core.rescaling")) else "env"
        if owner == group:
            versions[module] = f"revision {number} of {module}"
    if group == "agent" and "fingerprint" in seed.header:
        versions[""] = "revisions" if "revisions" in seed.header else "no record of revisions"
    return versions


def _age_of_inputs(seed: StoredSeed) -> dict[str, str]:
    """Whether inputs that differ by seed are today's, and which `force=true` the seed followed."""
    forced = seed.header.get("forced")
    is_older = seed.stale and why_changed(seed.header, seed.folder)
    return {
        "": "older inputs" if is_older else "today's inputs",
        "forced": f"data of force=true at {forced}" if forced else "data before force=true",
    }


def _split(
    runs: Sequence[Run],
    group: str,
    scope: Callable[[Run], object],
    versions_of: Callable[[StoredSeed], dict[str, str]],
) -> list[Run]:
    """Split runs by the versions that their seeds were made with, and name each part by them.

    A version is named if seeds of the same `scope` have another, unless it is the one current one.
    """
    result: list[Run] = []
    for peers in grouped(runs, lambda run: canonical(scope(run))).values():
        seeds = [seed for run in peers for seed in run.stored]
        versions = {id(seed): versions_of(seed) for seed in seeds}
        seen, current = defaultdict(set), defaultdict(set)
        for seed in seeds:
            for source, version in versions[id(seed)].items():
                seen[source].add(version)
                if not seed.stale:
                    current[source].add(version)
        for run in peers:
            labels = []
            for seed in run.stored:
                named = [
                    version
                    for source, version in versions[id(seed)].items()
                    if len(seen[source]) > 1 and current[source] != {version}
                ]
                labels.append(", ".join(named))
            result += _parts(run, f"{group}.{COMPUTED_WITH}", labels)
    return result


def _parts(run: Run, key: str, labels: list[str]) -> Iterator[Run]:
    """A copy of a run for each distinct label of its seeds. The label joins the setting `key`."""
    for label in sorted(set(labels)) or [""]:
        added = {}
        if label:
            earlier = run.settings.get(key)
            added[key] = f"{earlier}, {label}" if earlier else label
        yield run.unread_copy(
            settings=run.settings | added,
            changed=run.changed | added.keys(),
            stored=[seed for n, seed in enumerate(run.stored) if labels[n] == label],
        )

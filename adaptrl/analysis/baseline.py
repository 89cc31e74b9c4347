"""Finding the setting that `--baseline` names."""

from collections.abc import Sequence
from pathlib import Path

from adaptrl.analysis.comparisons import Comparison, agent_settings
from adaptrl.analysis.runs import Run
from adaptrl.core.errors import UserError
from adaptrl.core.schema import same_value


def find_baselines(text: str, comparisons: Sequence[Comparison]) -> list[int | None]:
    """For each comparison, the position of its baseline, if it has one.

    `text` is a label, a run folder, or words such as `tile_coding tilings=16`. A folder stands for
    its agent's settings, in every comparison.
    """
    place = Path(text).resolve()
    of_folder = [
        agent_settings(run)
        for comparison in comparisons
        for run in comparison.runs
        for folder in run.folders
        if folder.path.resolve() == place
    ]
    baselines = []
    for comparison in comparisons:
        if text in comparison.labels:
            matches = [comparison.labels.index(text)]
        else:
            matches = [
                position
                for position, run in enumerate(comparison.runs)
                if agent_settings(run) in of_folder or fits(run, text)
            ]
        if len(matches) > 1:
            raise UserError(
                f"--baseline {text!r} fits {len(matches)} settings in {comparison.name}; "
                f"name one, such as {comparison.labels[matches[0]]!r}"
            )
        baselines.append(matches[0] if matches else None)
    if all(position is None for position in baselines):
        raise UserError(
            f"--baseline {text!r} fits no run with seeds to report; "
            f"name a run folder or a setting, such as {comparisons[0].labels[0]!r}"
        )
    return baselines


def fits(run: Run, description: str) -> bool:
    """Whether words such as `tile_coding tilings=16` describe a run's agent."""

    def holds(word: str) -> bool:
        key, equals_sign, text = word.removeprefix("agent=").partition("=")
        if not equals_sign:
            return key == run.agent
        key = f"agent.{key.removeprefix('agent.')}"
        return key in run.settings and same_value(run.settings[key], text)

    words = description.split()
    return bool(words) and all(map(holds, words))

"""Logs from a folder of TensorBoard's event files: which tag is which, and what makes a seed."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from adaptrl.core.errors import UserError
from adaptrl.core.text import listed, warn
from adaptrl.importing.cells import MAX_COUNT
from adaptrl.importing.csv_logs import NamedColumns, NoColumnsError
from adaptrl.importing.event_files import EventFile, read_event_file
from adaptrl.importing.log import Log
from adaptrl.importing.phases import phase_of

CLEANRL_FOLDER = re.compile(r"(?P<env>.+?)__(?P<algorithm>.+)__(?P<seed>\d{1,12})__\d{9,}")
CLEANRL_RETURNS = "charts/episodic_return"  # the only usual tag with a point for each episode
# The usual tags of returns, each with that of its lengths. A folder gives the first of each phase.
USUAL_TAGS = {
    "learn": {
        CLEANRL_RETURNS: "charts/episodic_length",
        "rollout/ep_rew_mean": "rollout/ep_len_mean",  # Stable-Baselines3
        "training/returns_stat/mean": "training/lens_stat/mean",  # Tianshou, the newest first
        "train/returns_stat/mean": "train/lens_stat/mean",
        "train/reward": "train/length",
    },
    "test": {
        "eval/mean_reward": "eval/mean_ep_length",
        "test/returns_stat/mean": "test/lens_stat/mean",
        "test/reward": "test/length",
    },
}
USUAL_LENGTHS = USUAL_TAGS["learn"] | USUAL_TAGS["test"]
EVENT_STEP = "step"  # for --column total_steps: the step that each event has


class Tags(NamedTuple):
    """The tags under which a folder has the columns of a log."""

    total_reward: str
    steps: str | None
    total_steps: str | None


def read_event_logs(
    paths: Sequence[Path], named: NamedColumns, phase: str | None, resumed: bool | None
) -> list[Log]:
    """Read the logs in the event files of one folder, which TensorBoard takes for one run."""
    if "seed" in named:
        raise UserError("--column seed is for tables: each folder of event files is a seed")
    files = sorted(map(read_event_file, paths), key=lambda file: file.started)
    chosen = _chosen_tags(files, named, phase)
    seed, env_id = _cleanrl_facts(paths[0])
    logs = []
    for tags in chosen:
        runs = _runs(files, tags, resumed)
        is_numbered = len(runs) == 1 and len(named.get("total_reward", ())) <= 1
        labels = [tag for tag in (tags.steps, tags.total_steps) if tag]
        for number, points in enumerate(runs):
            path = files[points.file.iloc[0]].path
            log_phase = phase or phase_of(path, tags.total_reward, labels=labels)
            rows, is_means = _rows(points, tags, path, log_phase, named)
            log = Log(
                (path,),
                rows,
                log_phase,
                is_means,
                seed=seed if is_numbered else None,
                part=f"{tags.total_reward} {number}",
                env_id=env_id,
            )
            logs.append(log)
    return logs


def _cleanrl_facts(path: Path) -> tuple[int | None, str | None]:
    """The seed and the env, if the file's folder is named as CleanRL does it."""
    match = CLEANRL_FOLDER.fullmatch(path.absolute().parent.name)
    if not match:
        return None, None
    env_id = match["env"] if re.search(r"-v\d+$", match["env"]) else None
    return int(match["seed"]), env_id


def _chosen_tags(files: Sequence[EventFile], named: NamedColumns, phase: str | None) -> list[Tags]:
    """The tags of each log in a folder: those that --column names, and else the usual ones."""
    folder = files[0].path.parent
    present = sorted({tag for file in files for tag in file.scalars})
    if not present:
        raise NoColumnsError(f"the event files in {folder} hold no scalars")
    wanted = dict(named)
    for_totals = wanted.get("total_steps", ())
    if (
        len(for_totals) == 1
        and for_totals[0].lower() == EVENT_STEP
        and for_totals[0] not in present
    ):
        del wanted["total_steps"]  # it names no tag
    missing = [tag for tags in wanted.values() for tag in tags if tag not in present]
    if missing:
        way_out = f"give --column one of these: {listed(present, 60)}"
        if missing[0] in wanted.get("total_steps", ()):
            way_out = f"leave it out to use each event's own step, or {way_out}"
        raise NoColumnsError(f"{folder} has no tag {missing[0]}; {way_out}")
    returns = wanted.get("total_reward") or _usual_returns(present, phase)
    if not returns:
        raise NoColumnsError(
            f"{folder} has the tags {listed(present, 60)}; name that of the returns with "
            "--column total_reward=TAG"
        )
    steps = wanted["steps"][0] if "steps" in wanted else None
    total_steps = wanted["total_steps"][0] if "total_steps" in wanted else None
    return [
        Tags(tag, steps or USUAL_LENGTHS.get(tag), total_steps) for tag in dict.fromkeys(returns)
    ]


def _usual_returns(present: Sequence[str], phase: str | None) -> list[str]:
    """The usual tag of each phase that a folder has. If it has both, `phase` picks one."""
    by_phase = {key: [tag for tag in tags if tag in present] for key, tags in USUAL_TAGS.items()}
    if phase and by_phase[phase]:
        return [by_phase[phase][0]]
    return [tags[0] for tags in by_phase.values() if tags]


def _points(file: EventFile, tags: Tags) -> pd.DataFrame:
    """A row for each return in a file, with its `step` and the other tags' values at that step."""

    def column(key: str, tag: str) -> pd.DataFrame:
        rows = pd.DataFrame(file.scalars.get(tag, []), columns=["step", key])
        rows = rows.astype({"step": np.int64, key: float})
        # Several envs may end an episode at the same step.
        return rows.assign(turn=rows.groupby("step").cumcount())

    points = column("total_reward", tags.total_reward)
    for key, tag in ("steps", tags.steps), ("total_steps", tags.total_steps):
        if tag:
            points = points.merge(column(key, tag), "left", ["step", "turn"])
    # A program that is stopped may have written a return, and not yet its length.
    is_whole = points.drop(columns="total_reward").notna().all(axis="columns")
    if len(points) > 1 and is_whole.iloc[:-1].all() and not is_whole.iloc[-1]:
        warn(f"{file.path} ends before the steps of its last {tags.total_reward}: it is left out")
        return points.iloc[:-1]
    return points


def _runs(files: Sequence[EventFile], tags: Tags, resumed: bool | None) -> list[pd.DataFrame]:
    """The points of each run. Steps that come again are a resumed run's, or else a new one's."""
    runs: list[pd.DataFrame] = []
    for number, file in enumerate(files):
        if runs and file.resumed_at and resumed is not False:
            runs[-1] = runs[-1][runs[-1].step < file.resumed_at]
        points = _points(file, tags).assign(file=number)
        goes_back = points.step.diff() < 0
        for _, stretch in points.groupby(goes_back.cumsum()):
            if not runs or resumed is False:
                runs.append(stretch)
                continue
            earlier = runs[-1]
            start = stretch.step.iloc[0]
            if (earlier.step > start).any() or (earlier.step == start).all():
                if len(earlier) and not resumed:
                    raise UserError(
                        f"{file.path}: {tags.total_reward} goes back from step "
                        f"{earlier.step.iloc[-1]:,} to {start:,}; if the run was resumed there, "
                        "add --resumed yes, and if another run starts, --resumed no"
                    )
                earlier = earlier[earlier.step < start]
            runs[-1] = pd.concat([earlier, stretch], ignore_index=True)
    if any(run.empty for run in runs):
        raise NoColumnsError(f"{files[-1].path} starts anew, and has no {tags.total_reward} yet")
    return runs


def _rows(
    points: pd.DataFrame, tags: Tags, path: Path, phase: str, named: NamedColumns
) -> tuple[pd.DataFrame, bool]:
    """The rows of a log, and whether they are means."""
    if tags.total_reward != CLEANRL_RETURNS:
        points = points.dropna(subset="total_reward")  # a mean of no episodes
    _check(points, np.isfinite(points.total_reward), path, tags.total_reward, "a finite number")
    rows = points[["total_reward"]].reset_index(drop=True)
    if tags.steps:
        is_length = points.steps.between(1, MAX_COUNT)
        if "steps" in named:
            _check(points, is_length, path, tags.steps, "a length from 1")
        if is_length.all():
            rows["steps"] = points.steps.to_numpy()
    totals = points.total_steps if tags.total_steps else points.step
    is_count = totals.between(0, MAX_COUNT) & (totals % 1 == 0) & ~(totals.diff() < 0)
    _check(points, is_count, path, tags.total_steps or "the step", "a whole number that rises")

    # Many programs give the writer the number of an episode or of a round for the step.
    rises_by_one = "total_steps" not in named and set(np.diff(np.unique(totals))) == {1}
    has_lengths = "steps" in rows and len(rows) > 0 and (rows.steps % 1 == 0).all()
    may_be_episodes = tags.total_reward == CLEANRL_RETURNS or "steps" in named
    if has_lengths and may_be_episodes and phase == "learn":
        lead = rows.steps.cumsum().to_numpy() - totals.to_numpy()
        if rises_by_one or np.isin(lead, (0, 1)).all():  # CleanRL's DQN counts steps from 0
            return rows.astype({"steps": np.int64}), False
    if rises_by_one:
        raise UserError(
            f"{path}: the steps of {tags.total_reward} rise by 1, as a count of episodes or rounds "
            "does; name each episode's length with --column steps=TAG, or the steps so far with "
            f"--column total_steps=TAG. If they are the env's steps, give {EVENT_STEP} for that TAG"
        )
    if not totals.any():
        raise UserError(f"{path} has no {tags.total_reward} after step 0")
    rows["total_steps"] = totals.to_numpy(np.int64)
    has_mean_lengths = "steps" in rows and not has_lengths
    return rows, tags.total_reward != CLEANRL_RETURNS or has_mean_lengths


def _check(points: pd.DataFrame, is_right: pd.Series, path: Path, tag: str, kind: str) -> None:
    if not is_right.all():
        step = points.step[~is_right].iloc[0]
        raise UserError(f"{path.parent}, step {step:,}: {tag} must be {kind}")

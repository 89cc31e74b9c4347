"""An agent in one .npz file, whose header has all that a run's folder would tell."""

import base64
from pathlib import Path
from typing import Any

from adaptrl.config.code import from_texts, revisions
from adaptrl.config.stored import TRUST, UntrustedCodeError
from adaptrl.core import VERSION
from adaptrl.core.arrays import State
from adaptrl.core.env import Space
from adaptrl.core.errors import CannotResumeError, UserError
from adaptrl.core.schema import values
from adaptrl.engine.learner import Learner
from adaptrl.engine.stored_agent import learner_from_file
from adaptrl.library.autoreset import AutoresetWatch, FirstStep
from adaptrl.runs.arrays import RNG_PATH, write_arrays
from adaptrl.runs.files import FORMAT, Header, parsing, replacing


def write_agent(
    path: Path, learner: Learner, name: str, reached: State | None, watch: AutoresetWatch
) -> None:
    """Write an agent's file. `reached` is the latest state of an episode that is under way."""
    try:
        arrays = learner.saved() if learner.is_plain else learner.snapshot()
        if learner.why_not_resumable:
            raise CannotResumeError(learner.why_not_resumable)
    except CannotResumeError as error:
        raise UserError(f"agent={name} cannot be saved, as {error}") from error
    code = learner.code
    header: dict[str, Any] = {
        "format": FORMAT,
        "adaptrl": VERSION,
        "revisions": revisions(learner.settings, seen=learner.seen),
        "name": name,
        "code": Path(code.name).name,
        "source": code.texts,
        "settings": {"agent": values(learner.settings)},
        "space": learner.space.as_data(),
        "seed": learner.seed,
        "snapshot": True,
        "plain": learner.is_plain,
        # A plain agent is saved as it is between episodes.
        "reached": None if learner.is_plain else reached,
        "true_start": watch.true_start,  # the rest of the watch is about a loop that may be over
    }
    if code.pickle:
        header["class"] = base64.b64encode(code.pickle).decode()
    with replacing(path) as file:
        write_arrays(file, arrays | {RNG_PATH: learner.rng.words}, header)


def read_agent(
    path: Path, header: Header, trust_code: bool
) -> tuple[Learner, str, State | None, AutoresetWatch]:
    """Read an agent's file. Returns what `write_agent` was given, which makes an `Agent`."""
    with parsing(path):
        space = Space.from_data(header["space"])
        code_name = header["code"]
        texts = {**header["source"]}
        settings = {**header["settings"]["agent"]}
        seed = int(header["seed"])
        reached = tuple(map(float, header["reached"])) if header["reached"] else None
        if reached and len(reached) != space.dims:
            raise ValueError("its latest state has another size")
        watch = AutoresetWatch()
        if header.get("true_start"):
            state, is_quiet = header["true_start"]
            watch.true_start = FirstStep(tuple(map(float, state)), bool(is_quiet))
        if texts and not trust_code:
            raise UntrustedCodeError(f"{path} holds the code of a user's agent; {TRUST}")
        pickle = base64.b64decode(header.get("class", ""))
        code = from_texts("agent", code_name, texts, path / "agent.py", pickle)
        learner = learner_from_file(code, settings, space, seed, path)
        return learner, str(header["name"]), reached, watch

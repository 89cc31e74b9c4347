"""Slow work that many tests need, done once for all workers."""

import contextlib
import functools
import os
import pickle

from support import COMPILED, job

from adaptrl.config import code
from adaptrl.config.hydra_adapter import Hydra
from adaptrl.core.sources import digest
from adaptrl.engine.trainer import Trainer


def compile_once(folder, worker):
    """Fill Numba's cache, each worker with the pairs that no other has claimed.

    Neighbours have parts in common, which a process compiles once. So workers start far apart.
    """
    start = worker // 2 * 5 % len(COMPILED)
    pairs = COMPILED[start:] + COMPILED[:start]
    for env, name in pairs[:: 1 if worker % 2 else -1]:
        # What does not compile is for the tests that need it to report.
        with contextlib.suppress(Exception):
            made = job(f"env={env} agent={name}")
            (folder / f"{made.code['env'].name} {made.code['agent'].name}").mkdir()
            Trainer(made, 0).compile()


def digest_once():
    """Each job reads all the package's source. Tests that edit it do so on a copy, in a fork."""
    code.source_digest = functools.cache(code.source_digest)


@functools.cache
def compose_once(folder):
    """Keep Hydra's answers, which take a tenth of a second each, while the files stay the same."""
    init, compose = Hydra.__init__, Hydra.compose

    def noting_folders(self, folders):
        init(self, folders)
        self.own = folders[1] if folders[1:] else None

    def kept(self, overrides):
        paths = sorted(self.own.rglob("*.yaml")) if self.own else []
        files = [(p.relative_to(self.own), p.read_bytes()) for p in paths if p.is_file()]
        key = repr((overrides, files))
        if "hydra" in key or "map" in key:  # these may depend on variables and on other files
            return compose(self, overrides)
        if not (path := folder / digest(key)).exists():
            draft = folder / str(os.getpid())
            answer = joined(self, overrides) or compose(self, overrides)
            draft.write_bytes(pickle.dumps((self.own, answer)))
            draft.replace(path)
        place, answer = pickle.loads(path.read_bytes())
        for group in "env", "agent":  # many tests write the same files, each into its own folder
            own = answer.tree.get(group)
            if place and isinstance(own, dict) and isinstance(own.get("code"), str):
                own["code"] = own["code"].replace(str(place), str(self.own))
        return answer

    def joined(self, overrides):
        """A built-in task and agent from the answer for each, if neither touches the other."""
        groups = [word.partition("=")[0] for word in overrides]
        if self.own or groups not in (["env", "agent"], ["env", "agent", "protocol"]):
            return None
        plain, agent = kept(self, ()), kept(self, overrides[1:2])
        task = kept(self, (overrides[0], *overrides[2:]))
        if plain.tree != agent.tree | {"agent": task.tree["agent"]}:
            return None
        return task._replace(
            tree=task.tree | {"agent": agent.tree["agent"]},
            choices=task.choices | {"agent": agent.choices["agent"]},
            search_space=agent.search_space,
        )

    Hydra.__init__, Hydra.compose = noting_folders, kept

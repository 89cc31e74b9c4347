"""The README and the docs: their examples run, at small sizes, and their links lead somewhere."""

import math
import re
import shlex
import subprocess
from pathlib import Path
from typing import NamedTuple

import gymnasium
import pytest
import reference
from manual import blocks, write_files
from reports import assert_compiles
from support import ROOT, adaptrl

import adaptrl as api
from adaptrl import extend
from adaptrl.cli import SUBCOMMANDS
from adaptrl.present import publish
from adaptrl.runs.folder import RunFolder

PAGES = [
    "README.md",
    "CHANGELOG.md",
    *(f"docs/{path.name}" for path in sorted(ROOT.glob("docs/*.md"))),
]
WITH_EXAMPLES = [
    page
    for page in PAGES
    if page != "docs/python.md" and any(kind in ("sh", "python") for _, kind, _ in blocks(page))
]


def expanded(word):
    """As the shell would, but a shrunk run's folder is not named `default`."""
    return map(str, Path().glob(word.replace("default-", ""))) if "*" in word else [word]


def shrunk(words):
    """The same command, with few seeds, episodes and steps."""
    caps = ["protocol.max_steps=15", "protocol.max_test_steps=15"]
    if words[:1] == ["figures"]:
        return [*words, "--seeds=1", "protocol.episodes=2", *caps]
    if words[:1] == ["tune"]:
        few = ["--trials=2", "--confirm=2", "seeds=1", "protocol.total_steps=200", "workers=1"]
        return [*words, *few, "protocol.tests=1", *caps]
    if words[:1] == ["evaluate"]:
        return [*words, "--episodes=3"]
    if words and words[0] in SUBCOMMANDS:
        return words
    words = [re.sub(r"^seeds=\d\d+$", "seeds=2", word) for word in words]
    words = [
        f"init={next(Path(word[5:]).parent.iterdir())}" if word.startswith("init=") else word
        for word in words
    ]
    if any(re.match(r"env=.*-v\d", word) for word in words):  # its worker processes would compile
        words.append("workers=1")
    if any("total_steps" in word for word in words):
        return [word.replace("=100000", "=60") for word in words] + (caps if "-m" in words else [])
    return ["protocol.episodes=4", *words, *caps]


@pytest.mark.parametrize("page", WITH_EXAMPLES)
@pytest.mark.usefixtures("nothing_new_compiled", "few_pixels")
def test_the_examples_run(page, request, monkeypatch):
    write_files(page, Path())
    code, save = "".join(text for _, _, text in blocks(page)), publish.save
    # Only `show` may draw here what no other test draws.
    request.getfixturevalue("rough_pictures" if "show env" in code else "unsaved_pictures")
    quick, names = publish.save, {}

    def save_if_included(figure, stem):
        return (save if f"/{stem.name}" in code else quick)(figure, stem)

    if "pdflatex" in code:
        monkeypatch.setattr(publish, "save", save_if_included)
    for name, kind, text in blocks(page):
        if kind == "python" and not name:
            small = text.replace('"seeds=10"', '"seeds=2", "protocol.episodes=5"')
            exec(small.replace("50_000", "5"), names)
        for line in text.replace("\\\n", " ").splitlines() if kind == "sh" else ():
            program, *words = shlex.split(line, comments=True)
            words = [found for word in words for found in expanded(word)]
            if program == "make":
                subprocess.run(["make", "-n", "-C", ROOT, *words], check=True, capture_output=True)
            elif program == "pdflatex":
                assert_compiles(words[-1])
            else:
                assert program == "adaptrl"
                adaptrl("", *shrunk(words))


def test_the_page_on_the_python_interface_is_that_of_the_docstrings():
    text = reference.PAGE.read_text("utf-8")
    assert text == reference.page(), "run `make docs`"
    assert {*api.__all__, *extend.__all__} <= set(re.findall(r"^### (.*)", text, re.MULTILINE))


@pytest.mark.usefixtures("nothing_new_compiled", "unsaved_pictures")
def test_the_examples_of_the_docstrings_run(monkeypatch):
    monkeypatch.setattr("adaptrl.core.jit.USERS_FUNCTIONS", [])  # so that none stays behind
    write_files("docs/algorithms.md", Path())
    trained = api.train("agent=masked_q", "env=Taxi", "protocol.total_steps=20", config_dir="mine")
    names = {
        "__name__": "examples",
        "adaptrl": api,
        "gymnasium": gymnasium,
        "math": math,
        "NamedTuple": NamedTuple,
    }
    names |= {name: getattr(extend, name) for name in extend.__all__}
    names |= {"run": trained.run[0], "space": extend.Space((0.0,), (1.0,), 2)}
    names["landing"] = extend.Box("goal", (0.0, 0.0), (1.0, 1.0))
    for _, _, text in blocks("docs/python.md"):
        if "algorithm = " in text:
            names["env"] = gymnasium.make(
                RunFolder(trained.run[0]).config["env"]["id"], max_episode_steps=3
            )
        exec(text.replace("range(1000)", "range(5)").replace("seeds=5", "seeds=2"), names)
    assert Path("parts.csv").exists() and any(Path().glob("maze1*-learning.svg"))


def test_the_readmes_controller_lands():
    (source,) = (text for _, kind, text in blocks("README.md") if kind == "python")
    exec(source, controller := {})
    env, total_reward = gymnasium.make("LunarLander-v3"), 0
    for seed in range(20):
        (observation, _), ended = env.reset(seed=seed), []
        while not any(ended):
            observation, reward, *ended, _ = env.step(controller["act"](observation))
            total_reward += reward
    assert total_reward / 20 > 200  # which counts as solved


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text()):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]

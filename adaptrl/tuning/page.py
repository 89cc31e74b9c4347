"""The page of a search, with its tables."""

import itertools
import shlex
from collections.abc import Iterator

import optuna
import pandas as pd

from adaptrl.analysis.comparisons import comparisons
from adaptrl.analysis.findings import Findings
from adaptrl.analysis.statistics import Contrast
from adaptrl.analysis.unequal_spreads import best_of
from adaptrl.core import CONF, VERSION
from adaptrl.core.metric import LEARN
from adaptrl.core.schema import KWARGS, spell
from adaptrl.core.text import counted, name_seeds, printable
from adaptrl.core.yaml_files import as_yaml
from adaptrl.present.page import Folded, Notice, Paragraph
from adaptrl.present.publish import Content, Picture, Sheet, TextFile, publish
from adaptrl.present.report import parts
from adaptrl.present.report_across import all_envs, caveats
from adaptrl.present.report_sentences import BOLD
from adaptrl.present.study import Study
from adaptrl.present.tables import Table, bold, decimals, interval, number, p_value, spread
from adaptrl.present.terminal import overview, section
from adaptrl.tuning import plots
from adaptrl.tuning.contest import Contest
from adaptrl.tuning.search_space import spell_values
from adaptrl.tuning.tuner import Tuner
from adaptrl.tuning.winners import agent_file, code_files

NO_RESULTS = "The best of many trials is partly the luckiest, so their scores are no results."
NORMALISED = (
    "Over several envs, a trial's score is the share of all trials' seeds on the same env that did "
    "worse, averaged over its seeds and the envs (Patterson and others, “The Cross-environment "
    "Hyperparameter Setting Benchmark for Reinforcement Learning”)."
)


def write_page(tuner: Tuner, trials: int, confirm: int, line: str) -> str:
    """Write the page of a finished search, and return what the terminal is to show.

    `trials` and `confirm` are the counts that the command `line` asked for.
    """
    method, study = _method(tuner, trials, confirm), _study(tuner)
    title = f"Tuning {', '.join(tuner.agents)} on {_envs(tuner)}"
    page = publish("tune", title, _contents(tuner, study, method, line), tuner.folder)
    sections = [section("The winners", method, winners(tuner))]
    if study:
        sections += overview(study)
    return "\n\n".join([*sections, f"{_next_steps(tuner)}\nPage: {page}"])


def _study(tuner: Tuner) -> Study | None:
    """The confirmation runs as a report sees them, if any has a score."""
    runs = [run for env in tuner.confirmations for run in env.runs.values()]
    findings = [Findings(comparison) for comparison in comparisons(runs)]
    return Study(findings, 2 * len(tuner.agents), measure=tuner.measure) if findings else None


def _next_steps(tuner: Tuner) -> str:
    folder = shlex.quote(str(tuner.folder))
    files = tuner.command.catalogue.files("env")
    if all(files[job.names["env"]].is_relative_to(CONF) for job in tuner.tasks):
        use = f"--config-dir {folder} agent={tuner.agents[0]}_tuned"
    else:
        use = f"copy it from {folder}/agent into the folder `agent` of your --config-dir"
    lines = [f"To use a winner: {use}"]
    if tuner.confirmations:
        lines.append(f"For a paper: adaptrl report {folder}")
    return "\n".join(lines)


def _method(tuner: Tuner, trials: int, confirm: int) -> str:
    seeds = tuner.tasks[0].seeds
    budgets = dict.fromkeys(
        f"{own.length:,} {'steps' if own.total_steps else 'learning episodes'}"
        for own in (job.protocol for job in tuner.tasks)
    )
    is_online = tuner.scoring(tuner.tasks[0]).phase == LEARN
    score = f"{tuner.measure} of the learning episodes" if is_online else tuner.measure
    method = (
        f"Each agent had {counted(trials, 'trial')}{' for each env' * (len(tuner.contests) > 1)} "
        f"on {name_seeds(seeds)}, "
        f"of {' or '.join(budgets)} each, scored by {score}."
    )
    counts = ((a, len(own)) for contest in tuner.contests for a, own in contest.trials.items())
    for agent, count in dict.fromkeys(counts):
        if count < trials:
            method += f" {agent} needed only {count}, which cover its whole space."
    fresh = name_seeds(range(seeds[-1] + 1, seeds[-1] + 1 + confirm))
    return method + (f" The results are from {fresh}." if confirm else " No winner was confirmed.")


def _files(tuner: Tuner, line: str) -> Iterator[Content]:
    """Each winner as an agent, and what it takes to repeat the search."""
    code: dict[str, str] = {}
    for agent in tuner.agents:
        comment = printable(f"# {agent}, tuned on {_envs(tuner)}")
        text = as_yaml(agent_file(agent, tuner.contests))
        yield TextFile(f"agent/{agent}_tuned.yaml", f"{comment}\n{text}")
        code |= code_files(agent, tuner.contests[0].request)
    yield from (TextFile(f"agent/{path}", text) for path, text in code.items())
    yield Paragraph(f"The command, with Optuna {optuna.__version__}: {line}")
    versions = {"adaptrl": VERSION, "optuna": optuna.__version__}
    yield TextFile("search.yaml", as_yaml({"command": line, **versions}))
    yield Sheet("trials", None, _trial_numbers(tuner))


def _envs(tuner: Tuner) -> str:
    return "each of " * (len(tuner.contests) > 1) + ", ".join(c.title for c in tuner.contests)


def results(tuner: Tuner, study: Study | None) -> Table:
    rows = []
    for each, metric in zip(tuner.confirmations, tuner.metrics, strict=True):
        samples = {key: run.scores(each.measure) for key, run in each.runs.items() if run.seeds}
        digits = decimals([sample.mean() for sample in samples.values()], 3)
        best, cells = best_of(samples, metric.sign), dict.fromkeys(each.runs, "diverged")
        cells |= {key: bold(spread(own, digits), key in best) for key, own in samples.items()}
        rows += [
            [each.env, metric.noun, agent, *(x for key, x in cells.items() if key[0] == agent)]
            for agent in tuner.agents
        ]
    caption = f"Mean ± sd of the measure {tuner.measure} over the fresh seeds."
    if study:
        caption += f" {BOLD} {caveats(study.comparisons)}"
    return Table(["env", "metric", "agent", "default", "tuned"], rows, caption, 3)


def paired_tests(tuner: Tuner) -> Sheet:
    tests = [test for each in tuner.confirmations for test in each.tests()]
    digits = decimals([test.contrast.difference for test in tests], 2)
    rows = [
        [*names, number(difference, digits), interval(low, high, digits), p_value(p)]
        for *names, (difference, low, high, p, _) in tests
    ]
    caption = "Paired t-tests on the fresh seeds; p is after Holm's correction within each env."
    table = Table(["env", "setting", "minus", "difference", "95% interval", "p"], rows, caption, 3)
    numbers = [(*test[:3], *test.contrast[:-1]) for test in tests]
    names = [*table.header[:3], *Contrast._fields[:-1]]
    return Sheet("paired", table if rows else None, pd.DataFrame(numbers, columns=names))


def winners(tuner: Tuner) -> Table:
    rows = []
    for contest, agent in itertools.product(tuner.contests, tuner.agents):
        best, defaults = contest.best(agent).setting, contest.request.shared_defaults(agent)
        for key, among in contest.request.spaces[agent].items():
            unshared = "the library's" if key.startswith(f"{KWARGS}.") else "by env"
            default = spell(defaults[key]) if key in defaults else unshared
            tuned = spell(best.get(key, default))
            rows.append([contest.title, agent, key, spell_values(among), default, tuned])
    caption = "The settings that were searched, and those of each agent's best trial."
    header = ["env", "agent", "setting", "searched", "default", "tuned"]
    first = int(len(tuner.contests) == 1)
    return Table(header[first:], [row[first:] for row in rows], caption, 4 - first)


def _contents(tuner: Tuner, study: Study | None, method: str, line: str) -> Iterator[Content]:
    if study:
        yield from parts(study, all_envs(study))[0].answer
    yield Notice([*dict.fromkeys(tuner.warnings)])
    yield Paragraph(method + f" {NORMALISED}" * (tuner.contests[0].metric is None))
    if tuner.confirmations:
        confirmed = Sheet("confirmation", results(tuner, study), _confirmed_numbers(tuner))
        yield Folded("What tuning gained", [confirmed, paired_tests(tuner)])
    yield Folded("The winners", [Sheet("winners", winners(tuner)), *_files(tuner, line)])
    for count, contest in enumerate(tuner.contests, 1):
        suffix = f"_{count}" * (len(tuner.contests) > 1)
        yield Folded(f"The trials on {contest.title}", _trials(contest, tuner.measure, suffix))


def _trials(contest: Contest, measure: str, suffix: str) -> Iterator[Content]:
    yield Paragraph(NO_RESULTS)
    caption = "Each trial's score, and the best so far. Trial 0 has the defaults."
    yield Picture(f"by_trial{suffix}", caption, plots.by_trial(contest, measure))
    caption = (
        "Each trial's score against each setting: the flatter, the less tuning an agent needs. "
        "The ring marks the defaults, the star the winner, and crosses the trials that failed. "
        "Trials gather where the sampler expects good scores."
    )
    yield Picture(f"by_setting{suffix}", caption, plots.by_setting(contest, measure))
    failed = [
        [agent, str(n), trial.failure]
        for agent, trials in contest.trials.items()
        for n, trial in enumerate(trials)
        if trial.failure
    ]
    if failed:
        table = Table(["agent", "trial", "cause"], failed, text_columns=3)
        yield Folded(f"Trials that count as the worst: {len(failed)}", [table])


def _trial_numbers(tuner: Tuner) -> pd.DataFrame:
    rows = [
        {"agent": agent, "trial": n, "score": score, "env": contest.envs[0]}
        | {f"agent.{key}": spell(value) for key, value in setting.items()}
        | {"failure": contest.trials[agent][n].failure}
        for contest, agent in itertools.product(tuner.contests, tuner.agents)
        for n, (score, setting) in enumerate(
            zip(contest.scores(agent), contest.settings(agent), strict=True)
        )
    ]
    spaces = (space for contest in tuner.contests for space in contest.request.spaces.values())
    keys = dict.fromkeys(f"agent.{key}" for space in spaces for key in space)
    env = ["env"] * (len(tuner.contests) > 1)
    return pd.DataFrame(rows, columns=["agent", "trial", "score", *keys, "failure", *env])


def _confirmed_numbers(tuner: Tuner) -> pd.DataFrame:
    rows = []
    for each in tuner.confirmations:
        for key, run in each.runs.items():
            scores = pd.Series(run.scores(each.measure), dtype=float)
            rows.append((each.env, *key, len(scores), scores.mean(), scores.std()))
    return pd.DataFrame(rows, columns=["env", "agent", "which", "seeds", "mean", "sd"])

"""The page of a search, with its tables."""

import itertools
import shlex
from collections.abc import Iterator

import optuna
import pandas as pd

from adaptrl.analysis.comparisons import comparisons
from adaptrl.analysis.findings import Findings
from adaptrl.analysis.unequal_spreads import best_of
from adaptrl.core import CONF, VERSION
from adaptrl.core.metric import LEARN
from adaptrl.core.schema import KWARGS, spell
from adaptrl.core.text import counted, name_seeds, printable
from adaptrl.core.yaml_files import as_yaml
from adaptrl.present.overview import overview
from adaptrl.present.page import Folded, Notice, Paragraph
from adaptrl.present.publish import Content, Picture, Sheet, TextFile, publish
from adaptrl.present.report import parts
from adaptrl.present.report_across import AllEnvs, all_envs, caveats
from adaptrl.present.report_sentences import BOLD
from adaptrl.present.study import Study
from adaptrl.present.tables import Table, bold, decimals, interval, number, p_value, spread
from adaptrl.present.terminal import section
from adaptrl.runs.picks import DEFAULT, TUNED
from adaptrl.tuning import plots
from adaptrl.tuning.search_group import SearchGroup
from adaptrl.tuning.search_space import spell_domain
from adaptrl.tuning.tuner import Tuner
from adaptrl.tuning.winners import agent_file, code_files

NO_RESULTS = (
    "The best of many trials is partly the luckiest, so do not report these scores as results."
)
NORMALISED = (
    "Over several envs, a trial's score is the share of all trials' seeds on the same env that did "
    "worse, averaged over its seeds and the envs (Patterson and others, “The Cross-environment "
    "Hyperparameter Setting Benchmark for Reinforcement Learning”)."
)


def write_page(tuner: Tuner, trials: int, confirm: int, line: str) -> str:
    """Write the page of a finished search, and return what the terminal is to show.

    `trials` and `confirm` are the counts that the command `line` asked for.
    """
    method = _method(tuner, trials, confirm)
    study = _study(tuner)
    phases = all_envs(study) if study else []
    title = f"Tuning {', '.join(tuner.agents)} on {_envs(tuner)}"
    page = publish("tune", title, _contents(tuner, study, phases, method, line), tuner.folder)
    sections = [section("The winners", method, _winners_table(tuner))]
    if study:
        sections += overview(study, phases)
    return "\n\n".join([*sections, f"{_next_steps(tuner)}\nPage: {page}"])


def _study(tuner: Tuner) -> Study | None:
    """The confirmation runs as a report sees them, if any has a score."""
    runs = [run for confirmation in tuner.confirmations for run in confirmation.runs.values()]
    findings = [Findings(comparison) for comparison in comparisons(runs)]
    return Study(findings, 2 * len(tuner.agents), measure=tuner.measure) if findings else None


def _next_steps(tuner: Tuner) -> str:
    folder = shlex.quote(str(tuner.folder))
    files = tuner.command.catalogue.files("env")
    envs_are_built_in = all(files[job.names["env"]].is_relative_to(CONF) for job in tuner.tasks)
    if envs_are_built_in:
        use = f"--config-dir {folder} agent={tuner.agents[0]}_tuned"
    else:
        use = f"copy it from {folder}/agent into the folder `agent` of your --config-dir"
    lines = [f"To use a winner: {use}"]
    if tuner.confirmations:
        lines.append(f"For a paper: adaptrl report {folder}")
    return "\n".join(lines)


def _is_per_env(tuner: Tuner) -> bool:
    return len(tuner.groups) > 1


def _method(tuner: Tuner, trials: int, confirm: int) -> str:
    """Sentences that say how the agents were searched and confirmed."""
    effort = counted(trials, "trial")
    if _is_per_env(tuner):
        effort += " for each env"
    budgets = []
    for job in tuner.tasks:
        unit = "steps" if job.protocol.total_steps else "learning episodes"
        budgets.append(f"{job.protocol.length:,} {unit}")
    score = tuner.measure
    if tuner.scoring(tuner.tasks[0]).phase == LEARN:
        score += " of the learning episodes"
    sentences = [
        f"Each agent had {effort} on {name_seeds(tuner.tasks[0].seeds)}, "
        f"of {' or '.join(dict.fromkeys(budgets))} each, scored by {score}."
    ]
    for group, agent in itertools.product(tuner.groups, tuner.agents):
        count = len(group.trials[agent])
        if count < trials:
            sentences.append(f"{agent} needed only {count}, which cover its whole space.")
    if confirm:
        sentences.append(f"The results are from {name_seeds(tuner.fresh_seeds(confirm))}.")
    else:
        sentences.append("No winner was confirmed.")
    return " ".join(dict.fromkeys(sentences))


def _files(tuner: Tuner, line: str) -> Iterator[Content]:
    """Each winner as an agent, and what it takes to repeat the search."""
    code: dict[str, str] = {}
    for agent in tuner.agents:
        comment = printable(f"# {agent}, tuned on {_envs(tuner)}")
        text = as_yaml(agent_file(agent, tuner.groups))
        yield TextFile(f"agent/{agent}_tuned.yaml", f"{comment}\n{text}")
        code |= code_files(agent, tuner.groups[0].request)
    for path, text in code.items():
        yield TextFile(f"agent/{path}", text)
    yield Paragraph(f"The command, with Optuna {optuna.__version__}: {line}")
    versions = {"adaptrl": VERSION, "optuna": optuna.__version__}
    yield TextFile("search.yaml", as_yaml({"command": line, **versions}))
    yield Sheet("trials", None, _trial_numbers(tuner))


def _envs(tuner: Tuner) -> str:
    titles = ", ".join(group.title for group in tuner.groups)
    return f"each of {titles}" if _is_per_env(tuner) else titles


def _confirmation_table(tuner: Tuner, study: Study | None) -> Table:
    """The scores of each agent's defaults and winner on the fresh seeds."""
    rows = []
    for confirmation, job in zip(tuner.confirmations, tuner.tasks, strict=True):
        metric = tuner.scoring(job).metric
        samples = confirmation.scores()
        digits = decimals([sample.mean() for sample in samples.values()], 3)
        best = best_of(samples, metric.sign)
        for agent in tuner.agents:
            row = [confirmation.env, metric.noun, agent]
            for key in (agent, DEFAULT), (agent, TUNED):
                if key in samples:
                    row.append(bold(spread(samples[key], digits), key in best))
                else:
                    row.append("diverged")
            rows.append(row)
    caption = f"Mean ± sd of the measure {tuner.measure} over the fresh seeds."
    if study:
        caption += f" {BOLD} {caveats(study.comparisons)}"
    return Table(["env", "metric", "agent", "default", "tuned"], rows, caption, text_columns=3)


def _paired_tests_sheet(tuner: Tuner) -> Sheet:
    tests = [test for confirmation in tuner.confirmations for test in confirmation.tests()]
    digits = decimals([test.contrast.difference for test in tests], 2)
    rows, records = [], []
    for env, setting, minus, contrast in tests:
        difference, low, high, p, _ = contrast
        cells = [number(difference, digits), interval(low, high, digits), p_value(p)]
        rows.append([env, setting, minus, *cells])
        records.append((env, setting, minus, difference, low, high, p))
    header = ["env", "setting", "minus", "difference", "95% interval", "p"]
    caption = "Paired t-tests on the fresh seeds; p is after Holm's correction within each env."
    table = Table(header, rows, caption, text_columns=3) if rows else None
    columns = ["env", "setting", "minus", "difference", "ci_low", "ci_high", "p"]
    return Sheet("paired", table, pd.DataFrame(records, columns=columns))


def _winners_table(tuner: Tuner) -> Table:
    """Each searched setting, with its default and its value in the best trial."""
    rows = []
    for group, agent in itertools.product(tuner.groups, tuner.agents):
        best = group.best(agent).setting
        defaults = group.request.shared_defaults(agent)
        for key, domain in group.request.spaces[agent].items():
            if key in defaults:
                default = spell(defaults[key])
            else:
                default = "the library's" if key.startswith(f"{KWARGS}.") else "by env"
            tuned = spell(best.get(key, default))
            rows.append([group.title, agent, key, spell_domain(domain), default, tuned])
    caption = "The settings that were searched, and those of each agent's best trial."
    header = ["env", "agent", "setting", "searched", "default", "tuned"]
    if _is_per_env(tuner):
        return Table(header, rows, caption, text_columns=4)
    return Table(header[1:], [row[1:] for row in rows], caption, text_columns=3)


def _contents(
    tuner: Tuner, study: Study | None, phases: list[AllEnvs], method: str, line: str
) -> Iterator[Content]:
    if study:
        yield from parts(study, phases)[0].answer
    yield Notice(list(dict.fromkeys(tuner.warnings)))
    is_normalised = tuner.groups[0].metric is None
    yield Paragraph(f"{method} {NORMALISED}" if is_normalised else method)
    if tuner.confirmations:
        table = _confirmation_table(tuner, study)
        confirmed = Sheet("confirmation", table, _confirmed_numbers(tuner))
        yield Folded("What tuning gained", [confirmed, _paired_tests_sheet(tuner)])
    yield Folded("The winners", [Sheet("winners", _winners_table(tuner)), *_files(tuner, line)])
    for count, group in enumerate(tuner.groups, 1):
        suffix = f"_{count}" if _is_per_env(tuner) else ""
        yield Folded(f"The trials on {group.title}", _trials(group, tuner.measure, suffix))


def _trials(group: SearchGroup, measure: str, suffix: str) -> Iterator[Content]:
    """The plots of a group's trials, and a table of those that failed."""
    yield Paragraph(NO_RESULTS)
    caption = "Each trial's score, and the best so far. Trial 0 has the defaults."
    yield Picture(f"by_trial{suffix}", caption, plots.by_trial(group, measure))
    caption = (
        "Each trial's score against each setting: the flatter, the less tuning an agent needs. "
        "The ring marks the defaults, the star the winner, and crosses the trials that failed. "
        "Trials gather where the sampler expects good scores."
    )
    yield Picture(f"by_setting{suffix}", caption, plots.by_setting(group, measure))
    failed = [
        [agent, str(n), trial.failure]
        for agent, trials in group.trials.items()
        for n, trial in enumerate(trials)
        if trial.failure
    ]
    if failed:
        table = Table(["agent", "trial", "cause"], failed, text_columns=3)
        yield Folded(f"Trials that count as the worst: {len(failed)}", [table])


def _trial_numbers(tuner: Tuner) -> pd.DataFrame:
    """The contents of trials.csv."""
    records = []
    setting_columns = []
    for group, agent in itertools.product(tuner.groups, tuner.agents):
        setting_columns += [f"agent.{key}" for key in group.request.spaces[agent]]
        scores, settings = group.scores(agent), group.settings(agent)
        for n, trial in enumerate(group.trials[agent]):
            record = {"agent": agent, "trial": n, "score": scores[n]}
            record |= {f"agent.{key}": spell(value) for key, value in settings[n].items()}
            record |= {"failure": trial.failure, "env": group.envs[0]}
            records.append(record)
    columns = ["agent", "trial", "score", *dict.fromkeys(setting_columns), "failure"]
    if _is_per_env(tuner):
        columns.append("env")
    return pd.DataFrame(records, columns=columns)


def _confirmed_numbers(tuner: Tuner) -> pd.DataFrame:
    """The contents of confirmation.csv."""
    rows = []
    for confirmation in tuner.confirmations:
        for (agent, role), run in confirmation.runs.items():
            scores = pd.Series(run.scores(confirmation.measure), dtype=float)
            rows.append((confirmation.env, agent, role, len(scores), scores.mean(), scores.std()))
    return pd.DataFrame(rows, columns=["env", "agent", "which", "seeds", "mean", "sd"])

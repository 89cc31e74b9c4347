"""What to tell the user about the results of some jobs, beyond their scores."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from adaptrl.config.command import Refusal
from adaptrl.config.job import Job
from adaptrl.config.mappings import DEFAULT_STEP_LIMIT
from adaptrl.core.text import by_cause
from adaptrl.engine.chance import Chance
from adaptrl.engine.seeds import SeedResults

MAX_BEYOND = 0.01  # the share of observations beyond the bounds that is worth a caution


def failures(
    jobs: Sequence[Job], results: Sequence[SeedResults], refusals: Sequence[Refusal] = (),
    ignoring: tuple[str, ...] = (),
) -> list[str]:  # fmt: skip
    """One line for each distinct failure of each job, `ignoring` causes that start so."""
    lines = []
    for job, own in zip(jobs, results, strict=True):
        title = f"{job.title}: " if len(jobs) + len(refusals) > 1 else ""
        causes = {
            seed: own[seed].failure for seed in own if not own[seed].failure.startswith(ignoring)
        }
        is_refused = own[job.seeds[0]].is_refused
        for cause, seeds in by_cause(causes).items():
            lines.append(title + (cause if is_refused else f"{seeds}: {cause}"))
    return lines + [f"{title}: {cause}" for title, cause in refusals]


def tracebacks(results: Sequence[SeedResults]) -> str:
    """Python's own report of each distinct error in a plain agent."""
    return "".join({r.failure: r.traceback for own in results for r in own.values()}.values())


def cautions(jobs: Sequence[Job], results: Sequence[SeedResults]) -> Iterator[str]:
    """What may make the scores mean something else than the user thinks."""
    if any(job.is_algorithm for job in jobs) and not all(j.protocol.frozen_tests for j in jobs):
        yield (
            "an algorithm's tests are frozen and the other agents' are not, so reports keep them "
            "apart; to compare them, add protocol.frozen_tests=true"
        )
    for job, own in zip(jobs, results, strict=True):
        if not (finished := [result for result in own.values() if not result.failure]):
            continue
        title = f"{job.title}: " if len(jobs) > 1 else ""
        if capped := fmean(result.capped for result in finished):
            yield (
                f"{title}{_percent(capped)} of episodes were cut short at {DEFAULT_STEP_LIMIT} "
                "steps, the default cap for an env without a time limit; set protocol.max_steps"
            )
        if (beyond := fmean(result.beyond_bounds for result in finished)) > MAX_BEYOND:
            yield (
                f"{title}{_percent(beyond)} of observations fell outside the bounds, where the "
                "agent cannot tell them apart; widen env.low and env.high"
            )
        for key in job.env.recorded_keys:
            if share := fmean(result.unrecorded[key] for result in finished):
                yield (
                    f"{title}{_percent(share)} of episodes ended without {key} in their info, so "
                    "reports cannot average it; check env.record, or let the env always give it"
                )


def no_better_than_chance(jobs: Sequence[Job], results: Sequence[SeedResults]) -> Iterator[str]:
    chance = Chance()
    for job, own in zip(jobs, results, strict=True):
        if (score := chance.unbeaten(job, [result.last for result in own.values()])) is not None:
            yield (
                f"{job.title}: " * (len(jobs) > 1)
                + f"no seed did better than acting at random, which scores about {score:.3g}"
            )


def _percent(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g}%"

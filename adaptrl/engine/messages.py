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
    jobs: Sequence[Job],
    results: Sequence[SeedResults],
    refusals: Sequence[Refusal] = (),
    ignoring: tuple[str, ...] = (),
) -> list[str]:
    """One line for each distinct failure of each job, `ignoring` causes that start so."""
    lines = []
    for job, by_seed in zip(jobs, results, strict=True):
        title = f"{job.title}: " if len(jobs) + len(refusals) > 1 else ""
        causes = {
            seed: result.failure
            for seed, result in by_seed.items()
            if not result.failure.startswith(ignoring)
        }
        is_refused = by_seed[job.seeds[0]].is_refused
        for cause, seeds in by_cause(causes).items():
            lines.append(title + (cause if is_refused else f"{seeds}: {cause}"))
    return lines + [f"{title}: {cause}" for title, cause in refusals]


def tracebacks(results: Sequence[SeedResults]) -> str:
    """Python's own report of each distinct error in a plain agent."""
    by_failure = {
        result.failure: result.traceback for by_seed in results for result in by_seed.values()
    }
    return "".join(by_failure.values())


def cautions(jobs: Sequence[Job], results: Sequence[SeedResults]) -> Iterator[str]:
    """What may make the scores mean something else than the user thinks."""
    has_algorithm = any(job.is_algorithm for job in jobs)
    if has_algorithm and not all(job.protocol.frozen_tests for job in jobs):
        yield (
            "an algorithm's tests are frozen and the other agents' are not, so reports keep them "
            "apart; to compare them, add protocol.frozen_tests=true"
        )
    for job, by_seed in zip(jobs, results, strict=True):
        finished = [result for result in by_seed.values() if not result.failure]
        if not finished:
            continue
        title = f"{job.title}: " if len(jobs) > 1 else ""
        if capped := fmean(result.capped for result in finished):
            yield (
                f"{title}{_percent(capped)} of episodes were cut short at {DEFAULT_STEP_LIMIT} "
                "steps, the default cap for an env without a time limit; set protocol.max_steps"
            )
        beyond = fmean(result.beyond_bounds for result in finished)
        if beyond > MAX_BEYOND:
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
    """A caution for each job in which no seed has beaten random actions."""
    chance = Chance()
    for job, by_seed in zip(jobs, results, strict=True):
        score = chance.unbeaten(job, [result.last for result in by_seed.values()])
        if score is not None:
            title = f"{job.title}: " if len(jobs) > 1 else ""
            yield f"{title}no seed did better than acting at random, which scores about {score:.3g}"


def _percent(share: float) -> str:
    """A share as a percentage with two significant digits."""
    rounded = float(f"{100 * share:.2g}")
    return f"{rounded:g}%"

"""A sine and cosine that inline: calls to the C library would cost most of an acrobot step."""

import math

from adaptrl.core.jit import kernel

# The coefficients of the Taylor series, in powers of the angle's square.
_SINE = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(14))
_COSINE = tuple((-1) ** n / math.factorial(2 * n) for n in range(14))


@kernel
def wrap(angle: float) -> float:
    """The same angle within [-π, π]."""
    if abs(angle) > math.pi:
        angle = (angle + math.pi) % math.tau - math.pi
    return angle


@kernel
def sine_and_cosine(angle: float) -> tuple[float, float]:
    """The sine and the cosine, to 2e-15, for an angle within [-π, π]."""
    return angle * _polynomial(_SINE, angle * angle), _polynomial(_COSINE, angle * angle)


@kernel
def _polynomial(c: tuple[float, ...], x: float) -> float:
    # Estrin's scheme: its terms are independent, whereas each of Horner's waits for the last.
    x2 = x * x
    x4 = x2 * x2
    low = (c[0] + c[1] * x + (c[2] + c[3] * x) * x2) + (
        c[4] + c[5] * x + (c[6] + c[7] * x) * x2
    ) * x4
    high = (c[8] + c[9] * x + (c[10] + c[11] * x) * x2) + (c[12] + c[13] * x) * x4
    return low + high * (x4 * x4)

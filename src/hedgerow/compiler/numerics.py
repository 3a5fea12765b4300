"""Elementary functions that vectorise, which the C library's do not."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import float64
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable
from numba.types import UniTuple

from hedgerow.compiler.jit import inlined, inlined_with
from hedgerow.compiler.lanes import lanes
from hedgerow.shapes import LARGEST, Floats

# Range reduction depends on the order of its operations.
in_order = inlined_with(fastmath={"contract"})
Extremum = Callable[[float, float], float]

LOWEST, HIGHEST = -1.7e308, 1.7e308
LOG2_E = 1 / math.log(2)
LN2_HIGH = 0.693145751953125  # Few enough bits that its multiples are exact.
LN2_LOW = 1.4286068203094173e-06
ROUNDER = 1.5 * 2.0**52 + 1023  # Adding it leaves the nearest integer's exponent in the low bits.
#: (e^r − 1 − r) / r² for |r| ≤ log 2 / 2, fitted so that e^r is off by at most 3e-16 of itself.
EXP_TERMS = (
    *(0.49999999999998324, 0.16666666666611488, 0.04166666666813836),
    *(0.008333333370902056, 0.001388888851586108, 0.00019841185190856594),
    *(2.480193197181849e-05, 2.763501076958969e-06, 2.747674765749705e-07),
)
#: (2 atanh s − 2 s) / s³, as a series in s².
ATANH_TERMS = tuple(2 / power for power in range(3, 20, 2))
#: (a − b) / (a + b) where a / b is √2.
NEAR = 3 - 2 * math.sqrt(2)
EXPONENT_BITS, ONE_BITS = 0x7FF << 52, 0x3FF << 52
ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


@inlined
def is_present(value: float) -> bool:
    """False for NaN, infinity and anything as good as infinite."""
    return abs(value) < LARGEST


def _instruction(name: str) -> Callable[[Extremum], Extremum]:
    """Compile to one LLVM instruction that assumes no NaN. Only then can it be vectorised."""

    def emit(context: Any, builder: Any, signature: Any, pair: Any) -> Any:
        double = pair[0].type
        kind = ir.FunctionType(double, [double, double])
        function = builder.module.declare_intrinsic(name, [double], kind)
        return builder.call(function, pair, fastmath=("nnan", "nsz"))

    def register(function: Extremum) -> Extremum:
        type_callable(function)(lambda _: lambda a, b: float64(float64, float64))
        lower_builtin(function, float64, float64)(emit)
        return function

    return register


@_instruction("llvm.maxnum")
def larger(a: float, b: float) -> float:
    """The maximum of two numbers, neither of which is NaN."""
    return a if a > b else b


@_instruction("llvm.minnum")
def smaller(a: float, b: float) -> float:
    """The minimum of two numbers, neither of which is NaN."""
    return a if a < b else b


def held(constants: tuple[float, ...]) -> tuple[float, ...]:
    """The same numbers, loaded before a loop. LLVM would fetch each again in every iteration."""
    return constants


type_callable(held)(lambda _: lambda constants: constants)


@lower_builtin(held, UniTuple)
def _hide(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    values = cgutils.unpack_tuple(builder, given[0])
    fence = builder.module.declare_intrinsic("llvm.arithmetic.fence", [values[0].type])
    return cgutils.pack_array(builder, [builder.call(fence, [each]) for each in values])


@inlined
def clamped(value: float, low: float, high: float) -> float:
    return smaller(larger(value, low), high)


@inlined
def faded(value: float, memory: float) -> float:
    """Discounts without ever reaching subnormal numbers, on which arithmetic is slow."""
    return value * memory if abs(value) > 1e-280 else 0.0


@in_order
def exp_between(x: float, lowest: float, highest: float) -> float:
    """e^x as 2^k e^r, with a polynomial in r. It is 0 below `lowest`, and level above `highest`."""
    log2_e, ln2_high, ln2_low, rounder = held((LOG2_E, LN2_HIGH, LN2_LOW, ROUNDER))
    lowest, highest = held((lowest, highest))
    bounded = smaller(larger(x, lowest), highest)
    shifted = bounded * log2_e + rounder
    k = shifted - rounder
    r = bounded - k * ln2_high - k * ln2_low
    c, r2 = held(EXP_TERMS), r * r
    low = c[0] + r * c[1] + r2 * (c[2] + r * c[3])
    high = c[4] + r * c[5] + r2 * (c[6] + r * c[7] + r2 * c[8])
    excess = r + r2 * (low + r2 * r2 * high)
    power = np.int64(np.float64(shifted).view(np.int64) << 52).view(np.float64)
    return power + power * excess if x >= lowest else 0.0


@inlined
def exp(x: float) -> float:
    return exp_between(x, -708.0, 709.0)


@in_order
def _log_of_near(a: float, b: float) -> float:
    """log(a / b) for a ratio within √2 of 1, as 2 atanh(s) with a short series in s."""
    s = (a - b) / (a + b)
    s2 = s * s
    s4 = s2 * s2
    s8 = s4 * s4
    c = held(ATANH_TERMS)
    low = c[0] + s2 * c[1] + s4 * (c[2] + s2 * c[3])
    high = c[4] + s2 * c[5] + s4 * (c[6] + s2 * c[7]) + s8 * c[8]
    return 2 * s + s * s2 * (low + s8 * high)


@in_order
def log(x: float) -> float:
    """log x for a positive, normal x, as k log 2 plus the logarithm of what is left."""
    bits = np.float64(x).view(np.int64)
    k = (bits - ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (k << 52)).view(np.float64)
    return np.float64(np.int32(k)) * math.log(2) + _log_of_near(mantissa, 1.0)


@in_order
def log_ratio(a: float, b: float) -> float:
    """log(a / b). Near 1, rounding the ratio would cost both digits and time."""
    return _log_of_near(a, b) if abs(a - b) < NEAR * (a + b) else log(a / b)


@in_order
def hypot(a: float, b: float) -> float:
    """√(a² + b²), even where a square would overflow or underflow."""
    size = smaller(abs(a) + abs(b) + 1e-300, 1e300)
    # The exponent's bits alone are a power of 2, by which scaling is exact.
    bits = np.float64(size).view(np.int64) & EXPONENT_BITS
    unit, per_unit = np.int64(bits).view(np.float64), np.int64(2 * ONE_BITS - bits).view(np.float64)
    a, b = a * per_unit, b * per_unit
    return math.sqrt(a * a + b * b) * unit


@inlined
def total(values: Floats) -> float:
    result = 0.0
    for i in lanes(len(values)):
        result += values[i]
    return result


@inlined
def dot(short: Floats, long: Floats) -> float:
    """The sum of products, over the length of the first."""
    result = 0.0
    for i in lanes(len(short)):
        result += short[i] * long[i]
    return result


@inlined
def largest_size(values: Floats) -> float:
    """max |value|, or 0."""
    result = 0.0
    for i in lanes(len(values)):
        result = larger(result, abs(values[i]))
    return result


@inlined
def extremes(values: Floats) -> tuple[float, float]:
    """The least and the greatest that are not NaN. If there are none, the least is the greater."""
    low, high = LARGEST, -LARGEST
    for i in lanes(len(values)):
        value, banished = (0.0, LARGEST) if math.isnan(values[i]) else (values[i], 0.0)
        low, high = smaller(low, value + banished), larger(high, value - banished)
    return low, high


@inlined
def mark_present(values: Floats, marks: Floats, afresh: bool) -> None:
    """Mark with 1 each value that is not NaN. If `afresh`, clear the other marks."""
    for i in lanes(len(values)):
        here = 0.0 if math.isnan(values[i]) else 1.0
        marks[i] = here if afresh else larger(marks[i], here)


@inlined
def largest_among(present: Floats, values: Floats) -> float:
    """The largest value where `present` is positive."""
    result = LOWEST
    for i in lanes(len(present)):
        value = values[i]
        result = larger(result, value if present[i] > 0 else LOWEST)
    return result


@in_order
def squared(x: float) -> float:
    """x², where x was scaled to keep it from overflowing and must not be taken apart again."""
    return x * x


@in_order
def ratio(a: float, b: float) -> float:
    """a / b, where both may be huge and must not be multiplied by anything first."""
    return a / b


@inlined
def softmax(present: Floats, exponents: Floats, weights: Floats) -> float:
    """Fill in exp(exponent − the largest present), with 0 for the absent. Returns that largest."""
    top = largest_among(present, exponents)
    for i in lanes(len(present)):
        weight = exp(exponents[i] - top)
        weights[i] = weight if present[i] > 0 else 0.0
    return top

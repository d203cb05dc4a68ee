"""The functions that an Instruction or a fused function may apply to its values.

They work on traced values and numbers, one element at a time, and give the same bits on every device.
"""

from collections.abc import Callable
from math import e, inf, nan, pi
from typing import Any

from ._libraries import type_name
from ._tracing import Term, Value, current, like, mistake, step

__all__ = [
    "Value", "e", "inf", "nan", "pi",
    "abs", "ceil", "erf", "exp", "exp2", "expm1", "floor", "log", "log1p", "log2", "round", "rsqrt", "sqrt",
    "tanh", "is_finite", "is_inf", "is_nan", "isfinite", "isinf", "isnan", "copysign", "maximum", "minimum",
    "pow", "cast", "clamp", "fma", "index", "sigmoid", "where",
]  # fmt: skip


def _unary(name: str, doc: str) -> Callable[[Term], Value]:
    def function(x: Term, /) -> Value:
        return step(name, x)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function


abs = _unary("abs", "The magnitude.")
floor = _unary("floor", "The greatest whole number that is not above x, as a float.")
ceil = _unary("ceil", "The least whole number that is not below x, as a float.")
round = _unary("round", "The nearest whole number, as a float. A tie goes to the even one.")
sqrt = _unary("sqrt", "The square root.")
rsqrt = _unary("rsqrt", "1 / sqrt(x).")
exp = _unary("exp", "e to the power x.")
exp2 = _unary("exp2", "2 to the power x.")
expm1 = _unary("expm1", "exp(x) - 1, which is accurate near 0.")
log = _unary("log", "The natural logarithm.")
log2 = _unary("log2", "The logarithm to base 2.")
log1p = _unary("log1p", "log(1 + x), which is accurate near 0.")
tanh = _unary("tanh", "The hyperbolic tangent.")
erf = _unary("erf", "The error function.")
is_nan = isnan = _unary("is_nan", "Whether x is NaN.")
is_inf = isinf = _unary("is_inf", "Whether x is an infinity.")
is_finite = isfinite = _unary("is_finite", "Whether x is neither an infinity nor NaN.")


def maximum(a: Term, b: Term, /) -> Value:
    """The greater, or NaN if either is."""
    return step("max", a, b)


def minimum(a: Term, b: Term, /) -> Value:
    """The lesser, or NaN if either is."""
    return step("min", a, b)


def pow(base: Term, exponent: Term, /) -> Value:
    """base ** exponent. A constant exponent of 2 or 3 costs only the multiplications."""
    return step("pow", base, exponent)


def copysign(magnitude: Term, sign: Term, /) -> Value:
    """The first with the sign of the second."""
    return step("copysign", magnitude, sign)


def clamp(x: Term, low: Term, high: Term) -> Value:
    """minimum(maximum(x, low), high)."""
    return step("clamp", x, low, high)


def fma(a: Term, b: Term, c: Term, /) -> Value:
    """a * b + c, rounded once."""
    return step("fma", a, b, c)


def where(condition: Term, a: Any, b: Any, /) -> Any:
    """a if the condition holds, and else b. Both are worked out, and they may be whole states."""
    if not isinstance(a, tuple | list):
        return step("select", condition, a, b)
    return like(a, [where(condition, *pair) for pair in zip(a, b, strict=True)])


def sigmoid(x: Term, /) -> Value:
    """1 / (1 + exp(-x)), with no overflow in it or in its derivative."""
    is_positive = step("ge", x, 0)
    small = exp(where(is_positive, -x, x))
    return step("select", is_positive, 1, small) / (1 + small)


def cast(x: Term, dtype: Any) -> Value:
    """x in another type. A float becomes an integer toward zero, and saturates."""
    return step(f"cast {type_name(dtype)}", x)


def index() -> Value:
    """In a fused function, the position of the element in its row."""
    found = current().index
    return mistake("this is for fused functions: lift is given its index") if found is None else found

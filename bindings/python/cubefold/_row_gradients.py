"""The gradients of the built-in reductions, by their slopes, for rows of any kind."""

import abc
from collections.abc import Callable, Sequence
from typing import Any

from ._call import Array, Call
from ._framework import Framework, Shape

LINEAR = {"sum", "mean"}


class Rows(abc.ABC):
    """Knows which elements of a call make each result."""

    def __init__(self, framework: Framework, call: Call) -> None:
        self.framework, self.xp, self.call = framework, framework.xp, call

    @abc.abstractmethod
    def spread(self, results: Array) -> Array:
        """Gives each element what its row has among the results. That may be left to broadcasting."""

    @abc.abstractmethod
    def over(self, name: str, x: Array, **parameters: Any) -> Array:
        """Reduces each row, and spreads the results."""

    def result(self, name: str, x: Array) -> Array:
        """The same, from the call's initial value."""
        return self.over(name, x, initial=self.call.initial)


class DenseRows(Rows):
    def __init__(self, framework: Framework, call: Call, shape: Shape, mask: Array | None) -> None:
        super().__init__(framework, call)
        self._masks = () if mask is None else (mask,)
        self.axes = call.axes(len(shape))
        self._kept = tuple(1 if axis in self.axes else extent for axis, extent in enumerate(shape))

    def spread(self, results: Array) -> Array:
        return results.reshape(self._kept)

    def over(self, name: str, x: Array, **parameters: Any) -> Array:
        return self.framework.one(
            Call(name, axis=self.axes, keepdims=True, is_masked=bool(self._masks), **parameters),
            x,
            *self._masks,
        )


# Each of these gives the gradient of the elements x from dy, that of their row's result. `nan` is "nan" for
# the forms that skip NaN, and otherwise empty.


def _count(rows: Rows, x: Array, nan: str) -> Array:
    counted = ~rows.xp.isnan(x) if nan else rows.xp.ones_like(x, dtype=bool)
    return rows.framework.cast(rows.over("count_nonzero", counted), x.dtype)


def _extreme(name: str) -> Callable[[Rows, Array, Array, str], Array]:
    def share_among_ties(rows: Rows, x: Array, dy: Array, nan: str) -> Array:
        is_best = x == rows.result(nan + name, x)
        return rows.xp.where(is_best, dy / rows.xp.clip(rows.over("count_nonzero", is_best), 1), 0)

    return share_among_ties


def _prod(rows: Rows, x: Array, dy: Array, nan: str) -> Array:
    xp, is_zero = rows.xp, x == 0
    nonzero = xp.where(is_zero, 1, x)
    are_others_nonzero = rows.over("count_nonzero", is_zero) == is_zero
    return xp.where(are_others_nonzero, dy * (rows.result(nan + "prod", nonzero) / nonzero), 0)


def _var(rows: Rows, x: Array, dy: Array, nan: str) -> Array:
    return (x - rows.over(nan + "mean", x)) * (2 * dy / (_count(rows, x, nan) - (rows.call.correction or 0)))


def _std(rows: Rows, x: Array, dy: Array, nan: str) -> Array:
    deviation = rows.over(nan + "std", x, correction=rows.call.correction)
    return _var(rows, x, ratio(rows.xp, dy, 2 * deviation), nan)


def ratio(xp: Any, a: Array, b: Array) -> Array:
    """a / b, or 0 where b is."""
    return xp.where(b == 0, 0, a / xp.where(b == 0, 1, b))


_SLOPES: dict[str, Callable[[Rows, Array, Array, str], Array]] = {
    "sum": lambda rows, x, dy, nan: rows.xp.broadcast_to(dy, x.shape),
    "mean": lambda rows, x, dy, nan: rows.xp.broadcast_to(ratio(rows.xp, dy, _count(rows, x, nan)), x.shape),
    "prod": _prod,
    "max": _extreme("max"),
    "min": _extreme("min"),
    "maxabs": lambda rows, x, dy, nan: rows.xp.sign(x) * _extreme("maxabs")(rows, abs(x), dy, nan),
    "var": _var,
    "std": _std,
    "logsumexp": lambda rows, x, dy, nan: dy * rows.xp.exp(x - rows.result("logsumexp", x)),
    "l1norm": lambda rows, x, dy, nan: dy * rows.xp.sign(x),
    "l2norm": lambda rows, x, dy, nan: dy * ratio(rows.xp, x, rows.result("l2norm", x)),
}


def has_slopes(call: Call) -> bool:
    return not call.with_indices and (call.name == "minmax" or call.name.removeprefix("nan") in _SLOPES)


def by_slopes(rows: Rows, x: Array, given: Sequence[Array]) -> Array:
    """The gradient of the elements, in at least float32."""
    name = rows.call.name
    nan = "nan" if name.startswith("nan") else ""
    parts = ("min", "max") if name == "minmax" else (name.removeprefix(nan),)
    x = rows.framework.widened(x)
    terms = [
        _SLOPES[part](rows, x, rows.spread(rows.framework.widened(dy)), nan)
        for part, dy in zip(parts, given, strict=True)
    ]
    dx = sum(terms[1:], terms[0])
    return rows.xp.where(rows.xp.isnan(x), 0, dx) if nan else dx

"""The gradients of the built-in reductions, for rows of any kind: dense ones, segments and keys."""

import abc
from collections.abc import Callable, Sequence
from typing import Any

from ._call import Array, Call
from ._core import UnsupportedError
from ._framework import Framework, Shape, along, take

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


class KeyedRows(Rows):
    """For keys, and for segments that do not overlap. `bounds` are the inputs that say which those are."""

    def __init__(
        self, framework: Framework, call: Call, axis: int, bounds: Sequence[Array], keys: Array
    ) -> None:
        super().__init__(framework, call)
        self._axis, self._bounds = axis, bounds
        self.is_kept = keys >= 0
        self.row_of = self.xp.where(self.is_kept, keys, 0)

    def spread(self, results: Array) -> Array:
        return take(results, self._axis, self.row_of)

    def over(self, name: str, x: Array, **parameters: Any) -> Array:
        return self.spread(self.reduce(name, x, self._axis, **parameters))

    def reduce(self, name: str, x: Array, axis: int, **parameters: Any) -> Array:
        same = {field: getattr(self.call, field) for field in ("segments", "size", "key_size", "are_grouped")}
        return self.framework.one(Call(name, axis=(axis,), **same, **parameters), x, *self._bounds)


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


def of_keyed(
    framework: Framework, call: Call, inputs: Sequence[Array], given: Sequence[Array], wanted: Sequence[bool]
) -> Sequence[Array]:
    """The gradients of x and of any weights, for segments or keys."""
    if call.name == "recurrence":
        raise UnsupportedError(f"{call.name} has no derivative over segments or keys")
    xp, (x, *rest) = framework.xp, inputs
    (axis,) = call.axes(x.ndim)
    if 0 in given[0].shape or 0 in x.shape:
        return [xp.zeros_like(each) for each in inputs]
    weights = framework.widened(rest.pop(0)) if call.is_weighted else None
    gather = framework.rows_within(rest.pop(0), x.shape[axis]) if call.gathers else None
    count = x.shape[axis] if gather is None else gather.shape[0]
    shape = (*x.shape[:axis], count, *x.shape[axis + 1 :])
    into_table = Call("sum", axis=(axis,), key_size=x.shape[axis], dtype=x.dtype)

    def picked() -> Array:
        return framework.widened(x if gather is None else take(x, axis, gather))

    def weighted(values: Array) -> Array:
        return values if weights is None else values * along(weights, axis, x.ndim)

    dx, is_kept = None, None
    if (
        call.name == "topk"
        or call.with_indices
        or (call.segments == "bounds" and call.name in ("max", "min"))
    ):
        terms = _of_chosen(framework, call, inputs, axis, shape, given[0])
    elif call.segments == "bounds":
        terms = _of_overlapping(framework, call, axis, count, rest, given[0])
    else:
        keys = _keys_of(framework, call, framework.arange(count, x), rest, given[0].shape[axis])
        rows = KeyedRows(framework, call, axis, rest, keys)
        is_kept = along(rows.is_kept, axis, x.ndim)
        if call.name not in LINEAR:
            terms = by_slopes(rows, weighted(picked()), given)
        else:
            dy = given[0]
            if call.name == "mean":
                counts = rows.reduce("count_nonzero", rows.is_kept, 0)
                dy = framework.widened(dy) / along(xp.clip(counts, 1), axis, x.ndim)
            if gather is not None:  # an embedding bag's gradient is one too, with no rows stored between
                bag = into_table._replace(gathers=True, is_weighted=call.is_weighted)
                factors = () if weights is None else (weights,)
                dx = framework.one(bag, dy, *factors, rows.row_of, xp.where(rows.is_kept, gather, -1))
                if weights is None or not wanted[1]:
                    return [dx]
            terms = rows.spread(dy)

    def kept(values: Array) -> Array:
        return values if is_kept is None else xp.where(is_kept, values, 0)

    if dx is None:
        dx = kept(weighted(terms))
        dx = framework.cast(dx, x.dtype) if gather is None else framework.one(into_table, dx, gather)
    if weights is None or not wanted[1]:
        return [dx]
    return [dx, framework.sum_like(kept(terms * picked()), along(inputs[1], axis, x.ndim)).reshape(count)]


def _keys_of(framework: Framework, call: Call, positions: Array, bounds: Sequence[Array], size: int) -> Array:
    """The row of each position, or -1."""
    if call.segments == "size":
        return positions // call.size
    keys = framework.cast(bounds[-1], int)
    if call.segments or call.are_grouped:
        keys = framework.xp.searchsorted(keys, positions, side="right") - 1
    if call.are_grouped:
        keys = framework.scatter_add(keys.shape, 0, bounds[0], keys)
    return framework.xp.where(keys < size, keys, -1)


def _of_chosen(
    framework: Framework, call: Call, inputs: Sequence[Array], axis: int, shape: Shape, dy: Array
) -> Array:
    """The elements that the indices name get all of the gradient."""
    xp = framework.xp
    indices = framework.cast(
        framework.run(call._replace(with_indices=True, index_dtype=None), *inputs)[1], int
    )
    is_found, rows = indices >= 0, indices.shape[axis]
    if call.segments == "size":
        indices = indices + along(framework.arange(rows, dy) * call.size, axis, dy.ndim)
    elif call.segments:
        begins = inputs[-2] if call.segments == "bounds" else inputs[-1][:-1]
        indices = indices + along(framework.cast(begins, int), axis, dy.ndim)
    indices = xp.clip(indices, 0, shape[axis] - 1)
    flat = (*shape[:axis], rows * (call.k or 1), *shape[axis + 1 :])
    dy = xp.where(is_found, framework.widened(dy), 0)
    return framework.scatter_add(shape, axis, indices.reshape(flat), dy.reshape(flat))


def _of_overlapping(
    framework: Framework, call: Call, axis: int, count: int, bounds: Sequence[Array], dy: Array
) -> Array:
    """An element's gradient is the sum of those of the segments that have begun and not yet ended."""
    if call.name not in LINEAR:
        raise UnsupportedError(
            f"{call.name} has no derivative over begins and ends, which may overlap: give offsets or keys"
        )
    xp, dy = framework.xp, framework.widened(dy)
    begins, ends = (framework.cast(each, int) for each in bounds)
    if call.name == "mean":
        dy = dy / along(xp.clip(ends - begins, 1), axis, dy.ndim)
    edges = xp.concatenate([xp.where(begins < ends, begins, -1), xp.where(begins < ends, ends, -1)])
    steps = framework.one(
        Call("sum", axis=(axis,), key_size=count + 1), xp.concatenate([dy, -dy], axis), edges
    )
    return take(framework.one(Call("sum", axis=(axis,), scans=True), steps), axis, slice(count))

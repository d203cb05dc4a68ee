"""Dense, top-k and segmented reductions in each library."""

import functools
import math
from typing import Any

import cubefold

from .case import Call, Calls, Case, Compiler, Function, Inapplicable, look_up, operands


def array_api_function(xp: Any, case: Case, others: dict[str, Function]) -> Function:
    """A dense case in NumPy's names, which JAX shares."""
    axes, ddof = case.reduced, case.correction or 0
    table: dict[str, Function] = {
        name: functools.partial(getattr(xp, name), axis=axes)
        for name in "prod mean max min any all count_nonzero nansum nanmean nanmax nanmin".split()
    }
    table |= {
        "sum": lambda x: xp.sum(x, axes, case.sum_dtype),
        "minmax": lambda x: (xp.min(x, axes), xp.max(x, axes)),
        "maxabs": lambda x: xp.max(xp.abs(x), axes),
        "argmax": lambda x: xp.argmax(x, case.axis),
        "argmin": lambda x: xp.argmin(x, case.axis),
        "var": lambda x: xp.var(x, axes, ddof=ddof),
        "std": lambda x: xp.std(x, axes, ddof=ddof),
        "l1norm": lambda x: xp.sum(xp.abs(x), axes),
        "l2norm": lambda x: xp.sqrt(xp.sum(xp.square(x), axes)),
    }
    function: Function = look_up(table | others, case)
    return function


def _torch_function(torch: Any, case: Case) -> Function:
    """A dense or top-k case. It holds plain values alone, so that torch.compile can trace it."""
    name, axes, correction, k = case.operation, case.reduced, case.correction or 0, case.k
    axis = case.axis if name in ("prod", "minmax", "argmax", "argmin", "topk") else None
    sum_dtype = case.sum_dtype and getattr(torch, case.sum_dtype)
    table: dict[str, Function] = {
        "sum": lambda x: torch.sum(x, axes, dtype=sum_dtype),
        "prod": lambda x: torch.prod(x) if axis is None else torch.prod(x, axis),
        "mean": lambda x: torch.mean(x, axes),
        "max": lambda x: torch.amax(x, axes),
        "min": lambda x: torch.amin(x, axes),
        "minmax": lambda x: torch.aminmax(x, dim=axis),
        "maxabs": lambda x: torch.linalg.vector_norm(x, math.inf, axes),
        "argmax": lambda x: torch.argmax(x, axis),
        "argmin": lambda x: torch.argmin(x, axis),
        "any": lambda x: torch.any(x, axes),
        "all": lambda x: torch.all(x, axes),
        "count_nonzero": lambda x: torch.count_nonzero(x, axes),
        "var": lambda x: torch.var(x, axes, correction=correction),
        "std": lambda x: torch.std(x, axes, correction=correction),
        "logsumexp": lambda x: torch.logsumexp(x, axes),
        "l1norm": lambda x: torch.linalg.vector_norm(x, 1, axes),
        "l2norm": lambda x: torch.linalg.vector_norm(x, 2, axes),
        "nansum": lambda x: torch.nansum(x, axes),
        "nanmean": lambda x: torch.nanmean(x, axes),
        "topk": lambda x: torch.topk(x, k, axis),
    }
    function: Function = look_up(table, case)
    return function


def cubefold_options(case: Case, strategy: str | None) -> dict[str, Any]:
    name = case.operation
    if name not in cubefold.operations():
        raise Inapplicable
    options: dict[str, Any] = {"index_dtype": "i32", "strategy": strategy}
    options |= {"k": case.k, "correction": case.correction, "reproducible": case.reproducible}
    return options | {"dtype": case.result if name == "sum" else None, "with_indices": name == "topk"}


class Reductions(Calls):
    def cubefold(self, case: Case, inputs: list[Any], strategy: str | None) -> Call:
        options = cubefold_options(case, strategy)
        return Call(
            functools.partial(cubefold.reduce, case.operation, operands(inputs), case.axes, **options)
        )

    def pytorch(self, torch: Any, case: Case, inputs: list[Any], compiler: Compiler | None) -> Call:
        if compiler and case.k is not None:  # it would call PyTorch's own kernel
            raise Inapplicable
        function = _torch_function(torch, case)
        return Call(functools.partial(compiler(function) if compiler else function, inputs[0]))

    def numpy(self, np: Any, case: Case, inputs: list[Any]) -> Call:
        def logsumexp(x: Any) -> Any:
            peak = x.max(case.reduced, keepdims=True)
            return np.log(np.exp(x - peak).sum(case.reduced, keepdims=True)) + peak

        def topk(x: Any) -> Any:
            axis, k = case.axis, case.k or 0
            indices = np.argpartition(x, -k, axis).take(range(-k, 0), axis)
            values = np.take_along_axis(x, indices, axis)
            order = np.flip(values.argsort(axis), axis)
            return np.take_along_axis(values, order, axis), np.take_along_axis(indices, order, axis)

        function = array_api_function(np, case, {"logsumexp": logsumexp, "topk": topk})
        return Call(functools.partial(function, inputs[0]))


def segment_call(case: Case, data: list[Any], strategy: str | None, **positions: Any) -> Call:
    """cubefold's call over segments. The positions are the offsets, and any indices to gather."""
    name, options = case.operation, cubefold_options(case, strategy) | positions
    run = functools.partial(cubefold.segment_reduce, x=operands(data), **options)
    if name not in ("argmax", "argmin"):
        return Call(functools.partial(run, name))
    return Call(functools.partial(run, name.removeprefix("arg"), with_indices=True), lambda both: both[1])


class Segments(Calls):
    def cubefold(self, case: Case, inputs: list[Any], strategy: str | None) -> Call:
        return segment_call(case, inputs[:-1], strategy, offsets=inputs[-1])

    def pytorch(self, torch: Any, case: Case, inputs: list[Any], compiler: Compiler | None) -> Call:
        name = look_up({name: name for name in ("sum", "prod", "mean", "max", "min")}, case)
        x, offsets = inputs
        if compiler or not x.is_floating_point():  # a compiler would call PyTorch's own kernel
            raise Inapplicable
        return Call(lambda: torch.segment_reduce(x, name, offsets=offsets, unsafe=True))

    def numpy(self, np: Any, case: Case, inputs: list[Any]) -> Call:
        ufunc = look_up({"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}, case)
        x, begins = inputs[0], inputs[-1][:-1]
        return Call(lambda: ufunc.reduceat(x, begins))

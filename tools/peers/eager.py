"""The libraries that run a call as it is made: PyTorch and NumPy."""

import functools
import importlib
import math
from collections.abc import Callable
from typing import Any

from .case import Call, Case, Inapplicable, Library, Missing, look_up

Function = Callable[[Any], Any]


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


def torch_function(torch: Any, case: Case) -> Function:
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


class PyTorch(Library):
    name = "PyTorch"

    def __init__(self, device: str) -> None:
        self.torch = importlib.import_module("torch")
        self.version = self.torch.__version__
        if device == "cuda" and not self.torch.cuda.is_available():
            raise Missing("this PyTorch has no GPU")

    def adopt(self, array: Any) -> Any:
        return self.torch.from_dlpack(array)

    def view(self, case: Case, storage: Any) -> Any:
        return self.adopt(storage).as_strided(case.shape, case.strides, case.offset)

    def prepare(self, case: Case, arrays: list[Any]) -> Call:
        x = self.view(case, arrays[0])
        if not case.is_segmented:
            return Call(functools.partial(torch_function(self.torch, case), x))
        name = look_up({name: name for name in ("sum", "prod", "mean", "max", "min")}, case)
        if not x.is_floating_point():
            raise Inapplicable
        offsets = self.adopt(arrays[1])
        return Call(lambda: self.torch.segment_reduce(x, name, offsets=offsets, unsafe=True))


class NumPy(Library):
    name = "NumPy"

    def __init__(self, device: str) -> None:
        if device != "cpu":
            raise Missing("it runs on the CPU alone")
        self.np = importlib.import_module("numpy")
        self.version = self.np.__version__
        self.np.seterr(all="ignore")

    def adopt(self, array: Any) -> Any:
        return self.np.from_dlpack(array)

    def view(self, case: Case, storage: Any) -> Any:
        if case.element == "bf16":
            raise Inapplicable
        flat = self.adopt(storage)[case.offset :]
        return self.np.lib.stride_tricks.as_strided(
            flat, case.shape, [s * flat.itemsize for s in case.strides]
        )

    def prepare(self, case: Case, arrays: list[Any]) -> Call:
        np, x = self.np, self.view(case, arrays[0])
        if case.is_segmented:
            ufunc = look_up({"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}, case)
            begins = self.adopt(arrays[1])[:-1]
            return Call(lambda: ufunc.reduceat(x, begins))

        def logsumexp(x: Any) -> Any:
            peak = x.max(case.reduced, keepdims=True)
            return np.log(np.exp(x - peak).sum(case.reduced, keepdims=True)) + peak

        def topk(x: Any) -> Any:
            axis, k = case.axis, case.k or 0
            indices = np.argpartition(x, -k, axis).take(range(-k, 0), axis)
            values = np.take_along_axis(x, indices, axis)
            order = np.flip(values.argsort(axis), axis)
            return np.take_along_axis(values, order, axis), np.take_along_axis(indices, order, axis)

        return Call(
            functools.partial(array_api_function(np, case, {"logsumexp": logsumexp, "topk": topk}), x)
        )

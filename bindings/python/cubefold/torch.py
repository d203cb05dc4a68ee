"""Runs PyTorch's own reductions on cubefold.

The kernels are replaced below autograd, so gradients, autocast and vmap work as before. PyTorch's
kernel serves every call that cubefold cannot, and raises its own errors.
"""

import functools
import math
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from . import _core

Dim = int | Sequence[int] | None
# A reduction, or a conversion of the tensor after which to choose again, or None to fall back.
Choice = _core.Prepared | Callable[[Tensor], Tensor] | None

_FLOATS = {torch.float16, torch.bfloat16, torch.float32, torch.float64}
_NUMBERS = _FLOATS | {torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64}
_ELEMENTS = _NUMBERS | {torch.bool}
_NORMS = {0: "count_nonzero", 1: "l1norm", 2: "l2norm", math.inf: "maxabs"}

_switching = threading.Lock()
_library: Any = None  # holds the registrations, from the first enable() on
_is_enabled = False
_how: dict[str, Any] = {}  # the arguments of enable()
_kernels: list[tuple[str, _core.TorchKernel]] = []  # with each one's operator


class Count(NamedTuple):
    ran: int
    fell_back: int


def enable(strategy: str | None = None, *, batch_invariant: bool = False) -> None:
    """Take over the reductions of CPU and GPU tensors, in every thread. Needs PyTorch 2.9 or later.

    Both arguments apply to each call, as they do in cubefold's own functions.
    """
    global _is_enabled, _how
    if not hasattr(torch.library, "get_kernel"):
        raise _core.UnsupportedError(f"enable() needs PyTorch 2.9 or later, not {torch.__version__}")
    # Later on, a mistake in it would only make every call fall back.
    how: dict[str, Any] = {"strategy": strategy, "batch_invariant": batch_invariant}
    _core.sum(torch.empty(0, 0, device="cpu"), 0, **how)
    with _switching:
        if _is_enabled and how == _how:
            return
        if _library is None:
            _register()
        _is_enabled, _how = True, how
        for _, kernel in _kernels:
            kernel.switch_on()


def disable() -> None:
    """Hand every call to PyTorch's own kernels again. Other threads may be in those operators."""
    global _is_enabled
    with _switching:
        _is_enabled = False
        for _, kernel in _kernels:
            kernel.switch_off()


def counts() -> dict[str, Count]:
    """For each operator, how many calls ran on cubefold and how many fell back."""
    totals: dict[str, Count] = {}
    for name, kernel in _kernels:
        ran, fell_back = totals.get(name, (0, 0))
        totals[name] = Count(ran + kernel.ran, fell_back + kernel.fell_back)
    return {name: count for name, count in sorted(totals.items()) if any(count)}


def reset_counts() -> None:
    for _, kernel in _kernels:
        kernel.ran = kernel.fell_back = 0


def _register() -> None:
    global _library
    _library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for name in _OPERATORS:
            for key in ["CPU", "CUDA"] if torch.backends.cuda.is_built() else ["CPU"]:
                _kernels.append((name.partition(".")[0], kernel := _kernel(name, key)))
                _library.impl(name, kernel, key)


def _kernel(name: str, key: str) -> _core.TorchKernel:
    def choose(x: Tensor, *args: Any, **kwargs: Any) -> Choice:
        # With nothing to reduce there is nothing to gain, and PyTorch has rules of its own.
        if x.dtype not in _ELEMENTS or x.ndim == 0 or x.numel() == 0:
            return None
        try:
            return _OPERATORS[name](x.detach(), *args, **kwargs)
        except (_core.InvalidError, _core.UnsupportedError):
            return None

    keys = torch.DispatchKeySet(getattr(torch.DispatchKey, key))
    theirs = functools.partial(torch.library.get_kernel(f"aten::{name}", key).call_boxed, keys)
    return _core.TorchKernel(Tensor, choose, theirs)


def _prepare(name: str, x: Tensor, dim: Dim, keepdim: bool, dtype: Any = None, **parameters: Any) -> Choice:
    axes = dim if isinstance(dim, int) else dim or None  # to PyTorch, an empty list means every axis
    return _core.prepare(name, x, axes, keepdim, dtype, **_how, **parameters)


def _widens(source: torch.dtype, to: torch.dtype) -> bool:
    if source in _FLOATS:
        return to in _FLOATS and to.itemsize > source.itemsize
    return to is torch.int64


def _converted(x: Tensor, dtype: torch.dtype) -> Choice:
    """PyTorch converts each element to dtype first. This is that step, unless it changes no element."""
    return None if x.dtype == dtype or _widens(x.dtype, dtype) else lambda x: x.detach().to(dtype)


# Each of these takes an operator's arguments. What it chooses serves every later call with the same
# arguments and a tensor of the same device, dtype, shape and strides.


def _total(name: str, x: Tensor, dim: Dim = None, keepdim: bool = False, *, dtype: Any = None) -> Choice:
    dtype = dtype or (x.dtype if x.dtype in _FLOATS else torch.int64)
    if dtype not in _NUMBERS:
        return None
    return _converted(x, dtype) or _prepare(name, x, dim, keepdim, dtype)


def _mean(x: Tensor, dim: Dim = None, keepdim: bool = False, *, dtype: Any = None) -> Choice:
    dtype = dtype or x.dtype
    if dtype not in _FLOATS:
        return None
    # On the CPU alone, PyTorch does not round the elements of a mean to 16 bits.
    elements = torch.float32 if x.is_cpu and dtype.itemsize == 2 else dtype
    return _converted(x, elements) or _prepare("mean", x, dim, keepdim, dtype)


def _plain(name: str, dtypes: set[torch.dtype], x: Tensor, dim: Dim = None, keepdim: bool = False) -> Choice:
    return _prepare(name, x, dim, keepdim) if x.dtype in dtypes else None


def _spread(
    name: str, x: Tensor, dim: list[int] | None = None, *, correction: Any = None, keepdim: bool = False
) -> Choice:
    correction = 1 if correction is None else correction
    if x.dtype not in _FLOATS or isinstance(correction, complex):
        return None
    prepared = _prepare(name, x, dim, keepdim, correction=correction)
    count = math.prod(x.shape[axis] for axis in dim) if dim else x.numel()
    # With no degrees of freedom PyTorch warns, and may give infinity where we give NaN.
    return prepared if count > correction else None


def _logsumexp(x: Tensor, dim: Dim, keepdim: bool = False) -> Choice:
    if not dim:
        return None
    if x.dtype not in _FLOATS:
        return lambda x: x.to(torch.get_default_dtype())
    return _prepare("logsumexp", x, dim, keepdim)


def _norm(x: Tensor, order: Any = 2, dim: Dim = None, keepdim: bool = False, *, dtype: Any = None) -> Choice:
    name = _NORMS.get(2 if order is None else order)
    dtype = dtype or x.dtype
    if name is None or isinstance(order, complex) or x.dtype not in _FLOATS:
        return None
    if dtype != x.dtype and not _widens(x.dtype, dtype):
        return None
    return _prepare(name, x, dim, keepdim, dtype)


def _topk(x: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Choice:
    return _prepare("topk", x, dim, False, k=k, largest=largest) if x.dtype in _NUMBERS else None


# PyTorch's other overloads call these, but for those with out=.
_OPERATORS: dict[str, Callable[..., Choice]] = {
    "sum.dim_IntList": functools.partial(_total, "sum"),
    "prod": functools.partial(_total, "prod"),
    "prod.dim_int": functools.partial(_total, "prod"),
    "mean.dim": _mean,
    "amax": functools.partial(_plain, "max", _ELEMENTS),
    "amin": functools.partial(_plain, "min", _ELEMENTS),
    "argmax": functools.partial(_plain, "argmax", _NUMBERS),
    "argmin": functools.partial(_plain, "argmin", _NUMBERS),
    "var.correction": functools.partial(_spread, "var"),
    "std.correction": functools.partial(_spread, "std"),
    "logsumexp": _logsumexp,
    "linalg_vector_norm": _norm,
    "norm.ScalarOpt_dim": _norm,
    "norm.ScalarOpt_dim_dtype": _norm,
    "topk": _topk,
}

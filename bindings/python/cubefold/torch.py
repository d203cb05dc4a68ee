"""Runs PyTorch's own reductions on cubefold.

The kernels are replaced below autograd, so gradients, autocast and vmap work as before. PyTorch's
kernel serves every call that cubefold cannot, and raises its own errors. The rule for each operator
is in bindings/python/aten.
"""

import functools
import threading
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from . import _core, _reductions
from ._cross_entropy import CrossEntropy

_switching = threading.Lock()
_library: Any = None  # holds the registrations, from the first enable() on
_kernels: list[tuple[str, _core.TorchKernel | CrossEntropy]] = []  # with each one's operator


class Count(NamedTuple):
    ran: int
    fell_back: int


def enable(strategy: str | None = None, *, batch_invariant: bool = False, always: bool = False) -> None:
    """Take over the reductions of CPU and GPU tensors, in every thread. Needs PyTorch 2.10 or later.

    strategy and batch_invariant apply to each call, as they do in cubefold's own functions. With
    always or batch_invariant, cubefold also takes the calls for which PyTorch's kernel is as fast.
    """
    how: dict[str, Any] = {"strategy": strategy, "batch_invariant": batch_invariant}
    # Later on, a mistake in it would only make every call fall back.
    _reductions.sum(torch.empty(0, 0, device="cpu"), 0, **how)
    always = bool(always or batch_invariant)
    with _switching:
        if _library is None:
            _register()
        _core.TorchKernel.switch_on(strategy or "", bool(batch_invariant), always)
        CrossEntropy.settings = how, always


def disable() -> None:
    """Hand every call to PyTorch's own kernels again. Other threads may be in those operators."""
    with _switching:
        _core.TorchKernel.switch_off()
        CrossEntropy.settings = None


def counts() -> dict[str, Count]:
    """For each operator, how many calls ran on cubefold and how many fell back."""
    totals: dict[str, Count] = {}
    for name, kernel in _kernels:
        ran, fell_back = totals.get(name, (0, 0))
        more = Count(*kernel.counts())
        totals[name] = Count(ran + more.ran, fell_back + more.fell_back)
    return {name: count for name, count in sorted(totals.items()) if any(count)}


def reset_counts() -> None:
    for _, kernel in _kernels:
        kernel.reset_counts()


def _register() -> None:
    global _library
    names = _core.TorchKernel.operators()
    keys = ["CPU", "CUDA"] if torch.backends.cuda.is_built() else ["CPU"]
    # All are made before any is registered, so that a PyTorch with another schema is left as it was.
    made = [(name, key, _kernel(name, key)) for name in names for key in keys]
    losses = {key: CrossEntropy(_theirs("cross_entropy_loss", f"Autograd{key}")) for key in keys}
    _library = torch.library.Library("aten", "IMPL")
    # PyTorch warns once of an overridden kernel. Through Python, which goes first, that can be silenced.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for name, key, kernel in sorted(made, key=lambda each: each[2].can_be_native()):
            if kernel.can_be_native():
                kernel.register_natively(key)
            else:
                _library.impl(name, kernel, key)
            _kernels.append((name.partition(".")[0], kernel))
        for key, loss in losses.items():
            _library.impl("cross_entropy_loss", loss, f"Autograd{key}")
            _kernels.append(("cross_entropy_loss", loss))


def _kernel(name: str, key: str) -> _core.TorchKernel:
    operator, _, overload = name.partition(".")
    schema = torch._C._get_schema(f"aten::{operator}", overload)
    is_missing = (name, key) == ("_fused_rms_norm_backward", "CPU")
    return _core.TorchKernel.make(name, schema, _rms_norm_backward if is_missing else _theirs(name, key))


def _theirs(name: str, key: str) -> Callable[..., Any]:
    keys = torch.DispatchKeySet(getattr(torch.DispatchKey, key))
    return functools.partial(torch.library.get_kernel(f"aten::{name}", key).call_boxed, keys)


def _rms_norm_backward(
    dy: Tensor, x: Tensor, shape: list[int], rstd: Tensor, weight: Tensor | None, wanted: list[bool]
) -> tuple[Tensor | None, Tensor | None]:
    """PyTorch has no kernel for this on the CPU, and calls it once the forward operator has one there."""
    normal = x * rstd
    slope = dy.to(normal.dtype) * (1 if weight is None else weight)
    dx = (slope - normal * (slope * normal).mean(list(range(-len(shape), 0)), keepdim=True)) * rstd
    dweight = (dy * normal).sum_to_size(shape).to(weight.dtype) if weight is not None and wanted[1] else None
    return dx.to(x.dtype) if wanted[0] else None, dweight

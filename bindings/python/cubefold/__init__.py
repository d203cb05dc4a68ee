"""Tensor reductions, compiled and tuned at run time, on the arrays of NumPy, PyTorch, CuPy and JAX.

A result is an array of the input's library, on the input's device.
"""

import importlib
import os
import typing

from . import _core
from ._core import (
    Error,
    InvalidError,
    OutOfMemoryError,
    UnsupportedError,
    all,
    any,
    argmax,
    argmin,
    argtopk,
    count_nonzero,
    cross_entropy,
    cumulative_prod,
    cumulative_sum,
    devices,
    group_norm,
    l1norm,
    l2norm,
    layer_norm,
    log_softmax,
    logsumexp,
    max,
    maxabs,
    mean,
    min,
    minmax,
    nanmax,
    nanmean,
    nanmin,
    nansum,
    operations,
    prod,
    quantize,
    rms_norm,
    scan,
    softmax,
    std,
    sum,
    synchronize,
    topk,
    var,
)
from ._groups import Groups, group
from ._named import finish_states, merge_states, reduce, reduce_by_key, segment_reduce, to_states

__version__: str = _core.version

__all__ = [
    "Error", "InvalidError", "OutOfMemoryError", "UnsupportedError",
    "all", "any", "argmax", "argmin", "argtopk", "count_nonzero", "l1norm", "l2norm", "logsumexp",
    "max", "maxabs", "mean", "min", "minmax", "nanmax", "nanmean", "nanmin", "nansum", "prod", "std",
    "sum", "topk", "var",
    "softmax", "log_softmax", "rms_norm", "layer_norm", "group_norm", "cross_entropy", "quantize",
    "scan", "cumulative_sum", "cumulative_prod",
    "reduce_by_key", "group", "Groups",
    "reduce", "segment_reduce", "to_states", "merge_states", "finish_states",
    "devices", "operations", "load_plugin", "synchronize",
]  # fmt: skip


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Load a shared library of operations, which reduce() and its kin then find by name."""
    _core.load_plugin(os.fsencode(path))


if typing.TYPE_CHECKING:
    from . import torch as torch
else:

    def __getattr__(name: str) -> object:
        # Importing PyTorch takes seconds, so that waits until cubefold.torch is used.
        if name == "torch":
            return importlib.import_module("cubefold.torch")
        raise AttributeError(f"module 'cubefold' has no attribute '{name}'")

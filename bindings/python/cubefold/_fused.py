"""The built-in fused functions: softmax, the norms, cross-entropy and quantize."""

from collections.abc import Sequence
from typing import Any, Literal

from ._call import Array, Bound, Call, describe
from ._function import bind, function, given

Axes = int | Sequence[int]


def _describe(name: str, axis: Axes, strategy: str | None, batch_invariant: bool, *scalars: float) -> Call:
    if axis is None:  # which elsewhere means every axis
        raise TypeError(f"{name} takes an axis or a tuple of them, not None")
    return describe(name, axis, strategy=strategy, batch_invariant=batch_invariant, scalars=scalars)


def _bind_norm(call: Call, x: Array, weight: Array, bias: Array, residual: Array, out: Any) -> Bound:
    call = call._replace(
        has_weight=weight is not None, has_bias=bias is not None, has_residual=residual is not None
    )
    return bind(call, (x, *given(weight, bias, residual)), out)


@function
def softmax(
    x: Array, axis: Axes = -1, *, out: Any = None, strategy: str | None = None, batch_invariant: bool = False
) -> Bound:
    """The exponentials of x over their sum along the axis, with no overflow."""
    return bind(_describe("softmax", axis, strategy, batch_invariant), (x,), out)


@function
def log_softmax(
    x: Array, axis: Axes = -1, *, out: Any = None, strategy: str | None = None, batch_invariant: bool = False
) -> Bound:
    """The logarithm of softmax, with no overflow."""
    return bind(_describe("log_softmax", axis, strategy, batch_invariant), (x,), out)


@function
def rms_norm(
    x: Array,
    weight: Array = None,
    *,
    eps: float = 1e-6,
    axis: Axes = -1,
    residual: Array = None,
    out: Any = None,
    strategy: str | None = None,
    batch_invariant: bool = False,
) -> Bound:
    """x / sqrt(mean(x * x) + eps) * weight.

    A residual is added to x first, and the result is then (y, x + residual).
    """
    call = _describe("rms_norm", axis, strategy, batch_invariant, eps)
    return _bind_norm(call, x, weight, None, residual, out)


@function
def layer_norm(
    x: Array,
    weight: Array = None,
    bias: Array = None,
    *,
    eps: float = 1e-5,
    axis: Axes = -1,
    residual: Array = None,
    out: Any = None,
    strategy: str | None = None,
    batch_invariant: bool = False,
) -> Bound:
    """(x - mean(x)) / sqrt(var(x) + eps) * weight + bias.

    A residual is added to x first, and the result is then (y, x + residual).
    """
    call = _describe("layer_norm", axis, strategy, batch_invariant, eps)
    return _bind_norm(call, x, weight, bias, residual, out)


@function
def group_norm(
    x: Array,
    groups: int,
    weight: Array = None,
    bias: Array = None,
    *,
    eps: float = 1e-5,
    out: Any = None,
    strategy: str | None = None,
    batch_invariant: bool = False,
) -> Bound:
    """Layer norm over each group of the channels, which are on axis 1, and over all later axes."""
    call = _describe("group_norm", 1, strategy, batch_invariant, eps)
    return _bind_norm(call._replace(groups=groups), x, weight, bias, None, out)


@function
def cross_entropy(
    logits: Array,
    target: Array,
    *,
    axis: int = 1,
    weight: Array = None,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
    reduction: Literal["none", "sum", "mean"] = "none",
    out: Any = None,
    strategy: str | None = None,
    batch_invariant: bool = False,
) -> Bound:
    """The loss of logits against class indices, as in PyTorch."""
    call = _describe("cross_entropy", axis, strategy, batch_invariant, ignore_index, label_smoothing)
    call = call._replace(has_weight=weight is not None, reduction=reduction)
    return bind(call, (logits, target, *given(weight)), out)


@function
def quantize(
    x: Array,
    dtype: Any,
    *,
    block: int | None = None,
    axis: Axes = -1,
    out: Any = None,
    strategy: str | None = None,
    batch_invariant: bool = False,
) -> Bound:
    """(values, scales): x as float8_e4m3fn, float8_e5m2 or int8, and float32 scales.

    There is a scale for each row, or for each block of that many elements.
    """
    call = _describe("quantize", axis, strategy, batch_invariant)
    return bind(call._replace(dtype=dtype, segments=None if block is None else "size", size=block), (x,), out)

"""The calls that take an operation by its name: any reduction, segments, and unfinished states."""

from collections.abc import Sequence
from typing import Any, Literal, TypedDict, Unpack

from . import _core
from ._core import Form, InvalidError, Step

Axis = int | Sequence[int] | None


class Parameters(TypedDict, total=False):
    """What picks one operation among those of a name, and how it runs."""

    k: int
    largest: bool
    with_indices: bool
    correction: float
    reproducible: bool
    index_dtype: Any
    strategy: str | None
    batch_invariant: bool
    scalars: Sequence[float]
    has_weight: bool
    has_bias: bool
    has_residual: bool
    groups: int
    reduction: Literal["none", "sum", "mean"]
    saves: bool
    backward: bool


def reduce(
    name: str,
    x: Any,
    axis: Axis = None,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    **parameters: Unpack[Parameters],
) -> Any:
    """Run any operation, a plug-in's too. For one that reads several arrays, x is a tuple of them.

    With backward, it runs the derivative of a fused function. x then holds that function's inputs and a
    gradient for each of its outputs, and the result is the gradient of each input that has one. With saves,
    a fused function also gives a few values for each row, and its derivative takes them after the gradients.
    """
    return _core.run(name, _several(x), axis, keepdims, dtype, out, **parameters)


def segment_reduce(
    name: str,
    x: Any,
    offsets: Any = None,
    begins: Any = None,
    ends: Any = None,
    size: int | None = None,
    dtype: Any = None,
    *,
    axis: int = 0,
    out: Any = None,
    validate: bool = False,
    **parameters: Unpack[Parameters],
) -> Any:
    """Reduce each segment of one axis, given as n + 1 offsets, as begins and ends, or as a size.

    Bad offsets raise InvalidError. On a GPU, synchronize() or the next call on the stream raises it,
    unless validate is set, which waits for the stream to read the offsets first.
    """
    bounds: tuple[Any, ...]
    match [given is not None for given in (offsets, begins, ends, size)]:
        case [True, False, False, False]:
            form, bounds = Form.OFFSETS, (offsets,)
        case [False, True, True, False]:
            form, bounds = Form.BOUNDS, (begins, ends)
        case [False, False, False, True]:
            form, bounds = Form.SIZE, ()
        case _:
            raise InvalidError("segment_reduce takes one of: offsets, both begins and ends, or size")
    return _core.run(
        name, _several(x) + bounds, axis, False, dtype, out, form, size or 0, validate, **parameters
    )


def to_states(
    name: str, x: Any, axis: Axis = None, *, first_index: int = 0, **parameters: Unpack[Parameters]
) -> Any:
    """Reduce one chunk of a longer array to unfinished states: int64, with a last axis of words.

    first_index is the index that the chunk's first reduced element has in the whole.
    """
    return _core.run(name, (x,), axis, step=Step.TO_STATES, first_index=first_index, **parameters)


def merge_states(
    name: str, states: Any, element_dtype: Any, axis: Axis = 0, **parameters: Unpack[Parameters]
) -> Any:
    """Merge states along an axis into fewer states. element_dtype is that of the chunks."""
    return _core.run(name, (states,), axis, step=Step.MERGE_STATES, elements=element_dtype, **parameters)


def finish_states(
    name: str,
    states: Any,
    element_dtype: Any,
    axis: Axis = 0,
    dtype: Any = None,
    **parameters: Unpack[Parameters],
) -> Any:
    """Merge states along an axis, and give the results. Top-k's entries take the place of that axis."""
    return _core.run(
        name, (states,), axis, dtype=dtype, step=Step.FINISH_STATES, elements=element_dtype, **parameters
    )


def _several(x: Any) -> tuple[Any, ...]:
    return x if isinstance(x, tuple) else (x,)

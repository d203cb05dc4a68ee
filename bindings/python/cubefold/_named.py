"""The calls that take an operation by its name: any reduction, segments, keys, and unfinished states."""

from collections.abc import Sequence
from typing import Any, Literal, TypedDict, Unpack

from . import _core
from ._core import Form, InvalidError, Step
from ._groups import Groups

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
    gather: Any = None,
    weights: Any = None,
    fill: float | None = None,
    accumulate: bool = False,
    **parameters: Unpack[Parameters],
) -> Any:
    """Reduce each segment of one axis, given as n + 1 offsets, as begins and ends, or as a size.

    Bad offsets raise InvalidError. On a GPU, synchronize() or the next call on the stream raises it,
    unless validate is set, which waits for the stream to read the offsets first.

    gather, weights, fill and accumulate are as in reduce_by_key(). With gather, the segments cut its
    indices, as the offsets of an embedding bag do.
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
        name,
        _picked(x, gather, weights) + bounds,
        axis,
        False,
        dtype,
        out,
        form,
        size or 0,
        validate,
        gathers=gather is not None,
        is_weighted=weights is not None,
        fill=fill,
        accumulate=accumulate,
        **parameters,
    )


def reduce_by_key(
    operation: str,
    x: Any,
    keys: Any,
    size: int | None = None,
    *,
    axis: int = 0,
    gather: Any = None,
    weights: Any = None,
    fill: float | None = None,
    allow_atomics: bool = False,
    dtype: Any = None,
    out: Any = None,
    accumulate: bool = False,
    **parameters: Unpack[Parameters],
) -> Any:
    """Reduce the elements along an axis that share a key, to size results. The bits always repeat.

    keys is a 1-d array with an integer for each position of the axis, or what group() gave, which needs no
    size. A negative key drops its element. With gather, row gather[i] of x stands at position i. With
    weights, the elements at position i are multiplied by weights[i]. A key with no elements gives fill, or
    else what an empty segment gives. With accumulate, what out holds is each result's first element.
    allow_atomics changes nothing, since no routine for keys adds floats atomically.

    A key of size or more, or an index outside x, raises InvalidError. On a GPU, synchronize() or the next
    call on the stream raises it.
    """
    are_grouped = isinstance(keys, Groups)
    if size is None:
        if not are_grouped:
            raise InvalidError("reduce_by_key takes keys and a size, or what group() gave")
        size = keys.size
    inputs = _picked(x, gather, weights) + ((keys.positions, keys.offsets) if are_grouped else (keys,))
    return _core.run(
        operation,
        inputs,
        axis,
        False,
        dtype,
        out,
        key_size=size,
        are_grouped=are_grouped,
        gathers=gather is not None,
        is_weighted=weights is not None,
        fill=fill,
        accumulate=accumulate,
        allow_atomics=allow_atomics,
        **parameters,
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


def _picked(x: Any, gather: Any, weights: Any) -> tuple[Any, ...]:
    """The inputs that come before the bounds or the keys, in the library's order."""
    inputs = _several(x)
    if weights is not None:
        inputs = (*inputs[:1], weights, *inputs[1:])
    return inputs if gather is None else (*inputs, gather)


def _several(x: Any) -> tuple[Any, ...]:
    return x if isinstance(x, tuple) else (x,)

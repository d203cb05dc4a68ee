"""The shapes of a call's outputs for PyTorch, whose traces may leave extents open.

The library works out shapes from numbers alone. So it is asked for the extents of the example that is being
traced, and then again with each open extent enlarged, to see which extents of the outputs follow that one.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from ._call import Call, parsed
from ._core import Error
from ._libraries import DTYPE_NAMES

Extent = Any  # an int, or a torch.SymInt


class Spec(NamedTuple):
    dtype: Any
    shape: Sequence[Extent]
    order: Sequence[int]  # the axes as they lie in memory, the outermost first


def output_specs(
    call: Call, inputs: Sequence[Any], shapes: Sequence[Sequence[Extent]], strides: Sequence[Sequence[Extent]]
) -> list[Spec]:
    """For inputs of these tensors' dtypes, and of the given shapes and strides, which may be ()."""

    def ask(number: Callable[[Extent], int], strides: Sequence[Sequence[Extent]]) -> list[Any]:
        key_size = None if call.key_size is None else number(call.key_size)
        specs = [
            (x.dtype, [number(n) for n in shape], [_example(n) for n in steps])
            for x, shape, steps in zip(inputs, shapes, strides, strict=True)
        ]
        return parsed(call._replace(key_size=key_size)).results(specs)

    def shapes_if_enlarged(changed: Sequence[Extent]) -> list[list[int]] | None:
        names = {str(n) for n in changed}
        try:
            found = ask(lambda n: _example(n) * (factor if str(n) in names else 1), [()] * len(inputs))
        except Error:
            return None
        return [shape for _, shape, _, _ in found]

    results = ask(_example, strides)
    found: list[list[Extent]] = [list(shape) for _, shape, _, _ in results]
    extents = [n for shape in shapes for n in shape] + [call.key_size or 0]
    factor = 2 * (call.size or 1)  # enough to change the number of segments
    for n in {str(n): n for n in extents if isinstance(n, torch.SymInt)}.values():
        enlarged = shapes_if_enlarged([n])
        if enlarged is None:  # it has to equal some other extent
            equals = [other for other in extents if _example(other) == _example(n)]
            for other in equals:
                torch._check(n == other)
            enlarged = shapes_if_enlarged(equals)
        if enlarged is None:
            int(n)  # fixes it, so that another value is traced anew
            continue
        for shape, (_, before, _, _), after in zip(found, results, enlarged, strict=True):
            for axis in range(len(shape)):
                if before[axis] != after[axis]:
                    shape[axis] = _following(n, factor, before[axis], after[axis], call.size or 1)
    return [
        Spec(getattr(torch, DTYPE_NAMES[element]), shape, sorted(range(len(shape)), key=lambda i: -steps[i]))
        for shape, (element, _, steps, _) in zip(found, results, strict=True)
    ]


def _following(n: Extent, factor: int, before: int, after: int, size: int) -> Extent:
    """The extent that goes from `before` to `after` when n is multiplied by the factor."""
    example = _example(n)
    if after - before == example * (factor - 1):
        return n + (before - example)
    if (before, after) == (-(-example // size), example * factor // size):
        return (n + size - 1) // size
    int(n)
    return before


def _example(n: Extent) -> int:
    """An extent that depends on data has no example, and any number will do that is not 0 or 1."""
    hint = n.node.hint if isinstance(n, torch.SymInt) else n
    return 4096 if hint is None else int(hint)

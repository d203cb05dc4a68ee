"""Reductions by key, and of gathered rows, in each library."""

import functools
import math
from typing import Any

import cubefold

from .case import Call, Calls, Case, Compiler, Function, Inapplicable, look_up, operands
from .reductions import cubefold_options, segment_call

# PyTorch's name for each operation, and what cubefold gives for a key of no elements.
_SCATTERS = {
    "sum": ("sum", 0.0),
    "prod": ("prod", 1.0),
    "mean": ("mean", math.nan),
    "max": ("amax", -math.inf),
    "min": ("amin", math.inf),
}


class Keyed(Calls):
    def cubefold(self, case: Case, inputs: list[Any], strategy: str | None) -> Call:
        options = cubefold_options(case, strategy) | {"axis": case.reduced[0]}
        x, keys = operands(inputs[:-1]), inputs[-1]
        return Call(functools.partial(cubefold.reduce_by_key, case.operation, x, keys, case.keys, **options))

    def pytorch(self, torch: Any, case: Case, inputs: list[Any], compiler: Compiler | None) -> Call:
        (name, empty), axis = look_up(_SCATTERS, case), case.reduced[0]
        x, keys = inputs
        if not x.is_floating_point() and (name != "sum" or case.result != case.element):
            raise Inapplicable
        shape = [case.keys if i == axis else extent for i, extent in enumerate(case.shape)]

        def index_add(x: Any, keys: Any) -> Any:
            return x.new_zeros(shape).index_add_(axis, keys, x)

        def scatter_reduce(x: Any, keys: Any) -> Any:
            index = keys.view([-1 if i == axis else 1 for i in range(len(shape))]).expand_as(x)
            return x.new_full(shape, empty).scatter_reduce_(axis, index, x, name, include_self=False)

        function: Function = index_add if name == "sum" else scatter_reduce
        keys = keys if name == "sum" else keys.long()
        return Call(functools.partial(compiler(function) if compiler else function, x, keys))

    def numpy(self, np: Any, case: Case, inputs: list[Any]) -> Call:
        def total(x: Any, keys: Any) -> Any:
            return np.bincount(keys, x, case.keys)

        def mean(x: Any, keys: Any) -> Any:
            return total(x, keys) / total(None, keys)

        function = look_up({"sum": total, "mean": mean}, case)
        if len(case.shape) > 1:
            raise Inapplicable
        return Call(functools.partial(function, *inputs))


class Gathered(Calls):
    def cubefold(self, case: Case, inputs: list[Any], strategy: str | None) -> Call:
        *tables, indices, offsets = inputs
        return segment_call(case, tables, strategy, offsets=offsets, gather=indices)

    def pytorch(self, torch: Any, case: Case, inputs: list[Any], compiler: Compiler | None) -> Call:
        mode = look_up({name: name for name in ("sum", "mean", "max")}, case)
        table, indices, offsets = inputs
        if compiler or table.ndim != 2 or not table.is_floating_point():  # a compiler would call the same
            raise Inapplicable
        bag = torch.nn.functional.embedding_bag
        return Call(lambda: bag(indices, table, offsets, mode=mode, include_last_offset=True))

    def numpy(self, np: Any, case: Case, inputs: list[Any]) -> Call:
        raise Inapplicable

"""Inclusive scans in each library."""

import functools
from typing import Any

import cubefold

from .case import Call, Calls, Case, Compiler, Function, Inapplicable, look_up, operands, through_f32


def _axis(case: Case) -> int:
    """The tool times no scan that restarts or ranks, since no peer has one."""
    if case.is_segmented or case.k is not None:
        raise Inapplicable
    return case.reduced[0]


class Scans(Calls):
    def cubefold(self, case: Case, inputs: list[Any], strategy: str | None) -> Call:
        name = look_up({name: name for name in cubefold.operations()}, case)
        options: dict[str, Any] = {"strategy": strategy}
        options |= {"index_dtype": "i32"} if name.startswith("arg") else {"dtype": case.result}
        options |= {} if case.correction is None else {"correction": case.correction}
        return Call(functools.partial(cubefold.scan, name, operands(inputs), _axis(case), **options))

    def pytorch(self, torch: Any, case: Case, inputs: list[Any], compiler: Compiler | None) -> Call:
        axis, dtype = _axis(case), None if case.element == "bool" else inputs[0].dtype
        table: dict[str, Function] = {
            "sum": lambda x: torch.cumsum(x, axis, dtype=dtype),
            "prod": lambda x: torch.cumprod(x, axis, dtype=dtype),
            "max": lambda x: torch.cummax(x, axis),
            "min": lambda x: torch.cummin(x, axis),
            "logsumexp": lambda x: torch.logcumsumexp(x, axis),
        }
        function = look_up(table, case)
        return Call(functools.partial(compiler(function) if compiler else function, inputs[0]))

    def numpy(self, np: Any, case: Case, inputs: list[Any]) -> Call:
        ufuncs = {"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}
        ufunc, axis = look_up(ufuncs | {"logsumexp": np.logaddexp}, case), _axis(case)

        def scan(x: Any) -> Any:
            return ufunc.accumulate(x, axis, x.dtype if case.result == case.element else None)

        function: Function = functools.partial(through_f32, scan) if case.element == "f16" else scan
        return Call(functools.partial(function, inputs[0]))

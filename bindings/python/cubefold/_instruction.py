"""Instructions that are written in Python."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

from . import _core
from ._libraries import type_name
from ._tracing import Place, Trace, Value, like, mistake, quoted


class Instruction:
    """Says what a reduction computes. Derive from it, and write identity, lift, combine and perhaps finish.

    A state is a value or a tuple of them, which may be named or nested. The methods are traced once, on
    values that stand for the kernel's own, so use cubefold.math on those. They are traced again if the
    instance's attributes have changed, and whatever else they read counts as constant.
    """

    inputs: int = 1
    """The arrays that it reads. lift takes an element of each, and then the index."""
    ordered: bool = False
    """Whether combine needs its first state to be of earlier elements than its second."""
    length: int | None = None
    """Makes each result a vector of that many entries. lift takes the entry's number before the index."""
    dtype: Any = None
    """The results' type, unless the caller names one. By default it is that of a float, or else float64."""
    results: Sequence[Literal["value", "index"]] | None = None
    """What each result is, if any is an index."""
    keeps_input_type: bool = False
    """Whether elements come in their own type, and not in the accumulation type."""

    lift: Callable[..., Any]
    gradient: Callable[..., Any] | None = None
    """gradient(x, result, dresult, count) gives that of x. One whose combine only adds needs none."""

    def __init_subclass__(cls) -> None:
        if vars(cls).get("__slots__"):
            raise TypeError(f"{cls.__name__} has __slots__, in which a changed attribute would go unseen")

    def identity(self) -> Any:
        """The state of no elements."""
        raise NotImplementedError

    def combine(self, a: Any, b: Any, /) -> Any:
        """The state of the elements of both. It is associative, and commutative unless it is ordered."""
        raise NotImplementedError

    def finish(self, state: Any, count: Value, /) -> Any:
        """The result of count elements, or a tuple of results."""
        return state


_core.compare_by_attributes(Instruction)


def flattened(state: Any) -> list[Any]:
    return [x for part in state for x in flattened(part)] if isinstance(state, tuple | list) else [state]


def _shaped(form: Any, values: Iterator[Any]) -> Any:
    """The values in the tuples that `form` has."""
    if not isinstance(form, tuple | list):
        return next(values)
    return like(form, [_shaped(part, values) for part in form])


class _Method:
    """Traces one of an instruction's methods. Each argument is given as the form of its values."""

    def __init__(self, trace: Trace, instruction: Instruction) -> None:
        self.trace, self.instruction = trace, instruction

    def __call__(self, name: str, *forms: Any, gives: int | None = None, as_in: str = "") -> Any:
        method = getattr(self.instruction, name, None)
        if method is None or getattr(method, "__func__", None) in (Instruction.identity, Instruction.combine):
            mistake(f"{type(self.instruction).__name__} has no {name}: write that method")
        place = Place.of_function(method)
        signature = inspect.signature(method)
        try:
            names = list(signature.bind(*forms).arguments)
        except TypeError:
            mistake(
                f"{name} is called with {len(forms)} argument(s) after self, and takes {signature}", place
            )
        with self.trace.function(name):
            given = method(
                *(self._parameters(names[min(i, len(names) - 1)], form) for i, form in enumerate(forms))
            )
            if given is None:
                mistake(f"{name} returns nothing", place)
            if gives is not None and len(flattened(given)) != gives:
                mistake(f"{name} gives {len(flattened(given))} value(s), and {as_in} {gives}", place)
            self.trace.give(flattened(given), place)
        return given

    def _parameters(self, name: str, form: Any) -> Any:
        count = len(flattened(form))
        return _shaped(
            form, (self.trace.parameter(name if count == 1 else f"{name}{i}") for i in range(count))
        )


def definition_of(instruction: Instruction, earlier: list[str]) -> str:
    trace = Trace(earlier)
    method = _Method(trace, instruction)
    elements = [0] * (instruction.inputs + (instruction.length is not None))
    state = method("identity")
    as_state = {"gives": len(flattened(state)), "as_in": "identity"}
    method("lift", *elements, 0, **as_state)  # type: ignore[arg-type]
    method("combine", state, state, **as_state)  # type: ignore[arg-type]
    kinds = instruction.results
    results = method("finish", state, 0, gives=len(kinds) if kinds else None, as_in="results lists")
    if instruction.gradient is not None:
        method("gradient", *elements, results, results, 0, gives=len(elements), as_in="the inputs are")

    head = [f"instruction {quoted(type(instruction).__name__)} inputs {instruction.inputs:d}"]
    head += [f"length {instruction.length:d}"] if instruction.length is not None else []
    head += [flag for flag in ("ordered", "keeps_input_type") if getattr(instruction, flag)]
    head += [f"output {type_name(instruction.dtype)}"] if instruction.dtype is not None else []
    head += ["results", *(kinds or ["value"] * len(flattened(results)))]
    return "\n".join([" ".join(head), *trace.lines, "end\n"])

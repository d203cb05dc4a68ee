"""cubefold, called as a user of the Python package would."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cubefold

from .case import Call, Case, Inapplicable, Library, first
from .eager import NumPy, PyTorch


class Cubefold(Library):
    name = "cubefold"
    version = cubefold.__version__

    def __init__(self, owner: PyTorch | NumPy, strategy: str | None) -> None:
        """The arrays are those of `owner`."""
        self.owner = owner
        self.strategy = strategy

    def prepare(self, case: Case, arrays: list[Any]) -> Call:
        gives_both = case.is_segmented and case.operation in ("argmax", "argmin")
        return Call(self._call(case, arrays, self.strategy), (lambda both: both[1]) if gives_both else first)

    def run_side_by_side(self, cases: Sequence[tuple[Case, list[Any]]]) -> None:
        """Compiles the inferred plans. Tuning has to wait, since it needs the device to itself."""

        def run(case: Case, arrays: list[Any]) -> None:
            with contextlib.suppress(Inapplicable, cubefold.Error):
                self._call(case, arrays, "inferred")()

        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda each: run(*each), cases))

    def _call(self, case: Case, arrays: list[Any], strategy: str | None) -> Callable[[], Any]:
        name = case.operation
        if name not in cubefold.operations():
            raise Inapplicable
        x = self.owner.view(case, arrays[0])
        options: dict[str, Any] = {"index_dtype": "i32", "strategy": strategy}
        options |= {"k": case.k, "correction": case.correction, "reproducible": case.reproducible}
        options |= {"dtype": case.result if name == "sum" else None, "with_indices": name == "topk"}
        if not case.is_segmented:
            return functools.partial(cubefold.reduce, name, x, case.axes, **options)
        if name in ("argmax", "argmin"):
            name, options["with_indices"] = name.removeprefix("arg"), True
        return functools.partial(cubefold.segment_reduce, name, x, self.owner.adopt(arrays[1]), **options)

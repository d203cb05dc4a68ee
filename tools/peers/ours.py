"""cubefold, called as a user of the Python package would."""

import contextlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cubefold

from .case import Call, Case, Inapplicable, Library
from .eager import NumPy, PyTorch
from .kinds import calls_for


class Cubefold(Library):
    name = "cubefold"
    version = cubefold.__version__

    def __init__(self, owner: PyTorch | NumPy, strategy: str | None) -> None:
        """The arrays are those of `owner`."""
        self.owner = owner
        self.strategy = strategy

    def prepare(self, case: Case, arrays: list[Any]) -> Call:
        return self._call(case, arrays, self.strategy)

    def run_side_by_side(self, cases: Sequence[tuple[Case, list[Any]]]) -> None:
        """Compiles the inferred plans. Tuning has to wait, since it needs the device to itself."""

        def run(case: Case, arrays: list[Any]) -> None:
            with contextlib.suppress(Inapplicable, cubefold.Error):
                self._call(case, arrays, "inferred").run()

        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda each: run(*each), cases))

    def _call(self, case: Case, arrays: list[Any], strategy: str | None) -> Call:
        return calls_for(case).cubefold(case, self.owner.inputs(case, arrays), strategy)

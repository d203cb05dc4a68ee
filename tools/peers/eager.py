"""The libraries that run a call as it is made: PyTorch and NumPy."""

import importlib
from typing import Any

from .case import Call, Case, Inapplicable, Library, Missing
from .kinds import calls_for


class PyTorch(Library):
    name = "PyTorch"

    def __init__(self, device: str) -> None:
        self.torch = importlib.import_module("torch")
        self.version = self.torch.__version__
        if device == "cuda" and not self.torch.cuda.is_available():
            raise Missing("this PyTorch has no GPU")

    def adopt(self, array: Any) -> Any:
        return self.torch.from_dlpack(array)

    def inputs(self, case: Case, arrays: list[Any]) -> list[Any]:
        return [
            self.adopt(storage).as_strided(view.shape, view.strides, view.offset)
            for view, storage in zip(case.inputs, arrays, strict=True)
        ]

    def prepare(self, case: Case, arrays: list[Any]) -> Call:
        return calls_for(case).pytorch(self.torch, case, self.inputs(case, arrays), None)


class Deterministic(PyTorch):
    """PyTorch's deterministic mode, for the sums and means by key that it otherwise adds atomically."""

    name = "Deterministic"

    def prepare(self, case: Case, arrays: list[Any]) -> Call:
        if case.kind != "keyed" or case.operation not in ("sum", "mean"):
            raise Inapplicable
        usual = super().prepare(case, arrays)

        def run() -> Any:
            self.torch.use_deterministic_algorithms(True)
            try:
                return usual.run()
            finally:
                self.torch.use_deterministic_algorithms(False)

        return Call(run, usual.read)


class NumPy(Library):
    name = "NumPy"

    def __init__(self, device: str) -> None:
        if device != "cpu":
            raise Missing("it runs on the CPU alone")
        self.np = importlib.import_module("numpy")
        self.version = self.np.__version__
        self.np.seterr(all="ignore")

    def inputs(self, case: Case, arrays: list[Any]) -> list[Any]:
        if {case.result, *(view.element for view in case.inputs)} & {"bf16", "f8e4m3", "f8e5m2"}:
            raise Inapplicable
        inputs = []
        for view, storage in zip(case.inputs, arrays, strict=True):
            flat = self.np.from_dlpack(storage)[view.offset :]
            strides = [stride * flat.itemsize for stride in view.strides]
            inputs.append(self.np.lib.stride_tricks.as_strided(flat, view.shape, strides))
        return inputs

    def prepare(self, case: Case, arrays: list[Any]) -> Call:
        return calls_for(case).numpy(self.np, case, self.inputs(case, arrays))

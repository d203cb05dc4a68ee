"""CUB, whose templates are compiled by nvcc for each operation and type that the cases need."""

import contextlib
import ctypes
import functools
import math
import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from cubefold._libraries import DTYPE_NAMES

from .case import Call, Case, Inapplicable, Library, Missing, row_major_strides
from .eager import PyTorch

_C_TYPES = {name: f"std::{dtype}_t" for name, dtype in DTYPE_NAMES.items()}
_C_TYPES |= {"bool": "bool", "f16": "__half", "bf16": "__nv_bfloat16", "f32": "float", "f64": "double"}
_OPERATIONS = "sum mean prod max min maxabs l1norm l2norm any argmax argmin topk".split()


class _Arguments(ctypes.Structure):
    _fields_ = [
        ("workspace", ctypes.c_void_p),
        ("bytes", ctypes.c_size_t),
        *((name, ctypes.c_void_p) for name in ("input", "output", "indices", "offsets")),
        *((name, ctypes.c_int64) for name in ("rows", "length", "k")),
    ]


def _rows(case: Case) -> int:
    return math.prod(case.shape[: case.reduced[0]])


def _expression(case: Case) -> str:
    """The case as a call into cub.cuh, which reads whole contiguous rows."""
    reads_rows = case.reduced == tuple(range(case.reduced[0], len(case.shape)))
    if case.operation not in _OPERATIONS or case.reproducible or not reads_rows:
        raise Inapplicable
    if case.kind in ("scan", "keyed", "gathered"):
        raise Inapplicable
    form = "Segments" if case.is_segmented else "Rows" if _rows(case) > 1 else "Whole"
    if case.strides != row_major_strides(case.shape) or (case.k is not None and form != "Whole"):
        raise Inapplicable
    if case.is_segmented and case.operation == "mean":
        raise Inapplicable
    element, result = _C_TYPES[case.element], _C_TYPES[case.result]
    return f"peer::reduce<peer::Form::{form}, {element}>(peer::{case.operation}<{result}>(), *arguments)"


class Cub(Library):
    name = "CUB"

    def __init__(self, device: str, cccl: Path | None) -> None:
        if device != "cuda":
            raise Missing("it runs on NVIDIA's GPUs alone")
        if not shutil.which("nvcc"):
            raise Missing("nvcc is not on the PATH")
        self.eager = PyTorch(device)
        self.nvcc = ["nvcc", *([f"-I{cccl}"] if cccl else []), "-std=c++20", "-x", "cu"]
        self.folder = tempfile.TemporaryDirectory(prefix="cubefold-peers-")
        probe = Path(self.folder.name, "version.cu")
        probe.write_text("#include <cub/version.cuh>\nCUB_VERSION\n")
        number = int(self._run_nvcc("-E", str(probe)).split()[-1])
        self.version = f"{number // 100_000}.{number // 100 % 1000}.{number % 100}"
        if number < 300200:
            raise Missing(f"it is {self.version}: give the headers of 3.2 or later with --cccl")
        self.compiled: dict[
            str, tuple[Future[Any], int]
        ] = {}  # each expression's library, and its place there

    def _run_nvcc(self, *arguments: str) -> str:
        done = subprocess.run([*self.nvcc, *arguments], capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(
                next((line for line in done.stderr.split("\n") if "error" in line), done.stderr)
            )
        return done.stdout

    def _compile(self, expressions: Sequence[str], stem: Path) -> Any:
        lines = [
            f'extern "C" int reduce{i}(peer::Arguments* arguments) {{ return {expression}; }}\n'
            for i, expression in enumerate(expressions)
        ]
        stem.with_suffix(".cu").write_text("".join(['#include "cub.cuh"\n', *lines]))
        target = "-arch=sm_{}{}".format(*self.eager.torch.cuda.get_device_capability())
        flags = target, f"-I{Path(__file__).parent}", "-shared", "-Xcompiler=-fPIC"
        self._run_nvcc(*flags, f"{stem}.cu", "-o", f"{stem}.so")
        return ctypes.CDLL(f"{stem}.so")

    def compile_ahead(self, cases: Sequence[Case]) -> None:
        wanted = set()
        for case in cases:
            with contextlib.suppress(Inapplicable):
                wanted.add(_expression(case))
        files = (os.cpu_count() or 1) // 4 + 1  # few, since most of nvcc's time goes on the headers
        with ThreadPoolExecutor(files) as pool:
            for file in range(min(files, len(wanted))):
                share = sorted(wanted)[file::files]
                library = pool.submit(self._compile, share, Path(self.folder.name, str(file)))
                self.compiled |= {expression: (library, i) for i, expression in enumerate(share)}

    def prepare(self, case: Case, arrays: list[Any]) -> Call:
        torch = self.eager.torch
        library, place = self.compiled[_expression(case)]
        function = getattr(library.result(), f"reduce{place}")
        x = self.eager.inputs(case, arrays)[0]
        offsets = self.eager.adopt(arrays[-1])  # read only where there are segments
        rows = len(offsets) - 1 if case.is_segmented else _rows(case)
        is_arg = case.operation.startswith("arg")
        output = x.new_empty(
            case.k or rows, dtype=x.dtype if is_arg else getattr(torch, DTYPE_NAMES[case.result])
        )
        indices = x.new_empty((len(output), 4 if x.itemsize == 8 else 2), dtype=torch.int32)
        addresses = [each.data_ptr() for each in (x, output, indices, offsets)]
        arguments = _Arguments(None, 0, *addresses, rows, x.numel() // rows, case.k or 0)

        def run(workspace: Any) -> None:
            arguments.workspace = None if workspace is None else workspace.data_ptr()
            if error := function(ctypes.byref(arguments)):
                raise RuntimeError(f"CUB gave the CUDA error {error}")

        def read(_: None) -> Any:
            return indices[:, 0] if is_arg else output.sort(descending=True).values if case.k else output

        run(None)
        return Call(functools.partial(run, x.new_empty(max(arguments.bytes, 1), dtype=torch.uint8)), read)

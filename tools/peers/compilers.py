"""The libraries that compile a kernel for each case: Inductor and XLA."""

import importlib
import math
import multiprocessing
import os
from collections.abc import Sequence
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any

from cubefold._libraries import DTYPE_NAMES

from .case import Call, Case, Function, Inapplicable, Library, first, row_major_strides
from .eager import PyTorch
from .kinds import calls_for
from .reductions import array_api_function


def _inductor_call(eager: PyTorch, case: Case, arrays: list[Any]) -> Call:
    torch = eager.torch

    def compiler(function: Function) -> Function:
        torch.compiler.reset()  # or it would stop compiling after eight shapes
        # A backward pass runs many times, so it may not overwrite what the forward pass saved.
        torch._functorch.config.donated_buffer = False
        # A worker's choice among launch shapes is made on a busy device, so it is not kept.
        options = {"compile_threads": 1, "autotune_local_cache": False}
        compiled: Function = torch.compile(function, dynamic=False, fullgraph=True, options=options)
        return compiled

    return calls_for(case).pytorch(torch, case, eager.inputs(case, arrays), compiler)


def _fill_inductors_cache(device: str, case: Case) -> None:
    eager = PyTorch(device)
    torch = eager.torch
    arrays = [  # of zeros, which are valid as targets
        torch.zeros(view.storage, dtype=getattr(torch, DTYPE_NAMES[view.element]), device=device)
        for view in case.inputs
    ]
    _inductor_call(eager, case, arrays).run()
    if device == "cuda":  # or each worker would hold on to the memory of its largest cases
        torch.cuda.empty_cache()


class Inductor(Library):
    name = "Inductor"

    def __init__(self, device: str) -> None:
        self.device = device
        self.eager = PyTorch(device)
        self.version = self.eager.version
        if device == "cuda":
            importlib.import_module("triton")

    def compile_ahead(self, cases: Sequence[Case]) -> None:
        workers = (os.cpu_count() or 1) // 2 + 1  # each spends as long on its imports as on several cases
        with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
            for case in cases:
                pool.submit(_fill_inductors_cache, self.device, case)
            importlib.import_module("torch._inductor.compile_fx")  # while there is nothing else to do

    def prepare(self, case: Case, arrays: list[Any]) -> Call:
        return _inductor_call(self.eager, case, arrays)


def _take_view(jax: Any, case: Case, storage: Any) -> Any:
    """JAX has no strides, so the view is told as the slices, permutation and broadcast that make it."""
    whole = row_major_strides(case.storage)
    offset = case.inputs[0].offset
    begins = [offset // stride % extent for stride, extent in zip(whole, case.storage, strict=True)]
    cuts = [slice(begin, begin + 1) for begin in begins]
    order, shape = [], []
    for extent, stride in zip(case.shape, case.strides, strict=True):
        shape.append(extent if stride else 1)
        if shape[-1] > 1:
            axis = next(axis for axis in range(len(whole)) if whole[axis] <= stride)
            step = stride // whole[axis]
            cuts[axis] = slice(begins[axis], begins[axis] + (extent - 1) * step + 1, step)
            order.append(axis)
    order += [axis for axis in range(len(whole)) if axis not in order]
    starts, ends, steps = [c.start for c in cuts], [c.stop for c in cuts], [c.step or 1 for c in cuts]
    sliced = jax.lax.slice(storage.reshape(case.storage), starts, ends, steps)
    return jax.numpy.broadcast_to(sliced.transpose(order).reshape(shape), case.shape)


class Xla(Library):
    name = "XLA"
    times_while_compiling = True

    def __init__(self, device: str) -> None:
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        self.jax = importlib.import_module("jax")
        self.jax.config.update("jax_platforms", device)
        self.jax.config.update("jax_enable_x64", True)
        self.version = self.jax.__version__
        self.eager = PyTorch(device)
        self.wait = self.eager.torch.get_device_module(device).synchronize
        self.compiled: dict[str, Future[Any]] = {}

    def compile_ahead(self, cases: Sequence[Case]) -> None:
        with ThreadPoolExecutor() as pool:
            self.compiled = {case.description: pool.submit(self._compile, case) for case in cases}

    def _compile(self, case: Case) -> Any:
        jax = self.jax
        if case.kind not in ("dense", "broadcast", "top-k"):
            raise Inapplicable

        def topk(x: Any) -> Any:
            results = jax.lax.top_k(jax.numpy.moveaxis(x, case.axis, -1), case.k)
            return [jax.numpy.moveaxis(result, -1, case.axis) for result in results]

        # Its own argmax gives 64-bit indices once it has 64-bit elements.
        def arg(function: Any) -> Any:
            return lambda x: function(x.ravel() if case.axis is None else x, case.axis or 0, "int32")

        others = {"topk": topk, "argmax": arg(jax.lax.argmax), "argmin": arg(jax.lax.argmin)}
        others["logsumexp"] = lambda x: jax.nn.logsumexp(x, case.reduced)
        function = array_api_function(jax.numpy, case, others)
        storage = jax.ShapeDtypeStruct([math.prod(case.storage)], case.dtype)
        return jax.jit(lambda x: function(_take_view(jax, case, x))).lower(storage).compile()

    def prepare(self, case: Case, arrays: list[Any]) -> Call:
        compiled = self.compiled[case.description].result()
        storage = self.jax.numpy.from_dlpack(self.eager.adopt(arrays[0]))

        def run() -> Any:
            self.wait()  # XLA's stream would not wait for the cache to be emptied
            return self.jax.block_until_ready(compiled(storage))

        return Call(run, lambda result: self.eager.adopt(first(result)))

"""Calls on JAX's tracers, inside jit, vmap and grad. They run through XLA's FFI, by way of xla.h."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from . import _core
from ._batching import batched
from ._call import Array, Call, from_text, parsed, to_text
from ._framework import Framework, Shape
from ._gradients import gradients, recorded
from ._libraries import DTYPE_NAMES, check_jax_keeps

for _platform, _handler in _core.xla_handlers.items():
    jax.ffi.register_ffi_target("cubefold", _handler, platform=_platform)


class _Jax(Framework):
    xp = jnp

    def run(self, call: Call, *inputs: Array) -> Sequence[Array]:
        return _differentiable(to_text(call))(*inputs)

    def shapes(self, call: Call, inputs: Sequence[Array], shapes: Sequence[Shape]) -> list[Shape]:
        specs = [(x.dtype, shape, ()) for x, shape in zip(inputs, shapes, strict=True)]
        return [tuple(shape) for _, shape, _, _ in parsed(call).results(specs)]

    def run_each(self, call: Call, inputs: Sequence[Array], is_batched: Sequence[bool]) -> Sequence[Array]:
        def run(rows: list[Array]) -> Sequence[Array]:
            return self.run(call, *(x if row is None else row for x, row in zip(inputs, rows, strict=True)))

        return tuple(
            jax.lax.map(run, [x if flag else None for x, flag in zip(inputs, is_batched, strict=True)])
        )

    def cast(self, x: Array, dtype: Any) -> Array:
        return x.astype(dtype)

    def arange(self, count: int, beside: Array) -> Array:
        return jnp.arange(count)

    def scatter_add(self, shape: Shape, axis: int, indices: Array, values: Array) -> Array:
        places = list(jnp.indices(indices.shape, sparse=True))
        places[axis] = indices
        return jnp.zeros(shape, values.dtype).at[tuple(places)].add(values)


_JAX = _Jax()


def run_traced(call: Call, inputs: Sequence[Array]) -> Any:
    outputs = _JAX.run(call, *map(jnp.asarray, inputs))
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def _launch(text: str, *inputs: Array) -> tuple[Array, ...]:
    description = parsed(from_text(text))
    specs = [(x.dtype, x.shape, ()) for x in inputs]
    results = []
    for element, shape, _, is_binding in description.results(specs):
        if is_binding:
            check_jax_keeps(element)
        results.append((jax.dtypes.canonicalize_dtype(jnp.dtype(DTYPE_NAMES[element])), tuple(shape), ()))
    types = [", ".join(f"{dtype}{list(shape)}" for dtype, shape, _ in side) for side in (specs, results)]
    key = f"{text}: {types[0]} -> {types[1]}"
    workspace_bytes = _core.declare_to_xla(key, description, specs, results)
    workspace = jax.ShapeDtypeStruct((max(workspace_bytes, 1),), jnp.uint8)
    outputs = [jax.ShapeDtypeStruct(shape, dtype) for dtype, shape, _ in results]
    return tuple(jax.ffi.ffi_call("cubefold", [*outputs, workspace])(*inputs, call=key)[:-1])


@functools.lru_cache(maxsize=1024)
def _differentiable(text: str) -> Callable[..., Sequence[Array]]:
    call = from_text(text)

    def run_batch(size: int, is_batched: list[bool], *inputs: Array) -> Any:
        outputs = tuple(batched(_JAX, call, inputs, list(is_batched)))
        return outputs, (True,) * len(outputs)

    def forward(*primals: Any) -> Any:
        inputs = [primal.value for primal in primals]
        saving = recorded(call)
        outputs = _JAX.run(saving, *inputs)
        first_saved = len(outputs) - saving.traits.saved_outputs
        # Only the structure of what is kept stays static, so () or None tells whether a gradient is wanted.
        wanted = [() if primal.perturbed else None for primal in primals]
        return tuple(outputs[: call.traits.outputs]), (inputs, outputs[first_saved:], wanted)

    def backward(kept: Any, given: Sequence[Any]) -> tuple[Array | None, ...]:
        inputs, saved, wanted = kept
        given = [_filled(dy) for dy in given[: call.traits.outputs - call.traits.saved_outputs]]
        return tuple(gradients(_JAX, recorded(call), inputs, saved, given, [x is not None for x in wanted]))

    launch = jax.custom_batching.custom_vmap(lambda *inputs: _launch(text, *inputs))
    launch.def_vmap(run_batch)
    function = jax.custom_vjp(lambda *inputs: launch(*inputs))
    function.defvjp(forward, backward, symbolic_zeros=True)
    return function  # type: ignore[no-any-return]


def _filled(gradient: Any) -> Array:
    """JAX gives no array for a gradient of zeros, and no usual dtype for that of integers."""
    if gradient.dtype == jax.dtypes.float0:
        return jnp.zeros(gradient.shape, int)
    is_zero = isinstance(gradient, jax.custom_derivatives.SymbolicZero)
    return jnp.zeros(gradient.shape, gradient.dtype) if is_zero else gradient

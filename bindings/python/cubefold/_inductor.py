"""Under torch.compile, has Inductor call PyTorch's operator where its own scan or scatter is far behind ours.

The compiled code names only PyTorch's operators, so it also runs where cubefold is not enabled.
"""

import math
from pathlib import Path
from typing import Any

import torch
from torch._inductor import config
from torch._inductor.custom_graph_pass import CustomGraphPass

aten = torch.ops.aten
_SCANS = {aten.cumsum, aten.cumprod, aten.cummax, aten.cummin, aten.logcumsumexp}
_SCATTERS = {aten.scatter_add, aten.scatter_reduce}
_PUTS = {aten.index_put, aten._unsafe_index_put}  # index_add and the gradients of gathers become these
# Inductor fuses a scan or a scatter with its neighbours, and a call gives that up.
_LEAST_SCANNED, _LEAST_SCATTERED = 1 << 20, 1 << 24
_LONGEST_FUSED_ROW = 8192


def _example(sizes: Any) -> list[int]:
    """A symbolic size counts as the one that it was compiled for."""
    return [size if isinstance(size, int) else size.node.hint or 0 for size in sizes]


class _CallOperators(CustomGraphPass):  # type: ignore[misc]
    def __init__(self, always: bool) -> None:
        self.always = always

    def uuid(self) -> str:
        return f"{self.always} {Path(__file__).read_text()}"

    def __call__(self, graph: Any) -> None:
        for node in graph.nodes:
            operator = getattr(node.target, "overloadpacket", None)
            if operator in _SCANS | _SCATTERS | _PUTS:
                arguments = torch.fx.node.map_arg(node.args, lambda each: each.meta["val"])
                if self._is_ours(operator, *arguments):
                    node.target = aten.index_put.default if operator in _PUTS else node.target
                    node.meta["should_fallback"] = True

    def _is_ours(self, operator: Any, x: Any, *rest: Any) -> bool:
        def is_large(tensor: Any, least: int) -> bool:
            return self.always or (tensor.is_cuda and math.prod(_example(tensor.shape)) >= least)

        if x.ndim == 0 or x.is_complex():
            return False
        if operator in _PUTS:
            indices, values, accumulates = (*rest, False)[:3]
            given = [index for index in indices if index is not None]
            has_keys = len(given) == 1 and given[0].dtype in (torch.int32, torch.int64)
            return accumulates and has_keys and is_large(values, _LEAST_SCATTERED)
        dim = rest[0]
        if operator in _SCANS:
            is_short_row = _example(x.stride())[dim] == 1 and _example(x.shape)[dim] <= _LONGEST_FUSED_ROW
            return is_large(x, _LEAST_SCANNED) and (self.always or not is_short_row)
        index = rest[1]
        names_slices = sum(stride != 0 for stride in _example(index.stride())) == 1
        return names_slices and is_large(index, _LEAST_SCATTERED)


def switch(is_on: bool, always: bool) -> None:
    """A pass that the user has set is left in its place."""
    if isinstance(config.post_grad_custom_post_pass, _CallOperators | None):
        config.post_grad_custom_post_pass = _CallOperators(always) if is_on else None

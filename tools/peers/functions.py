"""The built-in fused functions, forward and backward, in each library."""

import functools
from typing import Any

import cubefold

from .case import Call, Calls, Case, Compiler, Function, Inapplicable, look_up, through_f32

RMS_EPS, EPS = 1e-6, 1e-5  # cubefold's defaults, which a case keeps
FP8_MOST = 448.0


def _one_axis(case: Case) -> int:
    if len(case.reduced) > 1:
        raise Inapplicable
    return case.reduced[0]


def _torch_forward(torch: Any, case: Case) -> Function:
    """It holds plain values alone, so that torch.compile can trace it."""
    nn, axes, groups = torch.nn.functional, case.reduced, case.groups
    axis = axes[0] if case.operation.endswith("_norm") else _one_axis(case)
    last = tuple(range(-len(axes), 0))
    row = [case.shape[each] for each in axes]
    block = case.block or row[0]
    class_axis = min(1, len(case.shape) - 1)

    # PyTorch's norms take the last axes alone, so a model moves any others there and back.
    def rms_norm(x: Any, weight: Any) -> Any:
        return nn.rms_norm(x.movedim(axes, last), row, weight, RMS_EPS).movedim(last, axes)

    def add_rms_norm(x: Any, weight: Any, residual: Any) -> Any:
        total = x + residual
        return rms_norm(total, weight), total

    def layer_norm(x: Any, weight: Any, bias: Any) -> Any:
        return nn.layer_norm(x.movedim(axes, last), row, weight, bias, EPS).movedim(last, axes)

    def quantize(x: Any) -> Any:
        blocks = x.movedim(axis, -1).float().unflatten(-1, (-1, block))
        scales = blocks.abs().amax(-1, keepdim=True) / FP8_MOST
        scales = torch.where(scales == 0, 1.0, scales)
        values = (blocks / scales).to(torch.float8_e4m3fn).flatten(-2)
        return values.movedim(-1, axis), scales.squeeze(-1).movedim(-1, axis)

    table: dict[str, Function] = {
        "softmax": lambda x: torch.softmax(x, axis),
        "log_softmax": lambda x: torch.log_softmax(x, axis),
        "rms_norm": rms_norm,
        "add_rms_norm": add_rms_norm,
        "layer_norm": layer_norm,
        "group_norm": lambda x, weight, bias: nn.group_norm(x, groups, weight, bias, EPS),
        "cross_entropy": lambda x, target: nn.cross_entropy(
            x.movedim(axis, class_axis), target, reduction="none"
        ),
        "quantize": quantize,
    }
    function: Function = look_up(table, case)
    return function


def _numpy_forward(np: Any, case: Case) -> Function:
    """It works in place where it can, since a new array costs as much as a pass."""
    axes = case.reduced
    weights = [extent if axis in axes else 1 for axis, extent in enumerate(case.shape)]

    def shifted(x: Any) -> Any:
        return x - x.max(axes, keepdims=True)

    def log_sum_exp(x: Any) -> Any:
        return np.log(np.exp(x).sum(axes, keepdims=True))

    def softmax(x: Any) -> Any:
        y = shifted(x)
        np.exp(y, out=y)
        y /= y.sum(axes, keepdims=True)
        return y

    def log_softmax(x: Any) -> Any:
        y = shifted(x)
        y -= log_sum_exp(y)
        return y

    def cross_entropy(x: Any, target: Any) -> Any:
        y, axis = shifted(x), _one_axis(case)
        return (log_sum_exp(y) - np.take_along_axis(y, np.expand_dims(target, axis), axis)).squeeze(axis)

    def root_mean_square(x: Any, over: tuple[int, ...], eps: float) -> Any:
        return np.sqrt(np.square(x).mean(over, keepdims=True) + eps)

    def rms_norm(x: Any, weight: Any) -> Any:
        y = x / root_mean_square(x, axes, RMS_EPS)
        y *= weight.reshape(weights)
        return y

    def add_rms_norm(x: Any, weight: Any, residual: Any) -> Any:
        total = x + residual
        return rms_norm(total, weight), total

    def standardised(x: Any, over: tuple[int, ...]) -> Any:
        y = x - x.mean(over, keepdims=True)
        y /= root_mean_square(y, over, EPS)
        return y

    def affine(y: Any, weight: Any, bias: Any) -> Any:
        y *= weight.reshape(weights)
        y += bias.reshape(weights)
        return y

    def group_norm(x: Any, weight: Any, bias: Any) -> Any:
        grouped = x.reshape(len(x), case.groups, -1, *x.shape[2:])
        return affine(standardised(grouped, tuple(range(2, grouped.ndim))).reshape(x.shape), weight, bias)

    table: dict[str, Function] = {
        "softmax": softmax,
        "log_softmax": log_softmax,
        "rms_norm": rms_norm,
        "add_rms_norm": add_rms_norm,
        "layer_norm": lambda x, weight, bias: affine(standardised(x, axes), weight, bias),
        "group_norm": group_norm,
        "cross_entropy": cross_entropy,
    }
    function: Function = look_up(table, case)
    return function


def _operands_and_gradients(case: Case, inputs: list[Any]) -> tuple[list[Any], list[Any]]:
    """Splits the inputs of a backward case into the function's own and the gradients of its results."""
    count = len(inputs) - (2 if case.operation == "add_rms_norm" else 1)
    return inputs[:count], inputs[count:]


class Functions(Calls):
    def cubefold(self, case: Case, inputs: list[Any], strategy: str | None) -> Call:
        name = case.operation.removeprefix("add_")
        options: dict[str, Any] = {
            "strategy": strategy,
            "axis": None if name == "group_norm" else case.reduced,
        }
        if name == "quantize":
            return Call(
                functools.partial(cubefold.quantize, inputs[0], case.result, block=case.block, **options)
            )
        options |= {"has_weight": name.endswith("_norm"), "has_bias": name in ("layer_norm", "group_norm")}
        options |= {"has_residual": name != case.operation, "groups": case.groups}
        if case.is_backward:
            # The forward pass runs here, once, and each timed call reads what it saved.
            operands, gradients = _operands_and_gradients(case, inputs)
            untuned = options | {"strategy": "inferred"}
            outputs = cubefold.reduce(name, tuple(operands), saves=True, **untuned)
            inputs = [*inputs, *outputs[len(gradients) :]]
            options |= {"saves": True, "backward": True}
        return Call(functools.partial(cubefold.reduce, name, tuple(inputs), **options))

    def pytorch(self, torch: Any, case: Case, inputs: list[Any], compiler: Compiler | None) -> Call:
        forward = _torch_forward(torch, case)
        forward = compiler(forward) if compiler else forward
        if not case.is_backward:
            return Call(functools.partial(forward, *inputs))
        # The forward pass runs here, once, and its graph is kept for each timed call.
        operands, gradients = _operands_and_gradients(case, inputs)
        operands = [x.detach().requires_grad_(x.is_floating_point()) for x in operands]
        outputs, leaves = forward(*operands), [x for x in operands if x.requires_grad]
        return Call(lambda: torch.autograd.grad(outputs, leaves, gradients, retain_graph=True))

    def numpy(self, np: Any, case: Case, inputs: list[Any]) -> Call:
        if case.is_backward:
            raise Inapplicable
        forward = _numpy_forward(np, case)
        if case.element == "f16":
            forward = functools.partial(through_f32, forward)
        return Call(functools.partial(forward, *inputs))

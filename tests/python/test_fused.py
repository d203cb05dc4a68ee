"""Softmax, the norms, cross-entropy and quantize, and their derivatives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cubefold

TOLERANCES = {"float64": 1e-12, "float32": 2e-6, "float16": 1e-3, "bfloat16": 8e-3}
LAYOUTS = {
    "contiguous": lambda x: x,
    "channels last": lambda x: x.movedim(1, -1).contiguous().movedim(-1, 1),
    "every other": lambda x: x.repeat_interleave(2, -1)[..., ::2],
}


def floats(values, dtype=np.float32):
    return np.array(values, dtype)


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def numpy_softmax(x, axis=-1):
    powers = np.exp(x.astype(np.float64) - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


@pytest.fixture
def tensor(torch, device):
    """Makes seeded tensors, each different from the last."""
    generator = torch.Generator().manual_seed(0)

    def make(*shape, dtype="float32"):
        return torch.randn(shape, generator=generator).to(device, getattr(torch, dtype))

    return make


def assert_near(ours, exact, dtype="float32"):
    """Within a rounding or so of the largest exact value."""
    assert str(ours.dtype) == f"torch.{dtype}" and ours.shape == exact.shape
    exact = exact.detach().cpu().numpy()
    assert_allclose(ours.double().cpu().numpy(), exact, rtol=0, atol=TOLERANCES[dtype] * np.abs(exact).max())


@pytest.mark.parametrize(
    "dtype, layout",
    [(dtype, "contiguous") for dtype in TOLERANCES]
    + [("float32", "channels last"), ("bfloat16", "every other")],
)
class TestAgainstPyTorch:
    @pytest.fixture
    def x(self, tensor, dtype, layout):
        return LAYOUTS[layout](tensor(3, 6, 5, 37, dtype=dtype) + 2)

    @pytest.mark.parametrize("name, axis", [("softmax", -1), ("softmax", 1), ("log_softmax", -1)])
    def test_softmax(self, torch, x, dtype, name, axis):
        assert_near(getattr(cubefold, name)(x, axis), getattr(torch, name)(x.double(), axis), dtype)

    def test_rms_norm_with_a_residual(self, torch, tensor, x, dtype):
        weight, residual = tensor(37, dtype=dtype), tensor(*x.shape, dtype=dtype)
        y, total = cubefold.rms_norm(x, weight, residual=residual)
        assert torch.equal(total, x + residual)
        assert_near(y, torch.rms_norm(total.double(), (37,), weight.double(), 1e-6), dtype)

    def test_layer_norm_over_two_axes(self, torch, tensor, x, dtype):
        weight, bias = tensor(5, 37, dtype=dtype), tensor(5, 37, dtype=dtype)
        exact = torch.layer_norm(x.double(), (5, 37), weight.double(), bias.double())
        assert_near(cubefold.layer_norm(x, weight, bias, axis=(2, 3)), exact, dtype)

    def test_group_norm(self, torch, tensor, x, dtype):
        weight, bias = tensor(6, dtype=dtype), tensor(6, dtype=dtype)
        exact = torch.group_norm(x.double(), 2, weight.double(), bias.double())
        assert_near(cubefold.group_norm(x, 2, weight, bias), exact, dtype)

    def test_cross_entropy(self, torch, x, dtype):
        target = torch.arange(3 * 5 * 37, device=x.device).reshape(3, 5, 37) % 6
        exact = torch.nn.functional.cross_entropy(x.double(), target, reduction="none")
        assert_near(cubefold.cross_entropy(x, target), exact, dtype)


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
def test_cross_entropy_with_every_option(torch, tensor, reduction):
    x, weight = tensor(40, 11), tensor(11).abs()
    target = torch.arange(40, device=x.device) % 11
    for ignore_index, smoothing in [(3, 0.25), (-100, 0.0)]:
        options = {"ignore_index": ignore_index, "label_smoothing": smoothing, "reduction": reduction}
        exact = torch.nn.functional.cross_entropy(x.double(), target, weight.double(), **options)
        assert_near(cubefold.cross_entropy(x, target, weight=weight, **options), exact)


def test_classes_may_be_on_any_axis():
    x, target = normal(4, 5, 9), np.arange(20, dtype=np.int32).reshape(4, 5) % 9
    exact = -np.log(np.take_along_axis(numpy_softmax(x), target[..., None], -1))[..., 0]
    assert_allclose(cubefold.cross_entropy(x, target, axis=-1), floats(exact), rtol=1e-5, strict=True)
    one = cubefold.cross_entropy(x[0, 0], np.array(0))
    assert_allclose(one, floats(exact[0, 0]), rtol=1e-5, strict=True)


def test_calls_that_differ_in_one_argument_are_kept_apart():
    x, other = normal(4, 6), normal(6)
    for eps in (1e-5, 3.0):
        plain = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + eps)
        assert_allclose(cubefold.layer_norm(x, other, eps=eps), plain * other, atol=1e-5)
        assert_allclose(cubefold.layer_norm(x, bias=other, eps=eps), plain + other, atol=1e-5)
    for groups in (1, 2):
        exact = cubefold.layer_norm(x.reshape(4, groups, -1)).reshape(x.shape)
        assert_allclose(cubefold.group_norm(x, groups), exact, atol=1e-5)


@pytest.mark.parametrize("dtype, highest", [("float8_e4m3fn", 448), ("float8_e5m2", 57344), ("int8", 127)])
@pytest.mark.parametrize("block", [None, 32])
def test_quantize(torch, tensor, dtype, highest, block):
    x = tensor(5, 100)
    values, scales = cubefold.quantize(x, getattr(torch, dtype) if block else dtype, block=block)
    blocks = x.double().split(block or 100, 1)  # the last is short
    assert_near(scales, torch.stack([each.abs().amax(1) / highest for each in blocks], 1))
    scaled = x / scales.repeat_interleave(block or 100, 1)[:, :100]
    expected = (scaled.round() if dtype == "int8" else scaled).to(getattr(torch, dtype))
    assert values.dtype == expected.dtype and torch.equal(values.float(), expected.float())


def several(results):
    return results if isinstance(results, tuple) else (results,)


def check_gradients(name, theirs, inputs, tensor, **options):
    """With the saved outputs and without them, the gradients are PyTorch's."""
    dtype = str(inputs[0].dtype).removeprefix("torch.")
    exact = [x.double().requires_grad_() if x.is_floating_point() else x for x in inputs]
    outputs = several(theirs(*exact))
    given = [tensor(*output.shape, dtype=dtype) for output in outputs]
    sum((output * gradient).sum() for output, gradient in zip(outputs, given, strict=True)).backward()
    expected = [x.grad for x in exact if x.grad is not None]

    forward = cubefold.reduce(name, tuple(inputs), saves=True, **options)
    results, saved = forward[: len(outputs)], forward[len(outputs) :]
    for got, output in zip(results, outputs, strict=True):
        assert_near(got, output, dtype)
    without = cubefold.reduce(name, (*inputs, *given), backward=True, **options)
    with_saved = cubefold.reduce(name, (*inputs, *given, *saved), saves=True, backward=True, **options)
    assert saved
    for plain, got, gradient in zip(several(without), several(with_saved), expected, strict=True):
        assert_near(plain, gradient, dtype)
        assert_near(got, gradient, dtype)
        assert_near(got, plain.double(), dtype)


class TestGradients:
    @pytest.mark.parametrize("name", ["softmax", "log_softmax"])
    @pytest.mark.parametrize("axis", [0, 1])
    @pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
    def test_softmax(self, torch, tensor, name, axis, dtype):
        inputs = [tensor(9, 70, dtype=dtype)]
        check_gradients(name, lambda x: getattr(torch, name)(x, axis), inputs, tensor, axis=axis)

    def test_rms_norm_with_a_residual(self, torch, tensor):
        def theirs(x, weight, residual):
            return torch.rms_norm(x + residual, (70,), weight, 0.1), x + residual

        inputs = [tensor(9, 70), tensor(70), tensor(9, 70)]
        check_gradients("rms_norm", theirs, inputs, tensor, has_weight=True, has_residual=True, scalars=[0.1])

    def test_layer_norm(self, torch, tensor):
        def theirs(x, weight, bias):
            return torch.layer_norm(x, (70,), weight, bias)

        inputs = [tensor(3, 4, 70), tensor(70), tensor(70)]
        check_gradients("layer_norm", theirs, inputs, tensor, has_weight=True, has_bias=True)

    @pytest.mark.parametrize("layout", ["contiguous", "channels last"])
    @pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
    @pytest.mark.parametrize("shape", [(2, 6, 5, 7), (2, 96, 24, 24)])
    def test_group_norm(self, torch, tensor, layout, dtype, shape):
        def theirs(x, weight, bias):
            return torch.group_norm(x.contiguous(), 3, weight, bias)

        weight, bias = tensor(shape[1], dtype=dtype), tensor(shape[1], dtype=dtype)
        inputs = [LAYOUTS[layout](tensor(*shape, dtype=dtype)), weight, bias]
        check_gradients("group_norm", theirs, inputs, tensor, groups=3, has_weight=True, has_bias=True)

    def test_cross_entropy(self, torch, tensor):
        def theirs(x, target):
            options = {"ignore_index": 2, "label_smoothing": 0.2, "reduction": "none"}
            return torch.nn.functional.cross_entropy(x, target, **options)

        x = tensor(9, 70)
        check_gradients(
            "cross_entropy", theirs, [x, torch.arange(9, device=x.device)], tensor, scalars=[2, 0.2]
        )

    def test_cross_entropy_with_a_weight(self, torch, tensor):
        def theirs(x, target, weight):
            options = {"ignore_index": 2, "label_smoothing": 0.2, "reduction": "none"}
            return torch.nn.functional.cross_entropy(x, target, weight.detach(), **options)

        x = tensor(9, 70)
        inputs = [x, torch.arange(9, device=x.device), tensor(70).abs()]
        check_gradients("cross_entropy", theirs, inputs, tensor, has_weight=True, scalars=[2, 0.2])


class TestHardCases:
    def test_softmax_with_infinities(self):
        assert_array_equal(cubefold.softmax(floats([-np.inf, 4, 4])), [0, 0.5, 0.5])
        long = np.concatenate([np.full(100_000, -np.inf, np.float32), floats([4, 4])])
        assert_array_equal(cubefold.softmax(long), np.where(long == 4, 0.5, 0))
        assert np.isnan(cubefold.softmax(floats([[-np.inf, -np.inf], [np.inf, 1], [np.nan, 1]]))).all()

    def test_log_softmax_of_large_values(self):
        assert_allclose(cubefold.log_softmax(floats([3e9] * 5)), [-1.6094379] * 5, rtol=1e-6)

    def test_layer_norm_with_a_large_mean(self):
        y = cubefold.layer_norm(floats([70001, 70003, 70008]))
        assert_allclose(y, [-1.0190487, -0.3396829, 1.3587316], rtol=1e-6)

    def test_rms_norm_of_squares_past_f16_and_of_zeros(self):
        assert_array_equal(
            cubefold.rms_norm(floats([700, -100], "f2")), floats([1.4, -0.2], "f2"), strict=True
        )
        assert_array_equal(cubefold.rms_norm(floats([0] * 9)), [0] * 9)

    def test_cross_entropy_with_every_target_ignored(self):
        x, target = floats([[2, 0, 1], [1, 1, 5]]), np.array([-100, -100])
        for reduction, loss in [("none", [0, 0]), ("sum", 0), ("mean", np.nan)]:
            assert_array_equal(
                cubefold.cross_entropy(x, target, reduction=reduction), floats(loss), strict=True
            )

    def test_an_ignored_row_is_not_smoothed(self):
        x, target = floats([[2, 0, 1], [90, -90, 0]]), np.array([0, -100])
        assert_allclose(
            cubefold.cross_entropy(x, target, label_smoothing=0.3, reduction="mean"), 0.7076060, rtol=1e-6
        )

    def test_quantize_of_zeros(self, torch):
        values, scales = cubefold.quantize(torch.tensor([[0, 0, 0], [7, -3.5, 0.875]]), "float8_e4m3fn")
        assert values.float().tolist() == [[0, 0, 0], [448, -224, 56]]
        assert scales[0].isfinite() and scales[1] == 1 / 64

    @pytest.mark.parametrize("shape", [(0, 4), (4, 0)])
    def test_no_elements(self, shape):
        assert cubefold.softmax(np.empty(shape)).shape == cubefold.rms_norm(np.empty(shape)).shape == shape


class TestOutputs:
    def test_numpy_results_lie_in_the_inputs_order(self):
        x = normal(4, 5, 6).transpose(2, 0, 1)
        y = cubefold.softmax(x)
        assert y.strides == x.strides
        assert_allclose(y, numpy_softmax(x), rtol=1e-5)

    def test_channels_last_stays_so(self, tensor):
        x = LAYOUTS["channels last"](tensor(2, 6, 5, 7))
        assert cubefold.group_norm(x, 3).stride() == x.stride()

    def test_cupy_results_lie_in_the_inputs_order(self, gpu):
        cupy = pytest.importorskip("cupy")
        x = cupy.asarray(normal(4, 5, 6)).transpose(2, 0, 1)
        y = cubefold.softmax(x)
        assert y.strides == x.strides
        assert_allclose(y.get(), numpy_softmax(x.get()), rtol=1e-5)

    def test_a_library_with_no_allocator_gets_row_major_results(self):
        class Foreign:
            __dlpack__ = (x := normal(4, 5, 6).transpose(2, 0, 1)).__dlpack__

        y = np.from_dlpack(cubefold.softmax(Foreign()))
        assert y.flags.c_contiguous
        assert_allclose(y, numpy_softmax(Foreign.x), rtol=1e-5)

    def test_jax(self):
        jax = pytest.importorskip("jax")
        y = cubefold.softmax(jax.numpy.asarray(normal(5, 6)), 0)
        assert isinstance(y, jax.Array)
        assert_allclose(y, numpy_softmax(normal(5, 6), 0), rtol=1e-5)

    def test_in_place(self):
        x, residual = normal(5, 300), normal(5, 300, seed=1)
        assert cubefold.softmax(x, out=x) is x
        assert_allclose(x, numpy_softmax(normal(5, 300)), rtol=1e-5)
        apart = cubefold.rms_norm(x, residual=residual)
        cubefold.rms_norm(x, residual=residual, out=(x, residual))
        assert_array_equal((x, residual), apart)

    def test_a_row_is_the_same_in_any_batch(self):
        x = normal(33, 1000)
        alone, among = (cubefold.layer_norm(rows, batch_invariant=True)[-1] for rows in (x[-1:], x))
        assert_array_equal(alone, among)


@pytest.mark.parametrize("target", [3, -1])
def test_a_bad_target_raises_and_the_next_call_works(torch, tensor, target):
    x = tensor(2, 3)
    with pytest.raises(cubefold.InvalidError, match=f"a target is {target}: use 0 to 2"):
        cubefold.cross_entropy(x, torch.tensor([0, target], device=x.device))
        cubefold.synchronize(x)
    assert cubefold.cross_entropy(x, torch.tensor([0, 2], device=x.device)).isfinite().all()


X, TARGET = normal(4, 6), np.arange(4)


@pytest.mark.parametrize(
    "call, words",
    [
        (lambda: cubefold.softmax(TARGET), "convert it to floats"),
        (lambda: cubefold.softmax(X, 2), "axis 2 is out of range"),
        (lambda: cubefold.softmax(X, out=normal(4, 1)), "shape 4x1"),
        (lambda: cubefold.softmax(X[:3], out=X[1:]), "overlap"),
        (lambda: cubefold.rms_norm(X, normal(5)), "the weight has shape 5, where 6 is due"),
        (lambda: cubefold.layer_norm(X, residual=X[:2]), "the residual has shape 2x6"),
        (lambda: cubefold.group_norm(X, 4), "4 groups do not divide"),
        (lambda: cubefold.group_norm(X, 0), "use 1 or more"),
        (lambda: cubefold.cross_entropy(X, X[:, 0]), "give each class as an integer"),
        (lambda: cubefold.cross_entropy(X, TARGET[:3]), "targets has shape 3"),
        (lambda: cubefold.cross_entropy(X, TARGET, reduction="max"), "use one of 'none', 'sum', 'mean'"),
        (lambda: cubefold.cross_entropy(X, TARGET, label_smoothing=2), "outside 0 to 1"),
        (lambda: cubefold.quantize(X, "float16"), "not f16"),
        (lambda: cubefold.quantize(X, "int8", block=0), "size"),
        (lambda: cubefold.reduce("sum", (X, X), backward=True), "give that the reduced axes"),
        (lambda: cubefold.reduce("sum", X, saves=True), "takes a fused function"),
        (lambda: cubefold.reduce("softmax", (X, X), saves=True, backward=True), "input"),
        (lambda: cubefold.reduce("softmax", X, groups=2), "softmax takes no groups"),
    ],
)
def test_a_mistake_is_named(call, words):
    with pytest.raises(cubefold.InvalidError, match=words):
        call()


def test_none_is_no_axis():
    with pytest.raises(TypeError):
        cubefold.softmax(X, None)

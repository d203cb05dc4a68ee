"""What a user of NumPy expects of a function."""

import inspect
import pickle
import pydoc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cubefold

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(5, 6))
Z = (X + 1j * RANDOM.normal(size=X.shape)).astype(np.complex64)
MASK = np.arange(6) % 3 > 0
FUNCTIONS = [name for name in cubefold.__all__ if inspect.isroutine(getattr(cubefold, name))]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_help_signatures_and_pickle_work(name):
    function = getattr(cubefold, name)
    assert pickle.loads(pickle.dumps(function)) is function and function.__name__ == name
    page = pydoc.render_doc(function, renderer=pydoc.plaintext)
    assert function.__doc__.splitlines()[0] in page and f"{name}(" in page
    assert all(parameter in page for parameter in inspect.signature(function).parameters)


def test_a_signature_has_the_defaults():
    assert {"sum", "rms_norm", "scan", "group", "devices"} <= set(FUNCTIONS)
    bound = inspect.signature(cubefold.rms_norm).bind(X)
    bound.apply_defaults()
    assert bound.arguments["eps"] == 1e-6 and bound.arguments["axis"] == -1


@pytest.mark.parametrize("name", ["sum", "mean", "prod", "var", "std", "any", "all", "nansum", "nanvar"])
def test_where_is_numpys(name):
    assert_allclose(
        getattr(cubefold, name)(X, 1, where=MASK), getattr(np, name)(X, 1, where=MASK), strict=True
    )


@pytest.mark.parametrize("name", ["sum", "prod", "max", "min", "nanmax"])
@pytest.mark.parametrize("where", [True, False, MASK, MASK.tolist()])
def test_initial_is_numpys(name, where):
    ours, theirs = (getattr(each, name)(X, 0, where=where, initial=0.5) for each in (cubefold, np))
    assert_allclose(ours, theirs, strict=True)


def test_where_and_initial_go_with_segments_keys_and_scans():
    x, mask = [1, 2, 4, 8], [True, False, True, True]
    assert_array_equal(cubefold.segment_reduce("sum", x, [0, 3, 4], where=mask, initial=16), [21, 24])
    assert_array_equal(
        cubefold.reduce_by_key("sum", x, [0, 0, 1, 0], 2, weights=[3, 1, 1, 1], where=mask), [11, 4]
    )
    assert_array_equal(cubefold.scan("sum", x, offsets=[0, 3], where=mask), [1, 1, 5, 8])
    with pytest.raises(cubefold.InvalidError, match="cannot hold exactly"):
        cubefold.max(x, initial=2**53 + 1)


def test_ddof_is_the_correction():
    assert_allclose(cubefold.std(X, 0, ddof=1), X.std(0, ddof=1))
    with pytest.raises(cubefold.InvalidError, match="only one"):
        cubefold.var(X, correction=1, ddof=1)


@pytest.mark.parametrize("name", ["nanvar", "nanstd", "nanargmax", "nanargmin", "nanprod"])
def test_the_nan_functions_are_numpys(name):
    x = np.where(np.eye(5, 6) > 0, np.nan, X)
    assert_allclose(getattr(cubefold, name)(x, 1), getattr(np, name)(x, 1), strict=True)


@pytest.mark.parametrize("data", [3, 2.5, True, 1j, [1, 2], (1.5, 2), [[1, 2], [3, 4]], range(99), []])
def test_lists_and_numbers_are_arrays(data):
    for _ in range(2):
        assert_array_equal(cubefold.sum(data), np.sum(data), strict=True)


def test_lists_go_to_the_library_and_the_device_of_the_arrays(torch, device):
    x = torch.ones(4, device=device)
    sums = cubefold.segment_reduce("sum", x, (0, 1, 4), weights=[0.5, 1, 1, 1])
    assert (sums.tolist(), sums.device, sums.dtype) == ([0.5, 3], x.device, x.dtype)


@pytest.mark.parametrize(
    "name", ["sum", "mean", "prod", "var", "std", "any", "count_nonzero", "cumulative_sum"]
)
@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_elements_are_numpys(name, dtype):
    z = Z.astype(dtype)[:, ::-2]
    assert_allclose(getattr(cubefold, name)(z, axis=1), getattr(np, name)(z, axis=1), rtol=1e-5, strict=True)


def test_a_complex_field_of_records_is_read_right():
    records = np.zeros(6, "c8,f4")
    records["f0"] = Z[0]
    assert_allclose(cubefold.sum(records["f0"]), Z[0].sum(), rtol=1e-5)


def test_complex_tensors_are_conjugated_and_have_gradients(torch, device):
    z = torch.tensor(Z, device=device, dtype=torch.complex128)
    torch.testing.assert_close(cubefold.sum(z.conj(), 0), z.conj().sum(0))
    assert torch.autograd.gradcheck(lambda z: cubefold.mean(cubefold.scan("sum", z), 1), z.requires_grad_())
    with pytest.raises(cubefold.UnsupportedError, match="complex"):
        cubefold.var(z).backward()


def test_a_warm_call_sees_what_has_changed_in_its_arguments():
    axes, axis, offsets = [0], np.array(0), [0, 5]
    for i in (0, 0, 1):
        axes[0], axis[...], offsets[0] = i, i, i
        assert_allclose(cubefold.sum(X, axes), X.sum(i))
        assert_allclose(cubefold.sum(X, axis), X.sum(i))
        assert_allclose(cubefold.segment_reduce("sum", X, offsets)[0], X[i:].sum(0))
    y = X + 1
    for a, b in [(X, X), (X, X), (X, y), (y, X)]:
        assert_allclose(cubefold.rms_norm(residual=b, x=a)[1], a + b)
        assert_allclose(cubefold.scan("recurrence", (a, b))[1], a[1] * b[0] + b[1])
    for size in (2, 2, 3):
        assert len(cubefold.reduce_by_key("sum", X, cubefold.group(np.zeros(5, int), size))) == size


def test_an_initial_value_that_a_double_would_round_is_refused():
    with pytest.raises(cubefold.InvalidError, match="cannot hold exactly"):
        cubefold.max(np.arange(6), initial=np.int64(2**60 + 1))

"""fp8 arrays, held to the conversions of PyTorch and ml_dtypes."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cubefold

pytestmark = pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2"])


def assert_same(torch, ours, theirs):
    assert ours.dtype == theirs.dtype
    torch.testing.assert_close(ours.float(), theirs.float(), rtol=0, atol=0, equal_nan=True)


def test_every_code_is_read_as_pytorch_reads_it(torch, device, name):
    x = torch.arange(256, dtype=torch.uint8, device=device).view(getattr(torch, name))[:, None]
    assert_same(torch, cubefold.sum(x, 1), x[:, 0].float())
    assert_same(torch, cubefold.max(x, 1), x[:, 0])


def test_every_f16_is_rounded_as_pytorch_rounds_it_but_e4m3_saturates(torch, device, name):
    x = torch.arange(-(2**15), 2**15, dtype=torch.int16, device=device).view(torch.float16).float()
    in_range = x.clamp(-448, 448) if name == "float8_e4m3fn" else x
    assert_same(torch, cubefold.max(x[:, None], 1, dtype=name), in_range.to(getattr(torch, name)))


def test_top_k_keeps_the_dtype(torch, device, name):
    x = torch.randn(7, 3001, generator=torch.Generator().manual_seed(1)).to(device, getattr(torch, name))
    values, indices = cubefold.topk(x, 50)
    expected = x.float().sort(descending=True, stable=True)
    assert_same(torch, values, expected.values[:, :50].to(x.dtype))
    assert torch.equal(indices, expected.indices[:, :50])


def test_arrays_of_ml_dtypes_are_read_and_made(name):
    dtype = getattr(pytest.importorskip("ml_dtypes"), name)
    x = np.linspace(-30, 400, 35).reshape(5, 7).astype(dtype)
    wide = x.astype(np.float32)
    assert_array_equal(cubefold.sum(x, 0), wide.sum(0), strict=True)
    assert_array_equal(cubefold.min(x, 1), wide.min(1).astype(dtype), strict=True)
    assert_array_equal(cubefold.mean(x, 1, out=np.empty(5, dtype)), wide.mean(1).astype(dtype), strict=True)

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cubefold
from cubefold import _libraries

torch = pytest.importorskip("torch")
assert_close = torch.testing.assert_close
ROOT = Path(__file__).parents[2]


def numbers(device, dtype=torch.float32):
    return torch.randint(0, 9, (6, 50), generator=torch.Generator().manual_seed(0)).to(device, dtype)


@pytest.mark.parametrize("dtype", [torch.bool, torch.int8, torch.float16, torch.bfloat16, torch.float64])
def test_results_are_tensors_on_the_inputs_device(device, dtype):
    x = numbers(device, dtype).T[1:]
    assert_close(cubefold.sum(x, 0), x.sum(0))
    assert_close(cubefold.sum(x, dtype=torch.float64), x.sum(dtype=torch.float64))


def test_a_result_is_an_ordinary_tensor(device):
    assert cubefold.sum(numbers(device), 1).resize_(1000).numel() == 1000


def test_the_exchange_table_allocates_for_a_library_without_an_allocator(device, monkeypatch):
    class Other(torch.Tensor):
        pass

    monkeypatch.setattr(_libraries.Torch, "allocator", lambda *_: None)
    x = numbers(device)
    assert_close(cubefold.sum(x.as_subclass(Other), 1), x.sum(1))


def test_a_tensor_without_the_exchange_table_is_read(device):
    class Older(torch.Tensor):
        __dlpack_c_exchange_api__ = None

    x = numbers(device)
    assert_close(cubefold.sum(x.as_subclass(Older), 1), x.sum(1))


def test_what_the_memory_does_not_show_is_minded(device):
    x = torch.nn.Parameter(numbers(device))
    assert cubefold.sum(x).requires_grad
    with torch.no_grad():
        assert_close(cubefold.sum(x), x.sum())
    assert cubefold.sum(torch.full((3,), 1j, device=device).conj().imag) == -3


def test_autograd_notices_that_out_was_written(device):
    out = torch.ones(6, device=device)
    loss = (torch.ones(6, device=device, requires_grad=True) * out).sum()
    cubefold.sum(numbers(device), 1, out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_the_cpu_runs_on_pytorchs_threads_and_works_after_a_fork(run_python):
    code = """
import os, signal, torch, cubefold
torch.set_num_threads(2)
x = torch.ones(1 << 22)
threads = set(os.listdir("/proc/self/task"))
assert cubefold.sum(x) == len(x) and set(os.listdir("/proc/self/task")) <= threads
if (child := os.fork()) == 0:
    signal.alarm(60)
    os._exit(int(cubefold.sum(x).item() != len(x)))
print(os.waitpid(child, 0)[1])
"""
    assert run_python(code) == "0\n"


def test_libraries_mix_on_the_cpu():
    x = numbers("cpu")
    assert_close(cubefold.segment_reduce("sum", x, np.array([0, 3, 6])), x.reshape(2, 3, 50).sum(1))


def test_a_result_is_made_on_its_inputs_gpu_when_another_is_current(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch._C, "_cuda_getDevice", lambda: 0, raising=False)
    monkeypatch.setattr(torch._C._dynamo.guards, "_empty_strided_cuda", lambda *_: "the current one")
    monkeypatch.setattr(torch, "empty_strided", lambda *_, dtype, device: str(device))
    made = [_libraries.Torch(torch).allocator((3,), "f32", gpu)() for gpu in (0, 1)]
    assert made == ["the current one", "cuda:1"]


def test_a_tensor_that_is_not_aligned_is_copied():
    def unaligned(length):
        return torch.frombuffer(bytearray(4 * length + 1), dtype=torch.float32, offset=1)

    x, out = unaligned(8).fill_(2), unaligned(1)
    assert cubefold.sum(x, out=out) is out and out == 16


def test_two_processes_reduce_a_sharded_tensor():
    command = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    printed = subprocess.check_output(
        [sys.executable, *command, ROOT / "examples/sharded.py"],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        text=True,
        timeout=300,
    )
    assert printed.count("match the whole tensor's") == 2

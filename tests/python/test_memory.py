"""Workspaces and the tuner's tensors come from the array library's allocator."""

import weakref
from unittest import mock

import pytest

import cubefold
from cubefold import _libraries

torch = pytest.importorskip("torch")

LENGTH = 1 << 22  # enough to be tuned on the CPU too
TUNING = "fastest"  # the strategy that tunes at the first call
K = 1 << 18  # a top-k whose workspace is larger than any that cubefold keeps


@pytest.fixture
def loans(monkeypatch):
    """The size and a weak reference of each array of bytes that PyTorch is asked for."""
    monkeypatch.setenv("CUBEFOLD_CACHE", "off")  # so that no earlier run's record spares the tuning
    made, workspace = [], _libraries.Torch.workspace

    def watch(library, size, gpu):
        array = workspace(library, size, gpu)
        made.append((size, weakref.ref(array)))
        return array

    monkeypatch.setattr(_libraries.Torch, "workspace", watch)
    return made


def test_a_workspace_is_borrowed_and_given_back(device, loans):
    x = torch.randperm(LENGTH, device=device, dtype=torch.int32)
    assert torch.equal(cubefold.topk(x, K)[0], x.topk(K).values)
    assert loans and all(array() is None for _, array in loans)


def test_the_tuner_borrows_its_tensors(device, loans):
    x = torch.ones(LENGTH + 1, dtype=torch.int32, device=device)
    assert cubefold.count_nonzero(x, strategy=TUNING) == len(x)
    assert max(size for size, _ in loans) >= x.nbytes and all(array() is None for _, array in loans)


def test_a_warm_small_call_borrows_nothing(device, loans):
    assert cubefold.sum(torch.ones(LENGTH, device=device)) == LENGTH and not loans


def test_no_room_is_an_error_of_ours_and_an_interrupt_passes(device, monkeypatch):
    x = torch.zeros(LENGTH, dtype=torch.int32, device=device)
    for raised, seen in [(torch.OutOfMemoryError, cubefold.OutOfMemoryError), (KeyboardInterrupt,) * 2]:
        monkeypatch.setattr(_libraries, "_byte_allocator", mock.Mock(side_effect=raised))
        with pytest.raises(seen):
            cubefold.topk(x, K)
    with pytest.raises(KeyboardInterrupt):
        cubefold.any(x, strategy=TUNING)


def test_a_fork_waits_for_a_thread_that_tunes(run_python):
    printed = run_python(
        f"""
import faulthandler, os, threading, time, torch, cubefold
from cubefold import _libraries
faulthandler.dump_traceback_later(200, exit=True)
x, is_tuning, workspace = torch.ones({LENGTH}), threading.Event(), _libraries.Torch.workspace

def slowly(*arguments):
    is_tuning.set()
    time.sleep(0.1)  # lets the other thread fork, and then needs the GIL under the tuner's lock
    return workspace(*arguments)

_libraries.Torch.workspace = slowly
threading.Thread(target=lambda: cubefold.maxabs(x, strategy="{TUNING}")).start()
is_tuning.wait()
if (child := os.fork()) == 0:
    os._exit(int(cubefold.sum(x).item() != len(x)))
print(os.waitpid(child, 0)[1], cubefold.sum(x).item() == len(x))
""",
        CUBEFOLD_CACHE="off",
    )
    assert printed == "0 True\n"

"""Batch invariance, and stopping a tuning, from Python."""

import numpy as np
import pytest

import cubefold


@pytest.mark.parametrize(
    "call",
    [
        lambda x, **how: cubefold.sum(x, 1, **how),
        lambda x, **how: cubefold.var(x, 1, **how),
        lambda x, **how: cubefold.logsumexp(x, 1, **how),
        lambda x, **how: cubefold.reduce("l2norm", x, 1, **how),
        lambda x, **how: cubefold.segment_reduce("sum", x.reshape(-1), size=x.shape[1], **how),
    ],
)
def test_a_row_alone_has_the_bits_that_it_has_in_a_batch(torch, device, call):
    x = torch.randn(40, 300_001, generator=torch.Generator().manual_seed(0)).to(device)
    alone = [call(x[i : i + 1].clone(), batch_invariant=True) for i in range(len(x))]
    assert torch.equal(torch.cat(alone), call(x, batch_invariant=True))


def test_enable_takes_batch_invariant(torch, device, enabled):
    x = torch.randn(40, 300_001, generator=torch.Generator().manual_seed(0)).to(device)
    enabled.enable(batch_invariant=True)
    assert torch.equal(x.sum(1), cubefold.sum(x, 1, batch_invariant=True))
    assert torch.equal(x[7:8].sum(1), x.sum(1)[7:8])


def test_batch_invariance_holds_where_the_batch_is_not_outermost_in_memory():
    x = np.random.default_rng(0).standard_normal((50, 8, 40), "float32")
    batches = [x[:, :size].copy().transpose(1, 0, 2) for size in (1, 2, 8)]
    assert len({cubefold.sum(batch, (1, 2), batch_invariant=True)[0] for batch in batches}) == 1


def test_topk_takes_batch_invariant():
    assert cubefold.argtopk(np.arange(5), 2, batch_invariant=True).tolist() == [4, 3]


def test_ctrl_c_stops_a_tuning_and_the_next_call_works(run_python, tmp_path):
    # The signal is sent once the tuning has compiled its first kernel.
    code = """
import os, pathlib, signal, threading, time, numpy, cubefold
x, folder = numpy.ones(1 << 23, "float32"), pathlib.Path(os.environ["CUBEFOLD_CACHE_DIR"])
cubefold.sum(x, strategy="inferred")
def interrupt():
    while len(list(folder.glob("*.kernel"))) < 2:
        time.sleep(0.001)
    os.kill(os.getpid(), signal.SIGINT)
threading.Thread(target=interrupt).start()
try:
    cubefold.sum(x, strategy="fastest")
    time.sleep(60)
except KeyboardInterrupt:
    print(len(list(folder.glob("*.json"))), int(cubefold.sum(x, strategy="inferred")))
"""
    assert run_python(code, CUBEFOLD_CACHE_DIR=str(tmp_path / "cache")).split() == ["0", str(1 << 23)]


def test_a_handler_of_ctrl_c_may_repeat_the_call_that_it_stopped(run_python, tmp_path):
    code = """
import faulthandler, os, signal, threading, numpy, cubefold
faulthandler.dump_traceback_later(60, exit=True)
x = numpy.ones((2048, 4096), "float32")
def call(*_):
    print(int(cubefold.sum(x, 1, strategy="fastest")[0]))
signal.signal(signal.SIGINT, call)
timer = threading.Timer(0.06, os.kill, (os.getpid(), signal.SIGINT))
timer.start()
call()
timer.join()
"""
    assert run_python(code, CUBEFOLD_CACHE_DIR=str(tmp_path / "cache")).split() == ["4096"] * 2


def test_a_fork_waits_for_the_tuning_of_another_thread(run_python, tmp_path):
    code = """
import faulthandler, os, threading, time, warnings, numpy, cubefold
faulthandler.dump_traceback_later(60, exit=True)
warnings.simplefilter("ignore", DeprecationWarning)
x = numpy.ones((2048, 4096), "float32")
tuning = threading.Thread(target=lambda: print(int(cubefold.sum(x, 1, strategy="fastest")[0])))
tuning.start()
while tuning.is_alive():
    time.sleep(0.03)
    if os.fork() == 0:
        os._exit(0)
    os.wait()
"""
    assert run_python(code, CUBEFOLD_CACHE_DIR=str(tmp_path / "cache")).split() == ["4096"]

"""Arrays of libraries that cubefold knows only through DLPack, and our declarations of it."""

import ctypes
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cubefold

HERE = Path(__file__).parent
X = np.arange(12, dtype=np.float32).reshape(3, 4)


def python_function(name, result, *arguments):
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


new_capsule = python_function("PyCapsule_New", ctypes.py_object, *[ctypes.c_void_p] * 3)
open_capsule = python_function("PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
rename_capsule = python_function("PyCapsule_SetName", ctypes.c_int, ctypes.py_object, ctypes.c_char_p)
# A capsule does not copy its name.
USED, TABLE_NAME = b"used_dltensor_versioned", b"dlpack_exchange_api"
TENSOR_OFFSET, TENSOR_BYTES, PLACE_OFFSET = 32, 48, 8


def test_our_declarations_are_those_of_the_real_header(torch, tmp_path):
    (tmp_path / "cubefold").mkdir()
    for name, folder in [("c", "bindings/c"), ("ir", "ir"), ("runtime", "runtime")]:
        (tmp_path / "cubefold" / name).symlink_to(HERE.parents[1] / folder)
    theirs = Path(torch.__file__).parent / "include"
    command = [
        "c++",
        "-std=c++20",
        "-fsyntax-only",
        f"-I{tmp_path}",
        f"-I{theirs}",
        HERE / "dlpack_layout.cxx",
    ]
    compiled = subprocess.run(command, capture_output=True, text=True)
    assert compiled.returncode == 0, compiled.stderr


class Producer:
    """Exports what a function of __dlpack__'s keywords gives."""

    def __init__(self, export):
        self.__dlpack__ = export


COPIERS = {
    "flagged": lambda out: lambda **keywords: out.__dlpack__(**keywords | {"copy": True}),
    "silent": lambda out: lambda **keywords: out.copy().__dlpack__(**keywords),
    "from before DLPack 1": lambda out: lambda stream=None: out.copy().__dlpack__(),
}


@pytest.mark.parametrize("copier", COPIERS.values(), ids=COPIERS)
def test_a_producer_of_copies_is_read_and_is_no_out(copier):
    assert_array_equal(np.from_dlpack(cubefold.sum(Producer(copier(X)), 0)), X.sum(0))
    with pytest.raises(cubefold.InvalidError, match="copy"):
        cubefold.sum(X, 0, out=Producer(copier(np.zeros(4, np.float32))))


def test_a_result_is_shared_by_those_who_take_it_and_outlives_its_exporter():
    result = cubefold.max(Producer(X.reshape(3, 2, 2).__dlpack__), 0)
    unversioned = np.from_dlpack(Producer(lambda stream=None, export=result.__dlpack__: export()))
    versioned = np.from_dlpack(result)
    assert result.__dlpack_device__() == (1, 0)
    with pytest.raises(BufferError):
        result.__dlpack__(copy=True)
    del result
    versioned += 1
    assert_array_equal(unversioned, X[2].reshape(2, 2) + 1)


def test_a_producer_that_can_avoid_its_copy_is_written():
    out = np.zeros(4, np.float32)
    cubefold.sum(X, 0, out=Producer(lambda copy=True, **keywords: out.__dlpack__(copy=copy, **keywords)))
    assert_array_equal(out, X.sum(0))


def test_a_producers_refusal_is_given_in_one_line():
    def refuse(**keywords):
        raise BufferError("it is in pieces\nframe #0")

    with pytest.raises(cubefold.UnsupportedError, match="in pieces$"):
        cubefold.sum(Producer(refuse))
    with pytest.raises(cubefold.InvalidError, match="in place: it is in pieces$"):
        cubefold.sum(X, out=Producer(refuse))


@pytest.mark.parametrize("kind, streams", [(1, [None]), (2, [None, 1]), (10, [None, 0])])
def test_a_producer_on_a_gpu_is_told_the_default_stream(kind, streams):
    told = []

    def export(stream=None, **keywords):
        told.append(stream)
        capsule = X.__dlpack__(**keywords)
        place = open_capsule(capsule, b"dltensor_versioned") + TENSOR_OFFSET + PLACE_OFFSET
        ctypes.c_int32.from_address(place).value = kind
        return capsule

    # The memory only claims to be on a GPU, so the call has to end before it reduces.
    with pytest.raises(TypeError, match="not str"):
        cubefold.sum(Producer(export), out="no array")
    assert told == streams


@ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.POINTER(ctypes.c_void_p))
def from_object(exchanged, managed):
    capsule = exchanged.array.__dlpack__(max_version=(1, 0), copy=exchanged.copies)
    managed[0] = open_capsule(capsule, b"dltensor_versioned")
    return rename_capsule(capsule, USED)


@ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)
def view_object(exchanged, tensor):
    exchanged.kept = exchanged.array.__dlpack__(max_version=(1, 0), copy=exchanged.copies)
    ctypes.memmove(tensor, open_capsule(exchanged.kept, b"dltensor_versioned") + TENSOR_OFFSET, TENSOR_BYTES)
    return 0


# Version 1.0, and the two functions that a call with out needs on the CPU.
TABLE = (ctypes.c_void_p * 7)(
    1, None, None, ctypes.cast(from_object, ctypes.c_void_p), None, ctypes.cast(view_object, ctypes.c_void_p)
)


class Exchanged:
    """A NumPy array behind an exchange table."""

    __dlpack_c_exchange_api__ = new_capsule(ctypes.addressof(TABLE), TABLE_NAME, None)
    __dlpack__ = None

    def __init__(self, array, copies=False):
        self.array, self.copies = array, copies


def test_the_exchange_tables_flags_decide_what_is_written():
    out = np.zeros(4, np.float32)
    with pytest.raises(cubefold.InvalidError, match="copy"):
        cubefold.sum(X, 0, out=Exchanged(out, copies=True))
    with pytest.raises(cubefold.InvalidError, match="read-only"):
        cubefold.sum(X, 0, out=Exchanged(np.broadcast_to(out, 4)))
    assert not out.any()
    cubefold.sum(Exchanged(np.broadcast_to(X, X.shape)), 0, out=Exchanged(out))
    assert_array_equal(out, X.sum(0))

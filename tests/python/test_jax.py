import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cubefold

jax = pytest.importorskip("jax")
X = np.random.default_rng(0).integers(-50, 50, (300, 200)).astype(np.float32)


@pytest.fixture(params=["cpu", "cuda"])
def place(request):
    try:
        return jax.devices(request.param)[0]
    except RuntimeError:
        pytest.skip("JAX has no GPU")


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float8_e4m3fn", "float8_e5m2", "int8", "bool"])
@pytest.mark.parametrize("axis", [None, 1])
def test_results_are_jax_arrays_on_the_inputs_device(place, dtype, axis):
    x = jax.device_put(X, place).astype(dtype)
    result = cubefold.max(x, axis)
    assert isinstance(result, jax.Array) and result.devices() == {place} and result.dtype == x.dtype
    assert_array_equal(result.astype("float32"), x.max(axis).astype("float32"))


def test_indices_are_as_wide_as_jaxs_own(place):
    x = jax.device_put(X, place)
    for ours, theirs in zip(cubefold.topk(x, 3), jax.lax.top_k(x, 3), strict=True):
        assert_array_equal(ours, theirs, strict=True)


def test_an_input_that_is_still_being_computed_is_waited_for(place):
    turns = 2000 if place.platform == "gpu" else 200
    count_up = jax.jit(lambda x: jax.lax.fori_loop(0, turns, lambda _, x: jax.numpy.roll(x, 1, 1) + 1, x))
    x = jax.device_put(X, place)
    for _ in range(2):  # the second time, nothing is compiled
        assert_array_equal(cubefold.max(count_up(x), axis=1) * 2, (X.max(1) + turns) * 2)
        x = x[:, ::-1]


def test_what_jax_cannot_do_is_refused(place):
    x = jax.device_put(X, place)
    with pytest.raises(cubefold.InvalidError, match="cannot be out"):
        cubefold.sum(x, 0, out=x[0])
    with pytest.raises(cubefold.UnsupportedError, match="jax_enable_x64"):
        cubefold.to_states("var", x)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: cubefold.sum(x, dtype="int64"),
        lambda x: cubefold.mean(x, dtype="float64"),
        lambda x: cubefold.argmax(x, dtype="int64"),
        lambda x: cubefold.topk(x, 1, index_dtype="uint64")[1],
        lambda x: cubefold.segment_reduce("sum", x, size=2, dtype="int64"),
    ],
)
def test_a_64_bit_type_that_was_asked_for_is_never_narrowed(place, call):
    x = jax.device_put(np.full(4, 2**30, np.int32), place)
    with jax.enable_x64(True):
        assert call(x).dtype.itemsize == 8
    with pytest.raises(cubefold.UnsupportedError, match="jax_enable_x64"):
        call(x)


def test_64_bit_elements_are_never_narrowed(place):
    with jax.enable_x64(True):
        x = jax.device_put(np.array([2**40]), place)
    with pytest.raises(cubefold.UnsupportedError, match="jax_enable_x64"):
        cubefold.max(x)


@pytest.fixture
def on_two_cpus(run_python):
    start = "import jax, numpy, cubefold\nx, cpus = numpy.ones((4, 4), 'f4'), jax.devices('cpu')\n"
    flags = {"JAX_PLATFORMS": "cpu", "XLA_FLAGS": "--xla_force_host_platform_device_count=2"}
    return lambda code: run_python(start + code, **flags)


def test_a_result_is_on_its_inputs_cpu(on_two_cpus):
    printed = on_two_cpus("""
for cpu in cpus + cpus:
    print(*[result.device.id for result in cubefold.minmax(jax.device_put(x, cpu), 0)])
""")
    assert printed.split() == ["0", "0", "1", "1"] * 2


def test_a_sharded_array_is_refused_in_one_line(on_two_cpus):
    printed = on_two_cpus("""
rows = jax.sharding.NamedSharding(jax.sharding.Mesh(cpus, "rows"), jax.sharding.PartitionSpec("rows"))
try:
    cubefold.sum(jax.device_put(x, rows))
except cubefold.UnsupportedError as error:
    print(error)
""")
    assert "DLPack" in printed and printed.count("\n") == 1


def test_bad_offsets_are_raised_by_the_call_itself(place):
    x, offsets = jax.device_put((np.ones(1000, np.float32), np.array([0, 500, 100, 1000], np.int32)), place)
    with pytest.raises(cubefold.InvalidError, match="sum"):
        cubefold.segment_reduce("sum", x, offsets)
    cubefold.synchronize(x)
    assert cubefold.sum(x) == 1000


@pytest.mark.parametrize("dtype", ["float32", "int32"])
@pytest.mark.parametrize("include_initial", [False, True])
def test_scans_match_jaxs_own(place: object, dtype: str, include_initial: bool) -> None:
    x = jax.device_put(X, place).astype(dtype)
    for asked in (None, dtype):
        result = cubefold.cumulative_sum(x, 1, asked, include_initial)
        assert isinstance(result, jax.Array) and result.devices() == {place}
        expected = jax.numpy.cumulative_sum(x, axis=1, include_initial=include_initial)
        assert_array_equal(result, expected, strict=True)
    assert_array_equal(cubefold.scan("max", x, reverse=True), jax.lax.cummax(x, reverse=True), strict=True)

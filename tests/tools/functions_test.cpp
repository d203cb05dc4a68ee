// Fused functions on the command line, and in benchmarks.
#include "bench/arguments.h"
#include "bench/copy.h"
#include "bench/judge.h"
#include "bench/measure.h"
#include "io/npy.h"
#include "tools/sandbox.h"

#include <doctest/doctest.h>

namespace cubefold::test {
namespace {

/// Holds x.npy, the f32 tensor [[1, -1], [-4, 4], [2, 2]], and other inputs that fit it.
struct WithOperands : Sandbox {
  WithOperands() {
    save<float>("x.npy", {f32, {3, 2}}, {1, -1, -4, 4, 2, 2});
    save<float>("w.npy", {f32, {2}}, {2, 3});
    save<float>("b.npy", {f32, {2}}, {10, 20});
    save<std::int64_t>("t.npy", {i64, {3}}, {0, 1, 2});
  }
};

// So that results are whole numbers.
const std::string rounded = " --out-dtype bf16";

const std::string small_cases =
    "family\top\tdtype\tshape\tview\taxes\tparam\n"
    "forward\tsoftmax\tf32\t3x21x5\t-\t1\t-\n"
    "forward\tlog_softmax\tbf16\t5x70\t-\t1\t-\n"
    "forward\tadd_rms_norm\tbf16\t5x70\t-\t1\t-\n"
    "forward\tgroup_norm\tf16\t2x3x5x8\tperm:0,3,1,2\t-\t4\n"
    "forward\tcross_entropy\tf32\t5x70\t-\t1\t-\n"
    "forward\tquantize\tbf16\t5x64\t-\t1\t16\n"
    "backward\tsoftmax\tbf16\t5x70\t-\t1\t-\n"
    "backward\tlog_softmax\tf32\t5x70\t-\t1\t-\n"
    "backward\trms_norm\tf32\t5x70\t-\t1\t-\n"
    "backward\tadd_rms_norm\tbf16\t5x70\t-\t1\t-\n"
    "backward\tlayer_norm\tf32\t5x70\t-\t1\t-\n"
    "backward\tgroup_norm\tf16\t2x3x5x8\tperm:0,3,1,2\t-\t4\n"
    "backward\tcross_entropy\tf32\t5x70\t-\t1\t-\n";

}  // namespace

TEST_CASE_FIXTURE(WithOperands, "run tells a norm's weight and bias from the number of files") {
  CHECK(output("run rms_norm x.npy" + rounded) == "[[1, -1],\n [-1, 1],\n [1, 1]]\n");
  CHECK(output("run rms_norm x.npy w.npy" + rounded) == "[[2, -3],\n [-2, 3],\n [2, 3]]\n");
  CHECK(output("run rms_norm x.npy b.npy --bias" + rounded) == "[[11, 19],\n [9, 21],\n [11, 21]]\n");
  const std::string standardised = "[[12, 17],\n [8, 23],\n [10, 20]]\n";
  CHECK(output("run layer_norm x.npy w.npy b.npy" + rounded) == standardised);
  CHECK(output("run group_norm x.npy w.npy b.npy --groups 1" + rounded) == standardised);
  CHECK(output("run rms_norm x.npy w.npy x.npy --residual" + rounded) ==
        "[[2, -3],\n [-2, 3],\n [2, 3]]\n[[2, -2],\n [-8, 8],\n [4, 4]]\n");
}

TEST_CASE_FIXTURE(WithOperands, "run saves a function of a Fortran-order file in row-major order") {
  std::string header = io::npy_header({f32, {3, 2}});
  header.replace(header.find("False"), 5, "True ");
  write("f.npy", header + bytes_of<float>({1, -4, 2, -1, 4, 2}));
  output("run rms_norm x.npy w.npy -o x_out.npy" + rounded);
  output("run rms_norm f.npy w.npy -o f_out.npy" + rounded);
  CHECK(read("x_out.npy") == read("f_out.npy"));
}

TEST_CASE_FIXTURE(WithOperands, "run saves each gradient in a file of its own") {
  const std::string command = "run layer_norm x.npy w.npy b.npy x.npy --backward -o dx.npy";
  output(command + " -o dw.npy -o db.npy");
  CHECK(read("db.npy") == io::npy_header({f32, {2}}) + bytes_of<float>({-1, 5}));
  check_refused(command, {"differ in shape"});
}

TEST_CASE_FIXTURE(WithOperands, "run gives saved outputs, and the derivative reads them") {
  const std::string rms_norm = "run rms_norm x.npy w.npy --scalars 0 ";
  output(rms_norm + "--saves -o y.npy -o rms.npy");
  output(rms_norm + "-o plain.npy");
  CHECK(read("y.npy") == read("plain.npy"));

  const std::string backward = "run rms_norm x.npy w.npy x.npy ", flags = " --backward --scalars 0" + rounded;
  const std::string gradients = output(backward + flags);
  CHECK(output(backward + "rms.npy --saves" + flags) == gradients);
  save<float>("other.npy", {f32, {3, 1}}, {8, 8, 8});
  CHECK(output(backward + "other.npy --saves" + flags) != gradients);
}

TEST_CASE_FIXTURE(WithOperands, "run tells a weight and a bias from the files that are saved") {
  output("run layer_norm x.npy w.npy b.npy --saves -o y.npy -o s0.npy -o s1.npy -o s2.npy");
  const std::string backward = "run layer_norm x.npy w.npy b.npy x.npy ";
  CHECK(
      output(backward + "s0.npy s1.npy s2.npy --saves --backward" + rounded).ends_with("[5, 5]\n[-1, 5]\n"));
}

TEST_CASE_FIXTURE(WithOperands, "what a function cannot take is refused") {
  check_refused("run group_norm x.npy", {"groups"});
  check_refused("run softmax x.npy w.npy", {"softmax", "input"});
  check_refused("run cross_entropy x.npy t.npy --reduction most", {"none, sum or mean"});
  check_refused("run sum x.npy --backward", {"sum_backward", "2 input"});
  check_refused("run sum x.npy --saves", {"fused function"});
  check_refused("run rms_norm x.npy x.npy --saves --backward", {"rms_norm_backward", "input"});
  check_refused("check group_norm", {"fused function"});
}

TEST_CASE_FIXTURE(Sandbox, "dump derives a function's other inputs from one shape") {
  for (const std::string function :
       {"softmax --backward", "rms_norm --weight --residual --backward", "layer_norm --weight --bias",
        "group_norm --groups 2 --weight --bias --backward", "cross_entropy --weight --backward",
        "cross_entropy --reduction mean", "quantize --block 32 --out-dtype i8"}) {
    CHECK_FALSE(
        output("dump " + function + " --dtype bf16 --shape 8x6x64 --target sm_90 --stage plan").empty());
  }
}

TEST_CASE_FIXTURE(Sandbox, "dump and tune derive the saved tensors") {
  const auto kernels = [&](const std::string& request) {
    return output("dump " + request + " --dtype bf16 --shape 8x6x64 --target sm_90");
  };
  for (const std::string function :
       {"softmax", "log_softmax --axes 0,2", "rms_norm --weight --residual", "layer_norm --weight --bias",
        "group_norm --groups 2 --weight --bias --strides 384,1,6", "cross_entropy --weight"}) {
    CAPTURE(function);
    CHECK(kernels(function + " --saves") != kernels(function));
    CHECK(kernels(function + " --saves --backward") != kernels(function + " --backward"));
  }
  const std::string listed = "dump rms_norm --weight --saves --backward --shape 8x64 --target sm_90 --dtype ";
  CHECK(output(listed + "bf16,bf16,bf16,f32") == output(listed + "bf16"));

  const std::string tune = "tune rms_norm --saves --dtype f32 --shape 4x16 --device cpu";
  CHECK(contains(output(tune), "winner  fused"));
  CHECK(contains(output(tune + " --backward"), "winner  fused"));
}

TEST_CASE("bench times a derivative with its saved outputs, and does not count their bytes") {
  const std::vector<bench::Case> cases = bench::select_families(bench::parse_cases(small_cases, "cases.tsv"),
                                                                std::vector<std::string>{"backward"});
  bench::Bench bench(open_device("sim"), cases, {.strategy = "inferred"});
  for (const bench::Case& each : cases) {
    CAPTURE(each.origin);
    CHECK(bench::request_of(each, "").inputs.size() > bench::inputs_of(each).size());
    const bench::Measurement measurement = bench.measure(each);
    CHECK_MESSAGE(measurement.chosen.verdict == bench::Verdict::Ok, measurement.chosen.reason);
    // Each of x, dy and dx has 350 elements of bf16.
    if (each.operation == "softmax") CHECK(measurement.bytes == 3 * 350 * 2);
  }
}

TEST_CASE("the reference takes a function's results, and sees a change in the last of any output") {
  Device& cpu = open_device("cpu");
  const std::vector<bench::Case> cases = bench::parse_cases(small_cases, "cases.tsv");
  bench::Inputs inputs(cpu, cases);
  for (const bench::Case& each : cases) {
    CAPTURE(each.origin);
    const Reduction reduction(cpu, bench::request_of(each, "inferred"));
    const bench::Inputs::Addresses addresses = inputs.find(each);
    const io::Outputs outputs(cpu, reduction.outputs());
    const bench::Arguments arguments(cpu, each, addresses.device);
    outputs.compute(reduction, arguments.addresses());
    const bench::Judge whole = bench::make_judge(each, addresses, reduction.outputs());
    CHECK_FALSE(whole.is_sample);
    CHECK(whole.mismatch(outputs.read()).value_or("").empty());

    const bench::Judge sample = bench::make_judge(each, addresses, reduction.outputs(), 1);
    CHECK(sample.is_sample);
    for (std::size_t i = 0; i < reduction.outputs().size(); ++i) {
      io::Outputs::Contents changed = outputs.read();
      changed[i].back() ^= 0x40;
      CHECK(sample.mismatch(changed).has_value());
    }
  }
}

TEST_CASE("the limit's copy reads every line of its sources, and writes every line of the last part") {
  for (const char* name : {"cpu", "sim"}) {
    Device& device = open_device(name);
    constexpr std::size_t part = 37 * 512;
    for (const StreamingShape& shape : streaming_shapes(device.info())) {
      std::vector<char> bytes(3 * part);
      for (std::size_t i = 0; i < 2 * part; ++i) bytes[i] = static_cast<char>(i % 101);
      const Memory memory(device, bytes.size());
      device.upload(memory.data(), bytes.data(), bytes.size());
      bench::StreamingCopy(device, shape, 2).run(memory.data(), memory.bytes());
      for (std::size_t i = 0; i < part; ++i)
        bytes[2 * part + i] = static_cast<char>(bytes[i] ^ bytes[part + i]);
      CHECK(memory.read<char>() == bytes);
    }
  }
}

}  // namespace cubefold::test

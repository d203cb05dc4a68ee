// Fused functions on the command line.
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

  template <class T>
  void save(const std::string& name, const TensorSpec& spec, const std::vector<T>& values) const {
    write(name, io::npy_header(spec) + bytes_of(values));
  }
};

// So that results are whole numbers.
const std::string rounded = " --out-dtype bf16";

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

TEST_CASE_FIXTURE(WithOperands, "what a function cannot take is refused") {
  check_refused("run group_norm x.npy", {"groups"});
  check_refused("run softmax x.npy w.npy", {"softmax", "input"});
  check_refused("run cross_entropy x.npy t.npy --reduction most", {"none, sum or mean"});
  check_refused("run sum x.npy --backward", {"fused function"});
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

}  // namespace cubefold::test

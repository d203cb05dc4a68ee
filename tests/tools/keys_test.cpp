// Reductions by key, grouping and gathering on the command line.
#include "io/npy.h"
#include "tools/sandbox.h"

#include <doctest/doctest.h>

#include <cmath>

namespace cubefold::test {
namespace {

/// Holds x.npy, the f32 tensor [[1, 2], [3, 4], [5, 6], [7, 8]], and other inputs that fit it.
struct WithKeys : Sandbox {
  WithKeys() {
    save<float>("x.npy", {f32, {4, 2}}, {1, 2, 3, 4, 5, 6, 7, 8});
    save<std::int32_t>("keys.npy", {i32, {4}}, {2, 0, -1, 2});
    save<std::int64_t>("rows.npy", {i64, {4}}, {3, 3, 0, 1});
    save<float>("weights.npy", {f32, {4}}, {1, 2, 3, -1});
    save<std::int64_t>("bad.npy", {i64, {4}}, {0, 77, 0, 1});
  }
};

}  // namespace

TEST_CASE_FIXTURE(WithKeys, "run reduces by key, along the first axis or the one named") {
  CHECK(output("run mean x.npy --keys keys.npy --size 3 --fill -1") == "[[3, 4],\n [-1, -1],\n [4, 5]]\n");
  CHECK(output("run argmax x.npy --keys keys.npy --size 3 --fill 9") == "[[1, 1],\n [-1, -1],\n [3, 3]]\n");
  save<std::int64_t>("columns.npy", {i64, {2}}, {1, 1});
  CHECK(output("run sum x.npy --axes 1 --keys columns.npy --size 2") ==
        "[[0, 3],\n [0, 7],\n [0, 11],\n [0, 15]]\n");
}

TEST_CASE_FIXTURE(WithKeys, "a max by key keeps NaN, and a bf16 sum keeps growing") {
  save<float>("x.npy", {f32, {4}}, {NAN, 2, -6, -4});
  save<std::int32_t>("keys.npy", {i32, {4}}, {1, 1, 0, 0});
  CHECK(output("run max x.npy --keys keys.npy --size 3 --fill 9") == "[-4, nan, 9]\n");

  constexpr int count = 3072;
  constexpr std::uint16_t one = 0x3F80;
  std::vector<std::int32_t> keys(count);
  for (int i = 0; i < count; ++i) keys[i] = i % 3;
  save("x.npy", {bf16, {count}}, std::vector(count, one));
  save("keys.npy", {i32, {count}}, keys);
  CHECK(output("run sum x.npy --keys keys.npy --size 3") == "[1024, 1024, 1024]\n");
}

TEST_CASE_FIXTURE(WithKeys, "rows are gathered and weighted, by key and in segments") {
  const std::string picked = "run sum x.npy --gather rows.npy --weights weights.npy ";
  CHECK(output(picked + "--keys keys.npy --size 3") == "[[14, 16],\n [0, 0],\n [4, 4]]\n");
  CHECK(output(picked + "--segment-size 2") == "[[21, 24],\n [0, 2]]\n");

  // The offsets cut the indices, of which there are more than rows.
  save<std::int32_t>("rows.npy", {i32, {6}}, {0, 0, 1, 1, 2, 2});
  save<std::int32_t>("offsets.npy", {i32, {3}}, {0, 0, 6});
  CHECK(output("run mean x.npy --gather rows.npy --offsets offsets.npy --fill 0") == "[[0, 0],\n [3, 4]]\n");
  check_refused("run mean x.npy --gather keys.npy --offsets offsets.npy", {"6"});
}

TEST_CASE_FIXTURE(WithKeys, "the files that group saves stand for the keys") {
  CHECK(output("run group keys.npy --size 3") == "[1, 0, 3, 2]\n[0, 1, 1, 3]\n");
  output("run group keys.npy --size 3 -o positions.npy -o offsets.npy");
  CHECK(output("run sum x.npy --keys positions.npy --key-offsets offsets.npy --size 3") ==
        output("run sum x.npy --keys keys.npy --size 3"));
}

TEST_CASE_FIXTURE(WithKeys, "run folds into the tensor of a file, and leaves that file alone") {
  save<float>("start.npy", {f32, {3, 2}}, {10, 0, 30, 40, 0, 60});
  const std::string file = read("start.npy"), call = "run max x.npy --keys keys.npy --size 3 --into ";
  CHECK(output(call + "start.npy") == "[[10, 4],\n [30, 40],\n [7, 60]]\n");
  CHECK(read("start.npy") == file);
  write("f.npy", std::string(file).replace(file.find("False"), 5, "True "));
  check_refused(call + "f.npy", {"Fortran"});
  check_refused(call + "x.npy", {"shape"});
}

TEST_CASE_FIXTURE(WithKeys, "a bad key or index is named, and no file is written") {
  const std::string before = listing();
  for (const std::string device : {"cpu", "sim"}) {
    const std::string rest = " --size 3 -o y.npy --device " + device;
    check_refused("run sum x.npy --keys bad.npy" + rest, {"key", "77"});
    check_refused("run sum x.npy --keys keys.npy --gather bad.npy" + rest, {"gather", "77"});
    check_refused("run group bad.npy" + rest, {"key", "77"});
  }
  CHECK(listing() == before);
}

TEST_CASE_FIXTURE(WithKeys, "dump and tune invent keys, indices and weights") {
  const std::string rows = " --dtype f32 --shape 4096x8", plan = " --target sm_90 --stage plan";
  CHECK(output("dump mean --size 10 --key-dtype i32 --fill 0" + rows + plan).starts_with("keys-"));
  CHECK(contains(output("dump sum --size 10 --grouped --into" + rows + plan), "grouped already"));
  CHECK(contains(output("dump sum --segments 5 --gather 99 --weights" + rows + plan), "from 4096 rows"));
  CHECK(
      contains(output("dump group --size 10 --dtype i32 --shape 4096 --target sm_90 --stage asm"), ".entry"));
  CHECK(contains(output("tune sum --size 10 --device cpu" + rows), "winner  keys-"));
  CHECK(contains(output("tune sum --size 10 --gather 99 --weights --device cpu" + rows), "winner  keys-"));
  CHECK(contains(output("tune sum --size 10 --grouped --device cpu" + rows), "winner  segments-"));
  CHECK(contains(output("tune sum --segments 5 --gather 99 --device cpu" + rows), "winner  segments-"));
}

TEST_CASE_FIXTURE(WithKeys, "flags for keys that do not go together are refused") {
  check_refused("run sum x.npy --keys keys.npy", {"--keys", "--size"});
  check_refused("run sum x.npy --size 3", {"--keys", "--size"});
  check_refused("run group keys.npy", {"--size"});
  check_refused("run sum x.npy --keys keys.npy --size=-1", {"--size", "-1"});
  check_refused("run sum x.npy --keys weights.npy --size 3", {"keys", "f32"});
  check_refused("run sum x.npy --keys keys.npy --size 3 --segment-size 2", {"keys and segments"});
  check_refused("run sum x.npy --gather rows.npy", {"segments and keys"});
  check_refused("dump sum --dtype f32 --shape 8 --segments 2 --gather=-1", {"--gather", "-1"});
  check_refused("dump softmax --dtype f32 --shape 8 --size 3", {"fused function"});
  check_refused("tune cases.tsv --size 3 --device cpu", {"list of cases"});
  check_refused("check group", {"sorts keys"});
}

}  // namespace cubefold::test

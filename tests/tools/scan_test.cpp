// Scans on the command line.
#include "io/npy.h"
#include "tools/sandbox.h"

#include <doctest/doctest.h>

namespace cubefold::test {
namespace {

/// Holds x.npy, the f32 tensor [[1, 2, 3], [4, 5, 6]], and other inputs that fit it.
struct WithRows : Sandbox {
  WithRows() {
    save<float>("x.npy", {f32, {2, 3}}, {1, 2, 3, 4, 5, 6});
    save<float>("a.npy", {f32, {3}}, {2, 3, 4});
    save<std::int64_t>("offsets.npy", {i64, {3}}, {0, 1, 3});
  }
};

}  // namespace

TEST_CASE_FIXTURE(WithRows, "run scans the first axis or the one named, from either end") {
  CHECK(output("run sum x.npy --scan") == "[[1, 2, 3],\n [5, 7, 9]]\n");
  CHECK(output("run sum x.npy --axes 1 --scan") == "[[1, 3, 6],\n [4, 9, 15]]\n");
  CHECK(output("run sum x.npy --axes 1 --scan --reverse") == "[[6, 5, 3],\n [15, 11, 6]]\n");
  CHECK(output("run prod x.npy --axes 1 --scan --exclusive") == "[[1, 1, 2],\n [1, 4, 20]]\n");
  CHECK(output("run sum x.npy --axes 1 --scan --reverse --exclusive") == "[[5, 3, 0],\n [11, 6, 0]]\n");
}

TEST_CASE_FIXTURE(WithRows, "a scan restarts at offsets or after a size") {
  CHECK(output("run sum x.npy --axes 1 --scan --offsets offsets.npy") == "[[1, 2, 5],\n [4, 5, 11]]\n");
  CHECK(output("run sum x.npy --axes 1 --scan --segment-size 2") == "[[1, 3, 3],\n [4, 9, 6]]\n");
  check_refused("run sum x.npy --axes 0 --scan --offsets offsets.npy", {"3"});
}

TEST_CASE_FIXTURE(WithRows, "recurrence takes two files, as a scan or as a reduction") {
  CHECK(output("run recurrence a.npy x.npy --axes 1 --scan") == "[[1, 5, 23],\n [4, 17, 74]]\n");
  CHECK(output("run recurrence a.npy x.npy --axes 1 --scan --reverse") == "[[23, 11, 3],\n [50, 23, 6]]\n");
  CHECK(output("run recurrence a.npy x.npy --axes 1") == "[[23],\n [74]]\n");
  check_refused("run recurrence x.npy --scan", {"2 input"});
}

TEST_CASE_FIXTURE(WithRows, "a scan of a file in Fortran order saves values and indices in C order") {
  std::string file = read("x.npy");
  write("f.npy", file.replace(file.find("False"), 5, "True "));  // [[1, 3, 5], [2, 4, 6]]
  output("run max f.npy --axes 1 --scan -o values.npy --indices indices.npy");
  CHECK(read("values.npy") == io::npy_header({f32, {2, 3}}) + bytes_of<float>({1, 3, 5, 2, 4, 6}));
  CHECK(read("indices.npy") == io::npy_header({i64, {2, 3}}) + bytes_of<std::int64_t>({0, 1, 2, 0, 1, 2}));
}

TEST_CASE_FIXTURE(WithRows, "dump and tune take a scan") {
  const std::string rows = " --scan --dtype f32 --shape 64x512 --axes 1";
  const std::string plan = output("dump recurrence --reverse --exclusive --target sm_90 --stage plan" + rows);
  CHECK(plan.starts_with("scan-"));
  CHECK(contains(plan, "exclusive, in reverse"));
  CHECK(contains(output("dump sum --segments 5 --target sm_90 --stage asm" + rows), ".entry"));
  CHECK(contains(output("tune sum --device cpu" + rows), "winner  scan-"));
  CHECK(contains(output("tune recurrence --segments 5 --device cpu" + rows), "winner  scan-"));
}

TEST_CASE_FIXTURE(WithRows, "what a scan cannot do is refused") {
  check_refused("run sum x.npy --reverse", {"--reverse", "--scan"});
  check_refused("dump sum --dtype f32 --shape 8 --exclusive", {"--exclusive", "--scan"});
  check_refused("run sum x.npy --scan --axes 0,1", {"one axis"});
  check_refused("run softmax x.npy --scan", {"fused function"});
  check_refused("run sum x.npy --scan --begins offsets.npy --ends offsets.npy", {"begins and ends"});
  check_refused("tune cases.tsv --scan --device cpu", {"list of cases"});
}

}  // namespace cubefold::test

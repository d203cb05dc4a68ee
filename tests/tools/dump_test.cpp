// What `cubefold dump` saves is read back: by `dump` itself, and by each target's assembler.
#include <cubefold/runtime/device.h>

#include "tools/sandbox.h"

#include <doctest/doctest.h>

namespace cubefold::test {
namespace {

/// A plan for these has two kernels.
const std::string segments = "dump sum --dtype f32 --shape 100000 --segments 500";

struct WithAssembler : Sandbox {
  /// Tries a plan's two kernels, and a file that has each of them twice.
  void check_assembles(const std::string& target, const std::string& assembler) const {
    output(segments + " --stage asm -o two.s --target " + target);
    const std::string ir = output(segments + " --target " + target);
    write("four.ir", ir + ir);
    output("dump four.ir --stage asm -o four.s --target " + target);
    for (const std::string file : {"two.s", "four.s"}) {
      const Outcome outcome = shell(assembler + " -o kernels.o " + file);
      REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
      CHECK(contains(read("kernels.o"), "cubefold_sum_f32_segments_merge"));
    }
    CHECK(contains(read("kernels.o"), "cubefold_3_sum_f32_segments_merge"));
  }
};

}  // namespace

TEST_CASE_FIXTURE(WithAssembler,
                  "the assembly of several kernels is one file for the CPU and for AMD's GPUs") {
  check_assembles("cpu", "as");
  check_assembles("gfx942", "'" CUBEFOLD_LLVM_MC "' -triple amdgcn-amd-amdhsa -mcpu gfx942 -filetype obj");
}

#ifdef CUBEFOLD_PTXAS
TEST_CASE_FIXTURE(WithAssembler, "ptxas reads the PTX of several kernels" * doctest::test_suite("ptxas")) {
  check_assembles("sm_90", "'" CUBEFOLD_PTXAS "' -arch sm_90");
}

TEST_CASE_FIXTURE(Sandbox, "ptxas reads the conversions of fp8" * doctest::test_suite("ptxas")) {
  for (const std::string type : {"f8e4m3", "f8e5m2"}) {
    for (const std::string target : {"sm_80", "sm_90"}) {
      output("dump max --shape 1024x4096 --axes 0 --stage asm -o max.s --dtype " + type + " --target " +
             target);
      const Outcome outcome = shell("'" CUBEFOLD_PTXAS "' -o max.o max.s -arch " + target);
      CHECK_MESSAGE(outcome.status == 0, outcome.err);
    }
  }
}
#endif

TEST_CASE_FIXTURE(Sandbox, "an IR file is compiled for the target that it was dumped for") {
  for (const std::string target : {"sm_80", "gfx942", "cpu"}) {
    output(segments + " -o sum.ir --target " + target);
    CHECK(output("dump sum.ir --stage asm") == output(segments + " --stage asm --target " + target));
  }
  output(segments + " -o sum.ir --target sm_80");
  CHECK(contains(output("dump sum.ir --stage asm --target sm_90"), ".target sm_90"));
  write("typo.ir", "# cubefold target: sm80\n" + read("sum.ir").substr(read("sum.ir").find('\n')));
  check_refused("dump typo.ir", {"typo.ir", "sm80"});
}

TEST_CASE_FIXTURE(Sandbox,
                  "an IR file that names no target is compiled for the CPU only if that is plainly meant") {
  const auto kernel = [](const std::string& units) {
    return "cubefold ir 1\nkernel \"nothing\" cube_dim " + units + "\nend\n";
  };
  write("one.ir", kernel("1"));
  write("many.ir", kernel("256"));
  CHECK(contains(output("dump one.ir --stage asm"), "cubefold_nothing"));
  CHECK(output("dump many.ir") == kernel("256"));
  CHECK(contains(output("dump many.ir --stage asm --target cpu"), "cubefold_nothing"));
  if (const Target& best = best_device().info().target; best.is_gpu()) {
    CHECK(output("dump many.ir --stage asm") == output("dump many.ir --stage asm --target " + best.name));
  } else {
    check_refused("dump many.ir --stage asm", {"many.ir", "256 units", "--target"});
  }
}

}  // namespace cubefold::test

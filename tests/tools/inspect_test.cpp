// Code beside its source, the resources of kernels, and what bounds a winner.
#include <cubefold/codegen/nvidia_tools.h>
#include <cubefold/ir/dsl.h>
#include <cubefold/ir/lines.h>
#include <cubefold/ir/text.h>
#include <cubefold/reduce/api/inspect/bound.h>
#include <cubefold/reduce/explain.h>
#include <cubefold/reduce/inspect.h>
#include <cubefold/reduce/text.h>

#include "support/devices.h"
#include "support/environment.h"
#include "support/errors.h"
#include "tools/sandbox.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <regex>

namespace cubefold::test {
namespace {

/// The file's name and its lines hold what an assembler's comment or string might trip on.
const std::string author_file = "cu\"bé .L1.py";
const std::string author_source =
    "def lift(x):\n    y = x * x  # é /* \"\n    return sqrt(y)\ncombine = a + b\n";
constexpr std::string_view operation_text = R"(cubefold operation 1
file "cu\x22bé .L1.py"
instruction "roots" inputs 1 results value
  identity
    gives 0
  lift %x %index
    %y = mul %x %x at 2
    %z = sqrt %y at 3
    gives %z
  combine %a %b
    %sum = add %a %b at 4
    gives %sum
  finish %sum %count
    gives %sum
end
)";

struct WithAuthor : Sandbox {
  WithAuthor() {
    write(author_file, author_source);
    write("roots.op", operation_text);
  }
  std::string roots = " roots --load roots.op --dtype f32 --shape 4x300000 --axes 1";
};

/// Whether the instruction is among the lines that the listing puts down to that source.
bool has_made(const std::string& listing, std::string_view source, std::string_view instruction) {
  bool is_in_run = false;
  for (const std::string_view line : lines_of(listing)) {
    if (contains(line, " >>> ") || contains(line, ".cpp:") || line.ends_with("no one line")) {
      is_in_run = line.ends_with(source);
    } else if (is_in_run && contains(line, instruction)) {
      return true;
    }
  }
  return false;
}

std::string without_comments(const std::string& listing) {
  static const std::regex comment(R"(  +(#|;|//) (\[\w+\] )?(\S+:\d+|no one line)$)");
  std::string code;
  for (const std::string_view line : lines_of(listing)) {
    if (!contains(line, " >>> ")) code += std::regex_replace(std::string(line), comment, "") + '\n';
  }
  return code;
}

std::vector<std::string> instructions(const std::string& assembly) {
  std::vector<std::string> found;
  for (const std::string_view line : lines_of(assembly)) {
    if (line.starts_with('\t') && !trimmed(line).starts_with('.')) found.emplace_back(line);
  }
  return found;
}

/// One for each family of routines.
std::vector<Request> varied_requests() {
  const TensorSpec rows{f32, {64, 4096}}, vector{f32, {100'000}};
  return {{ops::argmax(), {rows}, {.axes = Axes{1}}},
          {find_operation("softmax"), {rows}},
          {ops::sum(), {vector}, {.scan = Scan{}}},
          {ops::sum(), {vector, {i64, {501}}}, {.segments = Segments{Segments::Form::Offsets}}},
          {ops::sum(), {vector, {i64, {100'000}}}, {.keys = Keys{50}}}};
}

/// It keeps so many sums at once, and declares 4,000 bytes of shared memory.
Kernel hungry_kernel(int sums) {
  return trace("hungry", CubeDim{1024}, [&] {
    const Buffer data = buffer("data", f32), shared = shared_array(f32, 1000);
    std::vector<Variable> totals;
    for (int i = 0; i < sums; ++i) totals.emplace_back(constant(f32, i));
    for_range(0, cast(u32, data.load(0)), 1, [&](const Value& step) {
      const Value x = data.load(step + unit_pos());
      for (const Variable& total : totals) total.set(fma(total.get(), x, x));
    });
    for (int i = 0; i < sums; ++i) shared.store(unit_pos() % 100 + i, totals[i].get());
    data.store(unit_pos(), shared.load(unit_pos() % 1000));
  });
}

void check_resources(const Target& target) {
  const Resources few = resources_of(hungry_kernel(4), target),
                  many = resources_of(hungry_kernel(300), target);
  CHECK(few.shared_bytes == 4000);
  CHECK(few.spilled_bytes == 0);
  CHECK(many.spilled_bytes > 0);
  if (!target.is_gpu()) return;
  CHECK((few.registers >= 4 && few.registers <= 32 && many.registers > 32));
  CHECK(few.resident_units == 1024 * (few.most_units / 1024));
  CHECK(many.resident_units == 1024);
}

}  // namespace

TEST_CASE_FIXTURE(WithAuthor, "each stage shows an author's line above the code that it made") {
  struct Expected {
    std::string flags, root, sum;
  };
  for (const auto& [flags, root, sum] : {Expected{"sm_90 --stage ir", "sqrt", "add"},
                                         {"sm_90 --stage llvm", "sqrt", "fadd"},
                                         {"sm_90 --stage asm", "sqrt", "add"},
                                         {"gfx942 --stage llvm", "sqrt", "fadd"},
                                         {"gfx942 --stage asm", "v_sqrt", "add_f32"},
                                         {"cpu --stage asm", "sqrt", "add"}}) {
    CAPTURE(flags);
    const std::string listing = output("dump" + roots + " --source --target " + flags);
    CHECK(has_made(listing, " .L1.py:3    return sqrt(y)", root));
    CHECK(has_made(listing, " .L1.py:4    combine = a + b", sum));
    CHECK(!has_made(listing, " .L1.py:4    combine = a + b", root));
    for (const char* words : {">>> [lift] cu\"b", ">>> [combine] cu\"b", "[load] reduce/blocks/", "[store] "})
      CHECK_MESSAGE(contains(listing, words), words);
    CHECK(!contains(listing, ">>> [load]"));
    CHECK(without_comments(listing) == output("dump" + roots + " --target " + flags));
  }
}

TEST_CASE_FIXTURE(WithAuthor, "a listing is read back by dump and by the assemblers") {
  output("dump" + roots + " --source --target sm_90 -o roots.ir");
  CHECK(output("dump roots.ir") == output("dump" + roots + " --target sm_90"));
  output("dump" + roots + " --source --stage asm --target cpu -o cpu.s");
  output("dump" + roots + " --source --stage asm --target gfx942 -o amd.s");
  CHECK(shell("as -o cpu.o cpu.s").status == 0);
  CHECK(shell("'" CUBEFOLD_LLVM_MC "' -triple amdgcn-amd-amdhsa -mcpu gfx942 -filetype obj -o amd.o amd.s")
            .status == 0);
}

TEST_CASE("a caller may give the source's lines, and without any they are only named") {
  const Request request{parse_operation(operation_text), {{f32, {4, 4096}}}};
  const DeviceInfo gpu = typical_device(parse_target("sm_90"));
  CHECK(contains(dump(gpu, request, {.source = true}), " .L1.py:3\n"));
  const auto lines = [](const std::string& file, std::uint32_t line) {
    return file == author_file ? fmt::format("  cell line {}\nend\n", line) : "";
  };
  const std::string listing = dump(gpu, request, {.source = true, .source_lines = lines});
  CHECK(contains(listing, ".py:3    cell line 3\\x0aend\n"));
  CHECK(parse_dump(listing).kernels == explain(gpu, request).kernels);
}

TEST_CASE("a C++ author's lines are shown") {
  const Kernel kernel = trace("mine", CubeDim{1}, [] { buffer("to", u32).store(0, cube_pos() * 12'345); });
  CHECK(contains(dump({{kernel}, parse_target("sm_90")}, {.stage = "asm", .source = true}),
                 fmt::format("inspect_test.cpp:{}", __LINE__ - 2)));
}

TEST_CASE(
    "in every routine, an operation's lines have a stage, and line information changes no instruction") {
  for (const char* name : {"sm_90", "gfx942", "cpu"}) {
    const DeviceInfo device = typical_device(parse_target(name));
    for (const Request& request : varied_requests()) {
      const Kernel kernel = explain(device, request).kernels.back();
      INFO(device.name, " ", kernel.name);
      const std::string noted = compile(kernel, device.target, Stage::Assembly, Notes::Lines);
      CHECK(contains(noted, "\t.loc\t"));
      CHECK(!contains(noted, ", debug"));
      CHECK(instructions(noted) == instructions(compile(kernel, device.target, Stage::Assembly)));
      const std::string listing = dump(device, request, {.source = true});
      CHECK((contains(listing, "[load]") && contains(listing, "[store]") && contains(listing, ">>> [")));
      CHECK(!contains(listing, ">>> reduce/operation/functions"));
    }
  }
}

TEST_CASE("parameters keep their names, whatever those hold") {
  const Kernel kernel = trace("named", CubeDim{1}, [] {
    const Value rows = scalar("rows", u32);
    const Value odd = scalar(std::string("a \"b\"\n\0", 7), u32);
    buffer("rows", u32).store(rows, odd);
  });
  const Target target = parse_target("sm_90");
  CHECK(contains(compile(kernel, target, Stage::Llvm), "(i32 %rows, i32 %a__b___, ptr addrspace(1) %rows1)"));
  for (const char* name : {"[param_0_rows]", "[param_1_a__b___]", "[param_2_rows]"})
    CHECK(contains(compile(kernel, target), name));
}

TEST_CASE_FIXTURE(WithAuthor, "each kernel is written to a file of its own, whatever its name holds") {
  write(
      "two.ir",
      "cubefold ir 1\nkernel \"../a b\" cube_dim 1\nend\ncubefold ir 1\nkernel \"../a b\" cube_dim 2\nend\n");
  CHECK(output("dump two.ir --target sm_90 --stage asm -o out/ptx/") ==
        "out/ptx/0_cubefold____a_b.ptx\nout/ptx/1_cubefold____a_b.ptx\n");
  CHECK(read("out/ptx/1_cubefold____a_b.ptx") == output("dump two.ir --target sm_90 --stage asm --kernel 1"));
  CHECK(output("dump two.ir --target gfx942 --stage object --kernel 1 -o out/") ==
        "out/1_cubefold____a_b.hsaco\n");
  check_refused("dump two.ir -o two.ir/", {"two.ir/"});
  check_refused("dump" + roots + " --stage plan -o out/", {"plan"});
}

TEST_CASE_FIXTURE(WithAuthor, "what cannot be shown is refused with the reason") {
  output("dump" + roots + " --target cpu -o roots.ir");
  check_refused("dump roots.ir --source", {"no source lines"});
  check_refused("dump" + roots + " --source --stage resources", {"resources", "asm"});
  check_refused("dump" + roots + " --target gfx942 --stage sass", {"NVIDIA", "gfx942"});
  check_refused("dump" + roots + " --target sim --stage resources", {"interprets"});
  const Setting path("PATH", "/nowhere"), toolkit("CUDA_HOME", "/neither");
  check_error(ErrorCode::Unsupported, {"nvdisasm", "PATH", "/neither/bin"},
              [] { run_nvdisasm("", Notes::None); });
  check_error(ErrorCode::Unsupported, {"ptxas", "PATH", "/neither/bin"},
              [] { run_ptxas(hungry_kernel(1), parse_target("sm_90"), Notes::None); });
}

TEST_CASE_FIXTURE(WithAuthor, "kernels with line information have cache entries of their own") {
  const CacheFolder cache;
  save<float>("x.npy", {f32, {2}}, {-1, 2});
  const Setting log("CUBEFOLD_LOG", "1"), folder("CUBEFOLD_DUMP_DIR", "kept");
  const auto compiles = [&](const char* wanted) {
    const Setting lines("CUBEFOLD_LINE_INFO", wanted);
    const Outcome outcome = run("run roots --load roots.op x.npy --device cpu");
    CHECK(outcome.out == "[3]\n");
    return contains(outcome.err, "compiled");
  };
  CHECK(compiles("0"));
  CHECK(shell("grep -q L1.py kept/*.o").status != 0);
  CHECK(compiles("1"));
  CHECK(shell("grep -q L1.py kept/*.o").status == 0);
  CHECK((!compiles("1") && !compiles("")));
  const Setting lines("CUBEFOLD_LINE_INFO", "yes");
  check_refused("run roots --load roots.op x.npy --device cpu", {"CUBEFOLD_LINE_INFO", "yes"});
}

TEST_CASE("AMD's metadata and the CPU's assembly tell a kernel's resources") {
  check_resources(parse_target("gfx942"));
  check_resources(parse_target("cpu"));
}

#ifdef CUBEFOLD_PTXAS
TEST_SUITE("ptxas") {
  TEST_CASE_FIXTURE(WithAuthor, "ptxas tells a kernel's resources") {
    check_resources(parse_target("sm_80"));
    const std::string text = output("dump" + roots + " --target sm_80 --stage resources");
    for (const char* words :
         {"kernel 0   roots_f32", "\nregisters  ", "\nspills     0 bytes", "\noccupancy  "})
      CHECK_MESSAGE(contains(text, words), text);
  }

  TEST_CASE_FIXTURE(WithAuthor, "ptxas reads a listing, and keeps line information") {
    output("dump" + roots + " --source --stage asm --target sm_90 -o roots.ptx");
    const Outcome outcome = shell("'" CUBEFOLD_PTXAS "' -arch sm_90 -o roots.o roots.ptx");
    CHECK_MESSAGE(outcome.status == 0, outcome.err);
    const DeviceInfo gpu = typical_device(parse_target("sm_90"));
    const Kernel kernel = explain(gpu, {parse_operation(operation_text), {{f32, {4, 4096}}}}).kernels[0];
    CHECK(contains(run_ptxas(kernel, gpu.target, Notes::Lines).cubin, "L1.py"));
    CHECK(!contains(run_ptxas(kernel, gpu.target, Notes::None).cubin, "L1.py"));
  }
}

#ifdef CUBEFOLD_NVDISASM
TEST_CASE_FIXTURE(WithAuthor, "SASS is shown beside its source" * doctest::test_suite("nvdisasm")) {
  const std::string sass = "dump" + roots + " --target sm_90 --stage sass";
  const std::string listing = output(sass + " --source");
  CHECK(has_made(listing, " .L1.py:4    combine = a + b", "FADD"));
  CHECK(without_comments(listing) == output(sass));
}
#endif
#endif

TEST_CASE("a line's arithmetic is counted for each byte, once however often the loops repeat it") {
  const Operation roots = parse_operation(operation_text);
  for (const std::int64_t length : {4096, 1'000'003}) {
    const DeviceInfo gpu = typical_device(parse_target("sm_90"));
    const Kernel kernel = explain(gpu, {roots, {{f32, {2048, length}}}, {.axes = Axes{1}}}).kernels[0];
    const std::vector<LineWork> work = count_work(std::array{InputReader{&kernel, 0}}, gpu.target);
    REQUIRE(!work.empty());
    CHECK(work[0].origin.where.line() == 3);
    CHECK(work[0].operations == 8.0 / 4);  // a root counts as 8 for each f32
    const auto is_square = [](const LineWork& each) { return each.origin.where.line() == 2; };
    const auto square = std::ranges::find_if(work, is_square);
    CHECK((square != work.end() && square->operations == 1.0 / 4));
  }
}

TEST_CASE("the evidence decides what bounds a winner") {
  const auto bound = [](double microseconds, std::size_t launches, double operations, const Resources& used) {
    return std::string(bound_of({microseconds, 1e6, {100, 4, 1e5}, launches, {{{}, operations}}, used}).name);
  };
  const Resources light{.witness = "", .registers = 32}, heavy{.witness = "", .registers = 200};
  const Resources spilling{.witness = "", .registers = 64, .spilled_bytes = 16};
  CHECK(bound(110, 1, 9, spilling) == "memory");
  CHECK(bound(110, 20, 1, light) == "launches");
  CHECK(bound(300, 1, 20, heavy) == "arithmetic");
  CHECK(bound(300, 1, 20, spilling) == "registers");
  CHECK(bound(300, 1, 1, heavy) == "registers");
  CHECK(bound(300, 1, 1, light) == "memory");
}

TEST_SUITE("device") {
  TEST_CASE("a tuning's report names a bound, and the costliest line") {
    const Request request{parse_operation(operation_text), {{f32, {4, 4096}}}, {.axes = Axes{1}}};
    const TuningReport report = tuning_report(device(), request, [](const std::string&, std::uint32_t line) {
      return fmt::format("line {}", line);
    });
    const auto bound = nlohmann::json::parse(report.json).at("bound");
    CHECK(contains(report.table, "\nbound   by " + bound.at("by").get<std::string>() + ": "));
    CHECK(bound.at("launches") >= 1);
    CHECK(bound.at("operations_per_byte") > 2);
    CHECK(bound.at("lines").at(0).at("text") == "line 3");
    CHECK(bound.at("lines").at(0).at("stage") == "lift");
  }
}

TEST_SUITE("cuda") {
  TEST_CASE("an NVIDIA driver's resources agree with our rule for occupancy") {
    const Target& target = device().info().target;
    check_resources(target);
    for (const Request& request : varied_requests()) {
      for (const Kernel& kernel : explain(device().info(), request).kernels) {
        const Resources told = resources_of(kernel, target);
        Resources worked_out = told;
        work_out_occupancy(worked_out, kernel.cube_dim, target);
        CHECK(told.witness.starts_with("the driver"));
        CHECK_MESSAGE(told.resident_units == worked_out.resident_units, kernel.name);
      }
    }
  }
}

}  // namespace cubefold::test

#include <cubefold/ir/text.h>

#include "ir/harness.h"
#include "support/errors.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <random>

namespace cubefold::test {
namespace {

Kernel every_operation() {
  return trace("every operation", CubeDim{64}, [] {
    const auto keep = [](const Value& value) { private_array(value.type(), 1).store(0, value); };
    const Value n = scalar("n", u32);
    const Value x = input("x", f32).load(n, 4, {.alignment = 16, .count = n, .reuse = Reuse::Streaming});
    const Buffer out = buffer("out", u32), common = shared_array(u32, 7);
    keep(unit_pos() + cube_pos() - cube_count() * plane_dim() / n % mul_hi(n, n));
    keep(fma(min(-x, abs(x)), max(sqrt(x), floor(x)), fast_exp2(x)));
    keep(((n & 1) | (n ^ ~n)) << count_ones(n) >> leading_zeros(n));
    keep(select(n == 1 || n != 2 || n < 3 || n <= 4, cast(u8, x), bitcast(u8, n)));
    keep(concat(std::array{slice(x, 1, 2, 2), splat(lane(x, 0), 3)}));
    keep(ballot(shuffle(n, 1) < shuffle_xor(plane_sum(plane_min(plane_max(n))), 2)));
    out.atomic_add(0, common.atomic_min(1, n, {Order::Acquire, Scope::Cube}));
    out.prefetch(n);
    out.atomic_max(0, out.atomic_exchange(1, n, {Order::Release}));
    out.atomic_compare_exchange(0, n, 2, {Order::AcquireRelease});
    for_range(0, n, 1,
              [&](const Value& i) { if_else(i < 2, [] { plane_barrier(); }, [] { cube_barrier(); }); });
  });
}

const std::string header = "cubefold ir 1\nkernel \"k\" cube_dim 4\n";

/// The body starts on line 3.
void check_refused(const std::string& body, std::initializer_list<std::string_view> words) {
  check_error(ErrorCode::Invalid, words, [&] { parse_kernel(header + body + "\nend\n"); });
}

std::uint64_t parse_constant(const std::string& text) {
  return parse_kernel(header + "%c = constant " + text + "\nend").nodes[0].immediate;
}

}  // namespace

TEST_CASE("a kernel with every opcode reads back from its text") {
  const Kernel kernel = every_operation();
  for (const OpInfo& op : all_ops()) {
    CHECK_MESSAGE(std::ranges::count(kernel.nodes, op.op, &Node::op) > 0, std::string(op.name));
  }
  CHECK(parse_kernel(to_text(kernel)) == kernel);
}

TEST_CASE("the hint of resident cubes reads back, and is written only where it is given") {
  const Kernel hinted = trace("k", CubeDim{128, 6}, [] {});
  CHECK(parse_kernel(to_text(hinted)).resident_cubes == 6);
  CHECK(to_text(trace("k", CubeDim{4}, [] {})) == header + "end\n");
}

TEST_CASE("constants read back to the bit") {
  for (const Type type : element_types) {
    Kernel kernel;
    for (const Bits& some : {edge_values(type), random_bits(type, 2000)}) {
      for (const std::uint64_t bits : some) kernel.nodes.push_back({Op::Constant, type, {}, bits});
    }
    CHECK_MESSAGE(parse_kernel(to_text(kernel)) == kernel, to_string(type));
  }
}

TEST_CASE("names of any bytes read back, and stay on their line") {
  std::string every_byte;
  for (int byte = 0; byte < 256; ++byte) every_byte += static_cast<char>(byte);
  for (const std::string& name : {every_byte, std::string(), std::string("a # \"b\" = %0\nend\\x41\\")}) {
    const Kernel kernel = trace(name, CubeDim{1}, [&] { scalar(name, u8); });
    CHECK(std::ranges::count(to_text(kernel), '\n') == 4);
    CHECK(parse_kernel(to_text(kernel)) == kernel);
  }
}

TEST_CASE("an edited file reads like a clean one") {
  const std::string clean =
      "cubefold ir 1\nkernel \"a # b\" cube_dim 4\n"
      "  %0 = buffer f32x2 \"Data\"\n  %1 = constant f32x2 -inf\n  %2 = unit_pos u32\n"
      "  store %0 %2 %1 align 8 streaming\nend\n";
  const std::string edited =
      "\xEF\xBB\xBF# A comment\r\n\r\nCubefold IR 1\r\nKERNEL \"a # b\"\tCube_Dim 4 # another\r\n"
      "%data=Buffer F32X2 \"Data\"\r\n \t\r\n%größe = constant f32x2 -INF#\r%7 = UNIT_POS u32\n"
      "Store %data  %7 %größe ALIGN 8 Streaming  \r\nEnd";
  CHECK(to_text(parse_kernel(edited)) == clean);
  CHECK(hash(parse_kernel(edited)) == hash(clean));
  CHECK(parse_constant("f16 0X3c00") == parse_constant("f16 1E0"));
  CHECK(parse_constant("i8 -128") == 0x80);
  CHECK(parse_constant("bool TRUE") == 1);
}

TEST_CASE("a text may hold several kernels") {
  const std::vector kernels{every_operation(), trace("empty", CubeDim{1}, [] {})};
  const std::string text = to_text(kernels[0]) + "\xEF\xBB\xBF# the second\n" + to_text(kernels[1]);
  CHECK(parse_kernels(text) == kernels);
  check_error(ErrorCode::Invalid, {"nothing after"}, [&] { parse_kernel(text); });
}

TEST_CASE("a text that is no kernel is refused with the cause") {
  const auto check = [](const std::string& text, std::initializer_list<std::string_view> words) {
    check_error(ErrorCode::Invalid, words, [&] { parse_kernels(text); });
  };
  check("# only this\n", {"no kernel"});
  check("\x93NUMPY\1", {"line 1", "expected 'cubefold ir 1'"});
  check(
      "\xFF\xFE"
      "c",
      {"UTF-16"});
  check("cubefold ir 2\nnew syntax", {"line 1", "version 2", "newer cubefold"});
  check("cubefold ir 1\nkernel \"k\" cube_dim 1025\nend", {"line 2", "1 to 1024 units"});
  check("cubefold ir 1\nkernel \"k\" cube_dim 256 resident 5\nend", {"line 2", "1 to 4, not 5"});
  check(header + "loop\nend\n", {"line 4", "stops before"});
  check(std::string(max_text_bytes + 1, ' '), {"at most 64 MiB"});
}

TEST_CASE("a bad line is refused with its number") {
  check_refused("frobnicate", {"line 3", "an operation", "frobnicate"});
  check_refused("\r\n\r\n%a = unit_pos u33", {"line 5", "unknown type 'u33'"});
  check_refused("%a = unit_pos", {"a type", "end of the line"});
  check_refused("%a unit_pos u32", {"'='"});
  check_refused("unit_pos u32", {"has a result"});
  check_refused("%a = cube_barrier", {"no result"});
  check_refused("cube_barrier now", {"line 3", "the end of the line", "now"});
  check_refused("%a = neg u32 %a", {"\"%a\" is not defined"});
  check_refused("%a = unit_pos u32\n%a = cube_pos u32", {"line 4", "twice"});
  check_refused("%a = unit_pos u32\n%b = scalar u32 \"b\"", {"line 4", "parameters come before"});
  check_refused("%a = scalar u32 a", {"double quotes"});
  check_refused("%a = scalar u32 \"a", {"closing quote"});
  check_refused(R"(%a = scalar u32 "\x4")", {"backslash"});
  check_refused("%a = shared u32 length -1", {"whole number", "length"});
  check_refused("%m = buffer u32 \"m\"\n%i = unit_pos u32\n%a = atomic_add u32 %m %i %i strict",
                {"relaxed, acquire"});
  for (const char* constant :
       {"u8 256", "u8 -1", "i8 128", "i8 -129", "i32 1.5", "f16 1e5", "f32 1,5", "bool 2", "u64 0x"}) {
    check_refused(std::string("%a = constant ") + constant, {"line 3", "a value of"});
  }
}

TEST_CASE("a damaged text is refused in one line, or is a kernel that reads back") {
  const std::string text = to_text(every_operation());
  std::mt19937 random(1);
  for (int round = 0; round < 1000; ++round) {
    std::string damaged = text;
    damaged[random() % text.size()] =
        round % 2 == 0 ? text[random() % text.size()] : static_cast<char>(random());
    try {
      const Kernel kernel = parse_kernel(damaged);
      CHECK(parse_kernel(to_text(kernel)) == kernel);
    } catch (const Error& error) {
      const std::string message = error.what();
      CHECK_MESSAGE((message.starts_with("line ") && message.find_first_of("\r\n") == std::string::npos),
                    message);
    }
  }
}

}  // namespace cubefold::test

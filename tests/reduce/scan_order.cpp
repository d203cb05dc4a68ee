// Scans take each element once and in order, under every routine and layout.
#include <cubefold/reduce/explain.h>
#include <cubefold/reduce/operations.h>

#include "reduce/fingerprint.h"
#include "support/devices.h"
#include "support/trial.h"

#include <doctest/doctest.h>
#include <fmt/format.h>

namespace cubefold::test {
namespace {

TEST_SUITE_BEGIN("device");

/// The starts and the end of the stretches that a scan goes through.
Extents cuts_of(const FusedCall& call, std::int64_t length) {
  Extents cuts{0};
  const std::optional<Segments>& segments = call.request.options.segments;
  if (segments && segments->size > 0) {
    while (cuts.back() + segments->size < length) cuts.push_back(cuts.back() + segments->size);
  } else if (segments) {
    const std::vector<Numbers> inputs = call.inputs();
    for (const double offset : inputs.back()) cuts.push_back(static_cast<std::int64_t>(offset));
  }
  cuts.push_back(length);
  return cuts;
}

Numbers serial_scan(const FusedCall& call) {
  const Options& options = call.request.options;
  const Extents& shape = call.request.inputs[0].shape;
  const int axis = options.axes.value()[0];
  const Scan scan = options.scan.value();
  const std::int64_t length = shape[axis], step = element_count({shape.begin() + axis + 1, shape.end()});
  const Extents cuts = cuts_of(call, length);
  const Numbers x = call.inputs()[0];
  Numbers due(x.size());
  for (std::int64_t row = 0; row < std::ssize(x) / length; ++row) {
    for (std::size_t cut = 0; cut + 1 < cuts.size(); ++cut) {
      Fingerprint::Serial state;
      for (std::int64_t i = 0; i < cuts[cut + 1] - cuts[cut]; ++i) {
        const std::int64_t index = scan.reverse ? cuts[cut + 1] - cuts[cut] - 1 - i : i;
        const std::int64_t at = (row / step * length + cuts[cut] + index) * step + row % step;
        if (scan.exclusive) due[at] = state.result();
        state.add(x[at], index + options.first_index);
        if (!scan.exclusive) due[at] = state.result();
      }
    }
  }
  return due;
}

FusedCall scan_of(const TensorSpec& x, int axis, Scan scan = {}) {
  return FusedCall{{fingerprint(), {}, {.axes = Axes{axis}, .scan = scan}}}.with(x, small_number);
}

void check_routines(const FusedCall& call, bool tries_all = true) {
  const TensorSpec& x = call.request.inputs[0];
  const Scan scan = call.request.options.scan.value();
  INFO(to_string(x.type), " ", shape_text(x.shape), " strides ", shape_text(strides_of(x)), " reverse ",
       scan.reverse, " exclusive ", scan.exclusive, " misaligned by ", call.misalignment);
  const Numbers due = serial_scan(call);
  for (const std::string& plan : tries_all ? call.routines() : std::vector<std::string>{"inferred"}) {
    INFO(plan);
    if (!in_sample()) continue;
    check_close(call.run(plan)[0], due, 0);
    if (x.type == u32) check_close(call.run_in_place(plan), due, 0);
  }
}

constexpr std::array<Scan, 4> kinds{{{false, false}, {true, false}, {false, true}, {true, true}}};

TEST_CASE("scan: every routine keeps the order, whatever the strides and the alignment") {
  const std::vector<std::pair<TensorSpec, int>> tensors{{{u32, {5, 1031}}, 1},
                                                        {{u32, {3, 1024}}, 1},
                                                        {{u32, {1300, 3}}, 0},
                                                        {{bf16, {3, 701}}, 1},
                                                        {{u32, {2, 260, 12}}, 1},
                                                        {{u8, {530, 7}}, 0},
                                                        {{u32, {3, 777}, {777, -1}}, 1},
                                                        {{u32, {600, 4}, {-4, -1}}, 0},
                                                        {{u32, {4, 600}, {1300, 2}}, 1},
                                                        {{f64, {3, 600}, {0, 1}}, 1},
                                                        {{u32, {9, 2}}, 1},
                                                        {{u32, {1, 5}}, 0}};
  for (std::size_t turn = 0; const auto& [x, axis] : tensors) {
    for (const std::size_t other : {0, 3}) {
      FusedCall call = scan_of(x, axis, kinds.at(turn % 4 ^ other));
      call.misalignment = static_cast<int>((turn + other) % 3);
      check_routines(call, other == 0 || turn < 3);
    }
    ++turn;
  }
}

TEST_CASE("scan: the usual plan serves every length") {
  for (std::size_t turn = 0;
       const std::int64_t length : {1, 2, 3, 7, 8, 16, 31, 33, 64, 127, 197, 513, 4096, 4099, 20001}) {
    FusedCall call = scan_of({turn % 3 == 0 ? f16 : u32, {3, length}}, 1, rotate(kinds, turn));
    call.request.options.first_index = 5;
    check_routines(call, false);
    ++turn;
    check_routines(scan_of({u32, {length, turn % 2 == 0 ? 2 : 40}}, 0, rotate(kinds, turn)), false);
  }
}

TEST_CASE("scan: parts make a tree of three levels, and tiles make loops within loops") {
  const int plane = device().info().target.plane_dim;
  const std::string sizes = fmt::format("-t{0}-c{0}-v1-u1", plane);
  // A part of the CPU's has many tiles, since parts are of a least size.
  const int tiles = plane == 1 ? 32 : 1;
  const FusedCall call = scan_of({u32, {1100 * plane * tiles - 3}}, 0);
  const Numbers due = serial_scan(call);
  for (const std::string& rest : {std::string(), fmt::format("-p{}", tiles), fmt::format("-p{}-lag1", tiles),
                                  fmt::format("-p{}-lag9", tiles), std::string("-p70-lag1")}) {
    INFO(rest);
    check_close(call.run_in_place("scan-parallel" + sizes + rest), due, 0);
  }
}

TEST_CASE("scan: each segment starts afresh, and so does what lies before or after the offsets") {
  const Numbers offsets{2, 2, 3, 31, 32, 33, 64, 64, 64, 64, 70, 900, 1024, 1029};
  for (std::size_t turn = 0; const Scan scan : kinds) {
    FusedCall call = turn % 2 == 0 ? scan_of({u32, {2, 1031}}, 1, scan) : scan_of({u32, {1032, 3}}, 0, scan);
    call.request.options.segments = {Segments::Form::Size, rotate(Extents{1, 7, 300, 5000}, turn)};
    check_routines(call, false);
    call.request.options.segments = Segments{};
    call.with({turn < 2 ? i64 : i32, {std::ssize(offsets)}}, [&](std::int64_t i) { return offsets.at(i); });
    check_routines(call, turn == 0 || turn == 3);
    ++turn;
  }
}

TEST_CASE("ordered: dense reductions combine in the order of the logical indices") {
  const std::vector<TensorSpec> tensors{
      {f32, {3, 1, 2053}}, {f16, {2, 9, 70}, {630, 1, 9}},  {f32, {5, 3, 301}, {1, -1505, -5}},
      {u8, {70, 1, 3}},    {f32, {3, 4, 513}, {600, 0, 1}}, {f32, {40, 1, 700}, {1, 0, 40}}};
  for (const TensorSpec& x : tensors) {
    const FusedCall call = FusedCall{{fingerprint(), {}, {.axes = Axes{1, 2}}}}.with(x, small_number);
    const Numbers values = call.inputs()[0];
    const std::int64_t count = x.shape[1] * x.shape[2];
    Numbers due;
    for (std::int64_t row = 0; row < x.shape[0]; ++row) {
      Fingerprint::Serial state;
      for (std::int64_t i = 0; i < count; ++i) state.add(values[row * count + i], i);
      due.push_back(state.result());
    }
    std::vector<std::string> plans = call.routines();
    plans.emplace_back("inferred");
    for (const std::string& plan : plans) {
      INFO(shape_text(x.shape), " ", plan);
      if (in_sample()) check_close(call.run(plan)[0], due, 0);
    }
  }
}

TEST_CASE("ordered: so do segments") {
  const Numbers offsets{0, 0, 1, 9, 40, 41, 300, 300, 9000, 9021};
  for (const TensorSpec& x : {TensorSpec{f32, {9021, 1}}, {bf16, {9021, 3}, {-3, 1}}, {f32, {9021, 20}}}) {
    FusedCall call = FusedCall{{fingerprint(), {}, {.segments = Segments{}}}}.with(x, small_number);
    call.with({i32, {std::ssize(offsets)}}, [&](std::int64_t i) { return offsets.at(i); });
    const Numbers values = call.inputs()[0];
    Numbers due;
    for (std::size_t segment = 0; segment + 1 < offsets.size(); ++segment) {
      const auto begin = static_cast<std::int64_t>(offsets[segment]),
                 end = static_cast<std::int64_t>(offsets[segment + 1]);
      for (std::int64_t column = 0; column < x.shape[1]; ++column) {
        Fingerprint::Serial state;
        for (std::int64_t i = begin; i < end; ++i) state.add(values[i * x.shape[1] + column], i - begin);
        due.push_back(state.result());
      }
    }
    for (const std::string& plan : call.routines()) {
      INFO(shape_text(x.shape), " ", plan);
      if (in_sample()) check_close(call.run(plan)[0], due, 0);
    }
  }
}

TEST_SUITE_END();

}  // namespace
}  // namespace cubefold::test

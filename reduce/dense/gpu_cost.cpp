// A kernel takes as long as the scarcest of four things allows: bandwidth, issue slots, the first-level
// cache's ports, and waves of cubes that each wait for their loads. Times are microseconds. The device gives
// its own sizes and bandwidth; the weights were fitted to sweeps of every candidate, for the least regret.
#include <cubefold/reduce/dense/cost.h>
#include <cubefold/reduce/dense/manner.h>

#include <algorithm>
#include <cmath>

namespace cubefold::dense {
namespace {

constexpr double load_latency = 0.57;
constexpr double instructions_per_us = 177'000;  // of single units, on one multiprocessor
constexpr double instruction_latency = 0.0009;
constexpr double instructions_per_node = 0.38;  // of a tile hook: many fuse, or go to other pipes
constexpr double cache_line_bytes = 128;
constexpr double cache_lines_per_us = 7300;
/// Registers for each unit of a full multiprocessor, and the most that one unit may have.
constexpr double registers_per_unit = 32;
constexpr double most_registers = 255;

double real(std::int64_t n) { return static_cast<double>(n); }

class Model {
 public:
  Model(const Problem& problem, const DeviceInfo& device, const Skews& skews, const Plan& plan,
        const Fit& fit)
      : problem_(problem),
        device_(device),
        plan_(plan),
        fit_(fit),
        effort_(problem.signature->effort()),
        layout_(problem.layout),
        along_(line_dim(layout_, plan.lines)),
        parallel_(is_parallel(plan.lines)),
        size_(problem.element_bytes()),
        stride_(std::abs(real(along_.strides[layout_.lead])) / fit.width),
        line_bytes_(size_ * plan.line * fit.width),
        lanes_(parallel_ ? fit.piece * fit.width : plan.line),
        cubes_(real(fit.blocks * fit.parts)),
        per_processor_(std::ceil(cubes_ / device.multiprocessors)) {
    const Manner manner(problem, device.target, plan, fit, skews);
    has_edges_ = manner.has_edges;
    access_bytes_ = std::clamp<double>(manner.alignment(layout_.lead), size_, std::min(line_bytes_, 16.0));
    loaded_bytes_ = line_bytes_;
    if (const CoverShape cover = manner.cover(layout_.lead); cover.chunk > 0) {
      access_bytes_ = cover.chunk;
      loaded_bytes_ = cover.bytes();
      extra_instructions_ = line_bytes_ / 4 * std::log2(cover.chunk / std::max(cover.alignment, 2));
    } else if (manner.ragged) {
      extra_instructions_ = 3 * plan.line * fit.width;
    }
    if (manner.ragged && parallel_) extra_instructions_ += 2 * plan.line;
    for (const Type type : problem.signature->state()) state_words_ += std::max(type.bytes(), 2) / 4.0;
  }

  double microseconds() const {
    const double available =
        std::min(registers_per_unit * device_.units_per_multiprocessor / plan_.cube, most_registers);
    const double wanted =
        28 + real(std::ssize(reads())) * plan_.run * plan_.loads * std::max(loaded_bytes_ / 4, accesses()) +
        2 * lanes_ * state_words_;
    const double resident = resident_cubes(std::min(wanted, available));
    const double tile = tile_instructions() + 23 * std::max(wanted - available, 0.0);
    const double levels = std::log2(plan_.team);
    const double merge_step = fit_.outputs_per_team * (effort_.combine + 2 * state_words_);

    const double issuing =
        per_processor_ * plan_.cube * unit_instructions(tile, merge_step) / instructions_per_us;
    const double life = real(fit_.tiles) * (load_latency + plan_.run * tile * instruction_latency) + 0.16 +
                        plan_.run * (0.044 * levels + (has_edges_ ? 0.3 : 0));
    const double waiting = std::max(1.0, per_processor_ / resident) * life;
    const double ports = cache_time();
    const auto fourth = [](double x) { return x * x * x * x; };
    const double bound =
        std::sqrt(std::sqrt(fourth(waiting) + fourth(memory_time()) + fourth(issuing) + fourth(ports))) +
        0.05 * issuing + 0.08 * ports;

    // The last cubes leave the device part empty, and a cube's room stays taken until its last plane ends.
    const double slack = per_processor_ > resident
                             ? 0.055 * std::min(1.0, 2 * resident / per_processor_) + 0.045 / resident
                             : 0.11 * (per_processor_ * device_.multiprocessors / cubes_ - 1);
    const double merging =
        4.8 * merge_step * levels * instruction_latency +
        (fit_.parts > 1 ? 2.66 + 0.053 * real(fit_.parts) / plan_.team * fit_.outputs_per_team * state_words_
                        : 0);
    // Among plans that are about as fast, the one with the shorter tile compiles sooner.
    const double length = 0.00008 * plan_.loads * plan_.line * fit_.width * effort_.element;
    return 0.6 + bound * (1 + std::min(slack, 1.0) + 0.002 * plan_.loads + std::min(length, 0.03)) +
           0.004 * per_processor_ + merging;
  }

 private:
  std::span<const TensorSpec> reads() const { return std::span(problem_.operands).first(problem_.reads); }
  double accesses() const { return loaded_bytes_ / access_bytes_; }

  double resident_cubes(double registers) const {
    const double units = device_.units_per_multiprocessor * std::min(1.0, registers_per_unit / registers);
    const double shared =
        fit_.teams.shared_states() * problem_.signature->state_bytes() * fit_.outputs_per_team + 1000;
    return std::max(1.0,
                    std::floor(std::min({units / plan_.cube, 32.0,
                                         4.0 * static_cast<double>(device_.target.shared_bytes) / shared})));
  }

  double tile_instructions() const {
    const double addressing =
        6.2 * (accesses() + real(std::ssize(layout_.reduced)) - 1) + extra_instructions_;
    // A tile hook's long chains of selects gain nothing from packing or fusing.
    const double per_node =
        problem_.signature->traits().ranks ? 1 : instructions_per_node * (size_ < 4 ? 0.6 : 1);
    return plan_.loads * (addressing + plan_.line * fit_.width * effort_.element * per_node) +
           lanes_ * effort_.tile;
  }

  double unit_instructions(double tile, double merge_step) const {
    const double plane = device_.target.plane_dim;
    const double shuffles = std::log2(parallel_ ? plane : std::max(1.0, plane / fit_.teams.count()));
    const double merge_steps = std::min(std::log2(plan_.team), parallel_ ? shuffles : 1 + 2 * shuffles);
    const double each =
        6 * real(std::ssize(layout_.kept)) + real(fit_.tiles) * tile + merge_step * merge_steps +
        fit_.outputs_per_team * effort_.finish * std::min(1.0, plane / plan_.team) + (has_edges_ ? 40 : 0);
    return 12 + plan_.run * each;
  }

  /// The bytes in a row that neighbouring units read together.
  double run_bytes() const {
    if (stride_ > 2) return stride_ * size_ <= 64 ? 32 : size_;
    const double neighbours = std::min(real(parallel_ ? plan_.team : fit_.teams.count()),
                                       real(ceil_div(std::max<std::int64_t>(along_.extent, 1), plan_.line)));
    return std::min(neighbours * line_bytes_ * std::max(stride_, 1.0), 1024.0);
  }

  double memory_time() const {
    double bytes = real(problem_.input_bytes()) * (stride_ == 2 ? 2 : 1) * real(std::ssize(reads()));
    bytes += real(layout_.outputs()) * 4 * (1 + 5.9 * real(fit_.parts - 1));
    const double idle =
        std::max(1.0, 0.55 * device_.multiprocessors / cubes_);  // half the device can draw it all
    return bytes / device_.bytes_per_ns / 1000 * (1 + 8.1 / std::max(run_bytes(), parallel_ ? 18.0 : 1.0)) *
           idle;
  }

  double cache_time() const {
    const double plane = device_.target.plane_dim;
    const double together =
        fit_.width > 1 ? plane * access_bytes_ * std::max(1 / accesses(), 0.25) : run_bytes();
    const double lines = std::clamp(plane * access_bytes_ / std::min(together, cache_line_bytes), 1.0, plane);
    return per_processor_ * plan_.cube / plane * real(fit_.tiles) * plan_.run * plan_.loads * accesses() *
           lines / cache_lines_per_us;
  }

  const Problem& problem_;
  const DeviceInfo& device_;
  const Plan& plan_;
  const Fit& fit_;
  const Effort& effort_;
  const Layout& layout_;
  const Dim& along_;
  bool parallel_;
  double size_;
  double stride_;  // between the items of a line, where 1 is dense
  double line_bytes_, lanes_, cubes_, per_processor_;
  double access_bytes_ = 0, loaded_bytes_ = 0;
  double extra_instructions_ = 0;  // for each line that is misaligned or ragged
  double state_words_ = 0;
  bool has_edges_ = false;
};

}  // namespace

double gpu_microseconds(const Problem& problem, const DeviceInfo& device, const Skews& skews,
                        const Plan& plan, const Fit& fit) {
  return Model(problem, device, skews, plan, fit).microseconds();
}

}  // namespace cubefold::dense

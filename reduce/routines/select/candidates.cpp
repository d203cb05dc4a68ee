// The top-k plans worth considering, and estimates of their times.
#include <cubefold/reduce/routines/select/kernels.h>
#include <cubefold/reduce/routines/select/partition.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace cubefold::topk {
namespace {

/// Counts instructions, bytes and waits, in microseconds.
class Model {
 public:
  Model(const Problem& problem, const DeviceInfo& device, const Plan& plan, const Partition& work)
      : device_(device),
        plan_(plan),
        work_(work),
        rows_(static_cast<double>(work.rows)),
        extent_(static_cast<double>(work.extent)),
        k_(static_cast<double>(work.k)),
        size_(problem.element_bytes()) {
    // Reading along a strided axis moves a whole sector for each element.
    const auto stride = static_cast<double>(problem.layout.reduced[0].strides[problem.layout.lead]);
    gathered_size_ = std::clamp(stride * size_, size_, 48.0);
  }

  double microseconds() const {
    if (plan_.routine == Routine::Tournament) return tournament();
    if (plan_.routine == Routine::Radix) return radix();
    return device_.target.is_gpu() ? select() : cpu_select();
  }

 private:
  double memory(double bytes) const { return bytes / device_.bytes_per_ns / 1000; }

  /// A launch whose cubes each issue so many instructions in all, and wait so many times.
  double launch(double cubes, double bytes, double instructions, double waits) const {
    const double processors = device_.multiprocessors;
    if (!device_.target.is_gpu())
      return std::max(memory(bytes), std::ceil(cubes / processors) * instructions / 8000);
    const double by_shared = 4.0 * static_cast<double>(device_.target.shared_bytes) /
                             static_cast<double>(work_.shared_bytes + 1024);
    const double resident = std::max(
        1.0, std::floor(std::min({0.75 * device_.units_per_multiprocessor / plan_.cube, by_shared, 32.0})));
    const double issuing = std::ceil(cubes / processors) * instructions / 128'000;
    const double alone = instructions / plan_.cube / 400 + 0.1 * waits;
    return 1.2 + std::hypot(memory(bytes), issuing, std::ceil(cubes / processors / resident) * alone);
  }

  /// Going through some items, with each step waiting for its loads.
  double steps(double items) const { return std::ceil(items / tile()); }
  double tile() const { return plan_.cube * plan_.loads * work_.line; }

  double tournament() const {
    const double planes = static_cast<double>(plan_.cube) / device_.target.plane_dim;
    return launch(rows_ / planes, rows_ * extent_ * gathered_size_,
                  plan_.cube * (60 + 8 * work_.chunk + 18 * k_), 7 + k_);
  }

  double select() const {
    double time = 0;
    double top = extent_;
    double gathered = 0;
    for (const Partition::Level& level : work_.levels) {
      time += 1.2 + memory(rows_ * top * size_ * (1 + (gathered_size_ > size_ ? 10.0 : 3.0) / level.group));
      top = static_cast<double>(level.size);
      gathered += (k_ * 1.03 + 1) * level.group;
    }
    const double kept = std::min(top, k_ * 1.07 + 24);
    const double passes = top <= 2 * k_ + 64 ? 1 : (work_.guess_planes > 0 ? 2 : 3.5);
    const double sorting = kept * (kept <= std::clamp(2 * plan_.cube, 16, 256)
                                       ? 4 * std::max<double>(kept, device_.target.plane_dim)
                                       : (kept <= work_.list ? 150 : 900));
    const double instructions =
        16 * tile() * (passes * steps(top) + steps(gathered)) + sorting +
        (plan_.cube * 100.0 + 2000) * (passes + static_cast<double>(work_.levels.size()));
    const double first_read = work_.levels.empty() ? extent_ : (k_ * 1.03 + 1) * work_.levels[0].group;
    const double waits = 3 * passes * steps(top) + 3 * steps(gathered) + 10;
    return time + launch(rows_, rows_ * first_read * gathered_size_, instructions, waits);
  }

  /// In nanoseconds until the end. All cores share the making of levels, and each row is one core's.
  double cpu_select() const {
    const double cores = device_.multiprocessors;
    const double looking = 0.1 * std::max(size_ / 4, 1.0);  // at an item in the cache
    const double fetching = gathered_size_ > size_ ? gathered_size_ / 16 : size_ / 25;
    double row = 80 + 25 * k_;
    double shared = 0;
    double top = extent_;
    for (const Partition::Level& level : work_.levels) {
      shared += 3000 + rows_ * top * (size_ / 25 + 3.0 / level.group) / cores;
      row += 25 * k_ + (k_ + 2) * level.group * (looking + fetching);
      top = static_cast<double>(level.size);
    }
    row += top * (2 * looking + (work_.levels.empty() && gathered_size_ > size_ ? 2 * fetching : 0));
    return (shared + std::ceil(rows_ / cores) * row) / 1000;
  }

  double radix() const {
    const auto parts = static_cast<double>(work_.parts);
    const auto room = static_cast<double>(work_.room);
    const double run = std::min<double>(room, work_.capacity);
    const double pass = launch(rows_ * parts, rows_ * extent_ * gathered_size_, 16 * extent_ / parts + 40'000,
                               6 * steps(extent_ / parts) + 10);
    const double sorting = launch(rows_ * std::ceil(room / run), rows_ * room * 16, 200 * run, 40);
    const double merging = launch(rows_ * room / plan_.cube, rows_ * room * 16, plan_.cube * 400.0, 40);
    return (work_.passes > 0 ? 3 : 1) * pass + 1.5 * static_cast<double>(work_.passes) + sorting +
           merging * std::max(1.0, std::ceil(std::log2(room / run) / 2));
  }

  const DeviceInfo& device_;
  const Plan& plan_;
  const Partition& work_;
  double rows_, extent_, k_, size_;
  double gathered_size_;
};

int usual_line(const Problem& problem) {
  const Layout& layout = problem.layout;
  return layout.reduced[0].strides[layout.lead] == 1 ? std::min(16 / problem.element_bytes(), 8) : 1;
}

bool suits(const Problem& problem) { return problem.signature->traits().ranks && !problem.segments; }

std::vector<Estimate> estimates(const Problem& problem, const DeviceInfo& device,
                                const Misalignments& /*misalignments*/) {
  std::vector<Estimate> found;
  const auto consider = [&](const Plan& plan) {
    const Partition work(problem, device.target, plan);
    if (work.objection == nullptr) found.push_back({Model(problem, device, plan, work).microseconds(), plan});
  };
  constexpr std::array groups{1, 16, 32, 64, 128, 256, 512};
  const int line = usual_line(problem);
  const auto loads_for = [&](int items) {
    return std::clamp(items / static_cast<int>(std::gcd(problem.layout.count(), line)), 1, 64 / line);
  };
  const auto consider_radix = [&](int cube, int cubes_each) {
    consider({.routine = Routine::Radix,
              .cube = cube,
              .line = line,
              .loads = loads_for(8),
              .cubes = device.multiprocessors * cubes_each});
  };
  if (!device.target.is_gpu()) {
    for (const int group : groups)
      consider({.routine = Routine::Select, .line = Blueprint::widest_cpu_line, .group = group});
    consider_radix(1, 4);
    return found;
  }
  for (int cube = device.target.plane_dim; cube <= max_cube_dim; cube *= 2) {
    consider({.routine = Routine::Tournament, .cube = cube, .line = line});
    for (const int items : {4, 8}) {
      for (const int group : groups)
        consider({.routine = Routine::Select,
                  .cube = cube,
                  .line = line,
                  .loads = loads_for(items),
                  .group = group});
    }
    if (cube >= 256) consider_radix(cube, device.units_per_multiprocessor / cube);
  }
  return found;
}

std::vector<Plan> one_of_each_routine(const Problem& problem, const Target& target) {
  const int cube = target.is_gpu() ? 4 * target.plane_dim : 1;
  const int line = usual_line(problem);
  const int wide = target.is_gpu() ? line : Blueprint::widest_cpu_line;
  const int loads = target.is_gpu() ? 2 : 1;
  std::vector<Plan> plans{
      {.routine = Routine::Tournament, .cube = 2 * target.plane_dim, .line = line},
      {.routine = Routine::Select, .cube = target.plane_dim, .line = wide},
      {.routine = Routine::Select, .cube = cube, .line = wide, .loads = loads, .group = 16},
      {.routine = Routine::Radix, .cube = cube, .line = line, .loads = 2, .cubes = 16}};
  std::erase_if(plans,
                [&](const Plan& plan) { return Partition(problem, target, plan).objection != nullptr; });
  return plans;
}

}  // namespace

constinit const Family family{suits,     objection_of<Partition>, schedule, workspace_limit,
                              estimates, one_of_each_routine};

}  // namespace cubefold::topk

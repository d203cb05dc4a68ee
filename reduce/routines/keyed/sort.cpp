#include <cubefold/reduce/blocks/tiling.h>
#include <cubefold/reduce/operations.h>
#include <cubefold/reduce/planning/family.h>
#include <cubefold/reduce/problem/keyed.h>
#include <cubefold/reduce/routines/keyed/sort.h>
#include <cubefold/reduce/routines/keyed/sort_kernels.h>

namespace cubefold::keyed {
namespace {

/// More bits in a digit save passes, and make the runs that a tile stores shorter.
constexpr int most_bits = 9;
constexpr int gpu_cube = 256;
/// Of shared memory, for a tile's keys and payloads.
constexpr std::int64_t tile_bytes = 32 << 10;
/// With fewer tiles than this, a GPU takes smaller ones.
constexpr std::int64_t enough_tiles = 256;
constexpr int cpu_items = 1 << 14;

/// How a sort is divided into passes and tiles. A key that is dropped counts as `size`.
struct Passes {
  Passes(const Problem& problem, int low_bits, std::int64_t payload_bytes, bool is_gpu)
      : keys(problem.layout.count()),
        last_bucket(problem.segment_count >> low_bits),
        cube(is_gpu ? gpu_cube : 1) {
    const int all_bits = std::max(1, static_cast<int>(std::bit_width<std::uint64_t>(last_bucket)));
    count = keys == 0 ? 0 : static_cast<int>(ceil_div(all_bits, most_bits));
    bits = static_cast<int>(ceil_div(all_bits, std::max(count, 1)));
    const auto most = static_cast<int>(std::clamp<std::int64_t>(
        tile_bytes / gpu_cube / (4 + std::bit_ceil<std::uint64_t>(payload_bytes)), 1, 16));
    items = is_gpu ? std::min(most, keys < enough_tiles * gpu_cube * 16 ? 4 : 16) : cpu_items;
    tiles = ceil_div(keys, std::int64_t{cube} * items);
  }

  std::int64_t bins(int pass) const {
    return pass + 1 < count ? 1 << bits : (last_bucket >> (pass * bits)) + 1;
  }
  /// With the digit that tells of their order, and one more place for the total.
  std::int64_t counts(int pass) const { return (bins(pass) + 1) * tiles + 1; }

  std::int64_t keys, last_bucket;
  int cube;
  int count = 0, bits = 1, items = 1;
  std::int64_t tiles = 0;
};

Request scan_request(const Problem& problem, std::int64_t length) {
  const TensorSpec counts{position_type(problem.layout.count()), {length}};
  return {ops::sum(), {counts}, {.scan = Scan{.exclusive = true}}, {counts}};
}

class Sorter {
 public:
  Sorter(Schedule& schedule, const Context& context, const Sort& sort)
      : schedule_(schedule),
        context_(context),
        problem_(context.problem),
        sort_(sort),
        address_(problem_.signature->types().index),
        position_(position_type(problem_.layout.count())),
        given_(Column::of_vector(problem_, problem_.with_role(Role::Keys)[0])),
        passes_(problem_, sort.low_bits,
                sort.payload ? sort.payload->type.bytes() * sort.payload->width : address_.bytes(),
                context.device.target.is_gpu()) {}

  Sorted run() {
    // The scanned counts of a lone pass have the starts.
    const bool finds_starts = passes_.count != 1 || sort_.outputs;
    const std::int64_t buckets = ceil_div(problem_.segment_count, std::int64_t{1} << sort_.low_bits);
    const Column counts = allocate(position_, passes_.counts(0));
    const Place last = sort_.outputs ? Place{allocate(u32, passes_.keys), sort_.outputs->first}
                                     : allocate_place(finds_starts || sort_.payload);
    Sorted sorted{last.keys.value_or(given_), last.payload.value(), counts, counts, 0};
    sorted.verdict.origin = passes_.counts(0) - 1;
    sorted.starts.stride = passes_.tiles;
    if (finds_starts)
      sorted.starts = sort_.outputs ? sort_.outputs->second : allocate(position_, buckets + 1);
    sorted.workspace_bytes = taken_;
    if (sort_.payload) verdict_ = sorted.verdict;

    const bool has_several = passes_.count > 1;
    const Place spare = has_several ? allocate_place(true) : last;
    const Column later_counts = has_several ? allocate(position_, passes_.counts(0)) : counts;
    schedule_.workspace_bytes = taken_;
    Place from{given_, sort_.payload};
    for (int pass = 0; pass < passes_.count; ++pass) {
      const Place& to = (passes_.count - pass) % 2 == 1 ? last : spare;
      add_pass(pass, from, to, pass == 0 ? counts : later_counts);
      from = to;
    }
    if (finds_starts) add_search(sorted, buckets);
    return sorted;
  }

 private:
  struct Place {
    std::optional<Column> keys, payload;
    std::optional<Column> records = {};  ///< If those two lie side by side.
  };

  Column allocate(Type type, std::int64_t length, int width = 1) {
    ParameterList list(address_, taken_);
    const Slot slot = list.workspace("", type, length * width);
    taken_ = list.workspace_bytes();
    return {list.bindings()[slot], type, 0, width, width};
  }

  Place allocate_place(bool has_keys) {
    const Type type = sort_.payload ? sort_.payload->type : position_;
    const int width = sort_.payload ? sort_.payload->width : 1;
    if (!has_keys) return {{}, allocate(type, passes_.keys, width)};
    if (type.bytes() > 4 || width > 1)
      return {allocate(u32, passes_.keys), allocate(type, passes_.keys, width)};
    const Column records = allocate(u32, std::max<std::int64_t>(passes_.keys, 1), 2);
    const Binding second{Binding::From::Workspace, 0, records.memory.offset + 4, records.memory.bytes - 4};
    return {Column{records.memory, u32, 0, 2}, Column{second, type, 0, 8 / type.bytes()}, records};
  }

  /// The first launch is the one to see the caller's keys, and to make the verdict.
  SortIo declare_io(ParameterList& list, const Column& keys) const {
    const bool is_first = schedule_.launches.empty();
    SortIo io{address_,
              list.number("count", passes_.keys),
              {list, "keys", keys, problem_.segment_count, is_first ? &problem_.signature->name() : nullptr},
              {}};
    if (verdict_ && !is_first) io.verdict.emplace(list, "verdict", Op::Input, *verdict_);
    return io;
  }

  void add_pass(int number, const Place& from, const Place& to, const Column& counts) {
    const auto add = [&](bool moves) {
      ParameterList list(address_);
      Pass pass{declare_io(list, from.keys.value()),
                passes_.cube,
                context_.device.target.plane_dim,
                passes_.items,
                passes_.bits,
                list.number("shift", sort_.low_bits + number * passes_.bits),
                list.number("bins", passes_.bins(number)),
                list.number("tiles", passes_.tiles),
                {list, "counts", moves ? Op::Input : Op::Buffer, counts},
                !moves && number == 0 && sort_.payload};
      if (moves && from.payload) pass.payload.emplace(list, "payload", Op::Input, *from.payload);
      if (moves && to.records) {
        pass.records_out.emplace(list, "sorted", Op::Buffer, *to.records);
      } else if (moves) {
        if (to.keys) pass.keys_out.emplace(list, "sorted_keys", Op::Buffer, *to.keys);
        pass.payload_out.emplace(list, "sorted_payload", Op::Buffer, to.payload.value());
      }
      pass.io.first_cube = declare_first_cube(list, passes_.tiles, pass.cube);
      add_launches(schedule_.launches,
                   schedule_.add_kernel(problem_, list, moves ? move_kernel : count_kernel, pass),
                   passes_.tiles, pass.cube, pass.io.first_cube);
    };
    add(false);
    const std::int64_t length =
        number == 0 && sort_.payload ? passes_.counts(0) : passes_.bins(number) * passes_.tiles;
    schedule_.add_reduction({Problem(scan_request(problem_, length)), context_.device},
                            {counts.memory, counts.memory}, taken_);
    add(true);
  }

  void add_search(const Sorted& sorted, std::int64_t buckets) {
    ParameterList list(address_);
    const Starts starts{declare_io(list, given_),
                        {list, "sorted_keys", sorted.keys, problem_.segment_count, nullptr},
                        passes_.cube,
                        list.number("shift", sort_.low_bits),
                        list.number("buckets", buckets),
                        {list, "starts", Op::Buffer, sorted.starts}};
    Launch& launch =
        schedule_.launches.emplace_back(schedule_.add_kernel(problem_, list, starts_kernel, starts));
    launch.cubes =
        static_cast<std::uint32_t>(std::min<std::int64_t>(ceil_div(buckets + 1, gpu_cube), 1 << 20));
  }

  Schedule& schedule_;
  const Context& context_;
  const Problem& problem_;
  const Sort& sort_;
  Type address_, position_;
  Column given_;
  Passes passes_;
  std::optional<Column> verdict_;
  std::size_t taken_ = 0;
};

}  // namespace

Sorted add_sort(Schedule& schedule, const Context& context, const Sort& sort) {
  return Sorter(schedule, context, sort).run();
}

SortBytes sort_bytes(const Problem& problem, int low_bits, std::int64_t payload_bytes) {
  const Passes passes(problem, low_bits, payload_bytes, true);  // whose tiles are the smaller
  const std::int64_t position = position_type(passes.keys).bytes();
  const std::int64_t copy =
      passes.keys * (4 + std::max<std::int64_t>(payload_bytes, 4)) + passes.counts(0) * position + 128;
  const auto scanning =
      static_cast<std::int64_t>(workspace_limit(Problem(scan_request(problem, passes.counts(0)))));
  return {copy + (passes.last_bucket + 2) * position, (passes.count > 1 ? copy : 0) + scanning};
}

}  // namespace cubefold::keyed

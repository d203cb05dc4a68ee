// Sums by key with atomics, which needs no sort however many keys there are.
//
// Atomics on one address queue up, so two steps take the frequent keys out first. Neighbouring units with
// equal keys add their elements together. And each cube has a cache in shared memory, whose places go to the
// keys that come twice in a row to one in a sample of its stretch.
#include <cubefold/reduce/blocks/atomics.h>
#include <cubefold/reduce/blocks/io.h>
#include <cubefold/reduce/blocks/scan.h>
#include <cubefold/reduce/routines/keyed/column.h>
#include <cubefold/reduce/routines/keyed/plan.h>

#include <fmt/format.h>

namespace cubefold::keyed {
namespace {

constexpr int cube = 1024, loads = 4;
/// A larger cache takes more keys, and leaves a multiprocessor fewer cubes.
constexpr int cache_bits = 11;
/// The sample is one part in so many. A larger one finds rarer keys, and reads more keys twice.
constexpr int sample_step = 8;

struct Atomic {
  Io::Blueprint io;
  KeyReader::Blueprint keys;
  int plane;
  Slot output_words;
  Number key_stride;  ///< Of the output.
  Number stretch;     ///< The elements for each cube.
  friend auto operator<=>(const Atomic&, const Atomic&) = default;
};

Row row_of(const Io& io, const Atomic& b, const Value& key) {
  Row row = io.row(io.number(0));
  Value& offset = row.offsets[b.io.writer.outputs[0].operand];
  offset = offset + io.number(key) * io.args[b.key_stride];
  row.count = io.number(0);
  return row;
}

Value place_of(const Value& key) {
  return (key ^ key >> cache_bits ^ key >> 2 * cache_bits) & ((1 << cache_bits) - 1);
}

Kernel clear_kernel(const Signature& signature, const Atomic& b) {
  return trace(signature.kernel_name() + "_clear", CubeDim{cube}, [&] {
    const Io io(signature, b.io);
    for_range(io.cube() * cube + io.number(unit_pos()), io.args[b.keys.size], io.number(cube_count() * cube),
              [&](const Value& key) {
                const Row row = row_of(io, b, key);
                io.writer.finish({&row, 1}, signature.identity(1));
              });
  });
}

/// The sum of a run of equal keys, and whether this unit is the run's last, which has all of it.
std::pair<Value, Value> sum_of_run(const Value& key, const Value& element, int plane) {
  const InStage stage("merge");
  const Value lane = unit_pos() % plane, starts_run = lane == 0 || key != shuffle(key, lane - 1);
  const Value starts = plane_votes(starts_run, plane);
  const Variable sum(element);
  if_(cast(u32, count_ones(starts)) < plane, [&] {
    const Value before = select(starts_run, 0, lane - highest_bit(earlier_votes(starts, plane)));
    const Join add = [](const State& a, const State& b) { return State{a[0] + b[0]}; };
    sum.set(plane_scan({element}, add, before, plane, plane)[0]);
  });
  return {sum.get(), shuffle(starts_run, lane + 1)};
}

Kernel add_kernel(const Signature& signature, const Atomic& b) {
  return trace(signature.kernel_name() + "_atomic", CubeDim{cube}, [&] {
    const Io io(signature, b.io);
    const KeyReader keys(b.keys, io.args);
    const Value size = cast(u32, io.args[b.keys.size]);
    const Buffer latest = shared_array(u32, 1 << cache_bits), owners = shared_array(u32, 1 << cache_bits);
    const Buffer sums = shared_array(signature.state()[0], 1 << cache_bits);
    const auto each_place = [&](const std::function<void(Value)>& visit) {
      for_range(unit_pos(), 1 << cache_bits, cube, visit);
    };
    const auto add_to_output = [&](const Value& key, const Value& sum) {
      io.writer.add(row_of(io, b, key), {sum}, io.args.memory(b.output_words));
    };
    constexpr Ordering in_cube{Order::Relaxed, Scope::Cube};
    const auto add = [&](const Value& key, const Value& sum) {
      if_else(
          owners.load(place_of(key)) == key && !is_too_small_for_atomics(sum),
          [&] { sums.atomic_add(place_of(key), sum, in_cube); }, [&] { add_to_output(key, sum); });
    };

    each_place([&](const Value& place) {
      latest.store(place, size);
      owners.store(place, size);
      sums.store(place, 0);
    });
    cube_barrier();
    const Value begin = io.cube() * io.args[b.stretch], end = min(begin + io.args[b.stretch], io.count());
    for_range(begin + io.number(unit_pos()), end, cube * sample_step, [&](const Value& position) {
      const Value key = keys.load(position);
      if_(latest.atomic_exchange(place_of(key), key, in_cube) == key,
          [&] { owners.atomic_compare_exchange(place_of(key), size, key, in_cube); });
    });
    cube_barrier();
    const Row row = io.row(io.number(0));
    for_range(begin, end, cube * loads, [&](const Value& first) {
      TileLines lines{first + io.number(unit_pos()), {}, {}, cube};
      Values taken;
      for (int i = 0; i < loads; ++i) {
        lines.valid.push_back(lines.first + i * cube < end);
        lines.positions.push_back(min(lines.first + i * cube, end - 1));
        taken.push_back(select(lines.valid[i], keys.load(lines.positions[i]), size));
      }
      const std::vector<State> states = io.reader.load(row, lines).each_state();
      for (int i = 0; i < loads; ++i) {
        const std::pair run = sum_of_run(taken[i], states[i][0], b.plane);
        if_(run.second && taken[i] < size, [&] { add(taken[i], run.first); });
      }
    });
    keys.report();
    cube_barrier();
    each_place([&](const Value& place) {
      const Value key = owners.load(place);
      if_(key < size, [&] { add_to_output(key, sums.load(place)); });
    });
  });
}

Tiling tiling_of(const Problem& problem, const Target& target) {
  return {problem, target, {Lines::Parallel, cube, cube, 1, loads, Reach::Stretch}};
}

}  // namespace

const char* objection_to(const AtomicPlan& /*plan*/, const Problem& problem, const Target& target) {
  if (problem.pattern() != Pattern::Keys) return wrong_routine;
  if (!target.is_gpu() || problem.layout.outputs() != 1 || problem.has_picks() || problem.fill)
    return "atomics are for single elements on a GPU, with no gather and no fill";
  if (problem.into_output &&
      problem.signature->graph().steps.back().instruction != graph_of(ops::sum()).steps[0].instruction)
    return "only a plain sum takes what the output holds as it is";
  const char* objection = atomic_objection(problem, target);
  return objection != nullptr ? objection : tiling_of(problem, target).objection;
}

std::string AtomicPlan::name(const Target& /*target*/) const { return fmt::format("keys-atomic-s{}", cubes); }

Schedule AtomicPlan::schedule(const Context& context) const {
  const Problem& problem = context.problem;
  const std::size_t output = problem.first_output();
  const std::int64_t count = problem.layout.count(), tile = std::int64_t{cube} * loads;
  const std::int64_t stretch =
      std::max<std::int64_t>(ceil_div(count, std::min(cubes, 1 << 16) * tile), 1) * tile;
  const Tiling tiling = tiling_of(problem, context.device.target);
  ParameterList list(problem.signature->types().index);
  const Atomic b{{list, ReadPolicy(context, tiling), {}},
                 {list, "keys", Column::of_vector(problem, problem.with_role(Role::Keys)[0]),
                  problem.segment_count, &problem.signature->name()},
                 context.device.target.plane_dim,
                 list.operand("output_words", Op::Buffer, unsigned_twin(problem.type_of(output)), output),
                 list.special("key_stride", problem.operands[output].segment_stride, 1),
                 list.number("stretch", stretch)};
  Schedule result;
  const auto launch = [&](Kernel (*kernel)(const Signature&, const Atomic&), std::int64_t wanted) {
    result.launches.emplace_back(result.add_kernel(problem, list, kernel, b)).cubes =
        static_cast<std::uint32_t>(std::clamp<std::int64_t>(wanted, 1, 1 << 16));
  };
  if (!problem.into_output) launch(clear_kernel, ceil_div(problem.segment_count, tile));
  launch(add_kernel, ceil_div(count, stretch));
  return result;
}

}  // namespace cubefold::keyed

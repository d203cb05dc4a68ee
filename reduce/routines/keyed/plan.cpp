#include <cubefold/reduce/problem/keyed.h>
#include <cubefold/reduce/routines/keyed/plan.h>
#include <cubefold/reduce/routines/keyed/sort.h>

#include <fmt/format.h>

namespace cubefold::keyed {
namespace {

/// A larger table spares more requests a sort, and leaves a multiprocessor fewer planes.
constexpr std::int64_t table_bytes = 16 << 10;
/// An entry takes its terms one after another, and with more than this it would lose accuracy.
constexpr std::int64_t most_terms = 512;
constexpr std::int64_t spare_bytes = 1 << 20;

std::int64_t row_bytes(const Problem& problem) { return problem.layout.outputs() * problem.element_bytes(); }

std::int64_t bytes_to_sort_positions(const Problem& problem) {
  const SortBytes sort = sort_bytes(
      problem, 0,
      problem.signature->types().index.bytes() > 4 ? 8 : position_type(problem.layout.count()).bytes());
  if (problem.pattern() == Pattern::Group) return sort.with(0);
  return sort.with(static_cast<std::int64_t>(workspace_limit(
      Problem(*problem.once_grouped, problem.is_wide() || problem.layout.count() >= 1 << 30))));
}

}  // namespace

Problem as_in_tables(Problem problem, const Target& target) {
  const Signature& usual = *problem.signature;
  const bool widens = usual.types().accumulation == f32 && !usual.typing().accumulation;
  if (target.is_gpu() || !usual.depends_on_order() || usual.graph().gives_states ||
      usual.graph().takes_states() || !(widens || (usual.types().accumulation == f64 && usual.only_adds())))
    return problem;
  static Lru<std::uint64_t, std::shared_ptr<const Signature>> wider(256);
  problem.signature = wider.get(usual.id(), [&] {
    Typing typing = usual.typing();
    if (!widens) return std::make_shared<const Signature>(compensated(usual.graph()), typing);
    typing.accumulation = f64;
    typing.outputs.assign(usual.outputs().begin(), usual.outputs().end());
    try {
      return std::make_shared<const Signature>(usual.graph(), typing);
    } catch (const Error&) {
      return problem.signature;
    }
  });
  return problem;
}

std::vector<Type> entry_types(const Problem& problem) {
  const Signature& signature = *problem.signature;
  std::vector<Type> types = signature.state();
  if (signature.uses_count() || problem.fill || problem.into_output) types.push_back(signature.types().index);
  return types;
}

std::int64_t entry_bytes(const Problem& problem) {
  std::int64_t bytes = 0;
  for (const Type type : entry_types(problem)) bytes += type.bytes();
  return bytes;
}

std::int64_t usual_entries(const Problem& problem, std::int64_t width) {
  return table_bytes / (entry_bytes(problem) * power_above(width, 1 << 20));
}

bool can_move_elements(const Problem& problem) {
  return problem.reduced_inputs() == 1 && !problem.has_picks() && !problem.signature->uses_index() &&
         problem.with_role(Role::StatesIn).empty() && !problem.is_batch_invariant &&
         problem.layout.count() > 0 && problem.layout.kept.size() == 1 && row_bytes(problem) <= 16 &&
         usual_entries(problem, problem.layout.outputs()) >= 256;
}

/// Where the elements can be moved, a table for each bucket. Besides that, half of what is read.
std::int64_t room_for_tables(const Problem& problem) {
  const std::int64_t read = problem.layout.count() * std::min<std::int64_t>(4 + row_bytes(problem), 32);
  const std::int64_t buckets = can_move_elements(problem)
                                   ? problem.segment_count * problem.layout.outputs() * entry_bytes(problem)
                                   : 0;
  return read / 2 + buckets + spare_bytes;
}

std::size_t most_workspace(const Problem& problem) {
  if (problem.pattern() == Pattern::Group) return bytes_to_sort_positions(problem);
  const std::int64_t tables = room_for_tables(problem) + 16 * std::ssize(entry_types(problem));
  const std::int64_t most = std::max(tables, bytes_to_sort_positions(problem));
  if (!can_move_elements(problem)) return most;
  const int low_bits =
      std::bit_width<std::uint64_t>(usual_entries(problem, problem.layout.outputs()) / 2) - 1;
  return std::max(most, sort_bytes(problem, low_bits, row_bytes(problem)).with(tables));
}

Tiling tiling_of(const Problem& problem, const Target& target, const TablesPlan& plan) {
  return {problem, target, {plan.lines, target.plane_dim, plan.cube, 1, plan.loads, Reach::Stretch}};
}

Partition::Partition(const Problem& problem, const Target& target, const TablesPlan& plan)
    : Tiling(tiling_of(problem, target, plan)),
      entries(std::min<std::int64_t>(plan.entries, problem.segment_count)) {
  if (!is_parallel(lines)) objection = "its lines run along the keys";
  if (objection != nullptr) return;
  low_bits = static_cast<int>(std::bit_width<std::uint64_t>(entries - 1));
  stamp_bits = std::min(low_bits, most_stamp_bits);
  buckets = ceil_div(problem.segment_count, entries);
  const std::int64_t table = entries * power_above(width, max_packed_width) * entry_bytes(problem);
  const Problem held = as_in_tables(problem, target);
  const std::int64_t storable =
      room_for_tables(problem) / (kept_lines * entries * width * entry_bytes(held)) - (buckets - 1);
  // A table is not worth clearing and merging for too few elements.
  const std::int64_t tile = std::int64_t{team} * loads, count = problem.layout.count();
  const std::int64_t worthwhile = count / entries / (target.is_gpu() ? 1 : 8);
  const std::int64_t at_once = std::max<std::int64_t>(1, plan.workers / kept_lines);
  const bool is_precise = held.signature != problem.signature;
  const std::int64_t needed =
      problem.signature->depends_on_order() && !is_precise ? ceil_div(count, most_terms * team) : 1;
  const std::int64_t wanted = needed > at_once
                                  ? ceil_div(needed, at_once) * at_once
                                  : std::clamp(worthwhile, std::max<std::int64_t>(needed, 1), at_once);
  const std::int64_t workers = std::max<std::int64_t>(1, std::min(wanted, storable));
  stretch = std::max<std::int64_t>(1, ceil_div(count, workers * tile)) * tile;
  tables = std::max<std::int64_t>(1, ceil_div(count, stretch)) + buckets - 1;

  if (storable < std::max<std::int64_t>(needed, 1)) objection = "its tables are too large";
  if (problem.has_picks()) objection = "it would gather rows for the elements that are dropped";
  if (buckets > 1 && (!can_move_elements(problem) || kept_lines > 1 || !is_power_of_two(plan.entries) ||
                      sort_bytes(problem, low_bits, row_bytes(problem)).with(room_for_tables(problem)) >
                          static_cast<std::int64_t>(most_workspace(problem))))
    objection = "it cannot sort these elements into buckets of that size";
  if (plan.is_private && team > 1 && problem.signature->traits().ordered)
    objection = "units that take turns keep no order in tables of their own";
  const std::int64_t room =
      (std::int64_t{1} << low_bits) * table / entries * (plan.is_private ? cube : cube / team);
  if (target.is_gpu() &&
      (std::cmp_greater(room + (cube / team * 4 << stamp_bits) + 256, target.shared_bytes) ||
       entry_bytes(problem) * width > 128))
    objection = "its tables need more shared memory than the device has";
}

const char* objection_to(const SortPlan& /*plan*/, const Problem& problem, const Target& /*target*/) {
  return problem.pattern() == Pattern::Keys || problem.pattern() == Pattern::Group ? nullptr : wrong_routine;
}

const char* objection_to(const TablesPlan& plan, const Problem& problem, const Target& target) {
  return problem.pattern() == Pattern::Keys ? Partition(problem, target, plan).objection : wrong_routine;
}

std::string TablesPlan::name(const Target& /*target*/) const {
  return fmt::format("keys-tables-{}-c{}-u{}-e{}-s{}{}", name_of(lines), cube, loads, entries, workers,
                     is_private ? "-private" : "");
}

std::string TablesPlan::order(const Context& context) const {
  const Partition work(context.problem, context.device.target, *this);
  return fmt::format("e{}-p{}{}", work.entries, work.stretch, is_private ? "-private" : "");
}

}  // namespace cubefold::keyed

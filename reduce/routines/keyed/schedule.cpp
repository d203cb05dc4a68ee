// Puts the launches of a plan for keys together.
#include <cubefold/reduce/routines/keyed/sort.h>
#include <cubefold/reduce/routines/keyed/tables.h>

namespace cubefold::keyed {
namespace {

/// With enough members for a few of a bucket's tables each, on average.
Teams merging_teams(const Problem& problem, const Target& target, const Partition& work) {
  if (!target.is_gpu()) return {};
  const int keys = power_above(problem.segment_count, target.plane_dim);
  const auto most = static_cast<int>(std::min<std::int64_t>(
      max_cube_dim,
      std::bit_floor<std::uint64_t>((target.shared_bytes - 1024) /
                                    (entry_bytes(problem) * power_above(work.width, max_packed_width)))));
  const int members = power_above(ceil_div(work.tables, 4 * work.buckets), std::max(1, most / keys));
  return {members, std::max(members * keys, std::min(most, 256)), target.plane_dim, false};
}

}  // namespace

Schedule SortPlan::schedule(
    const Context& context) const {  // NOLINT(readability-convert-member-functions-to-static)
  const Problem& problem = context.problem;
  Schedule result;
  if (problem.pattern() == Pattern::Group) {
    add_sort(result, context,
             {.outputs = std::pair(Column::of_vector(problem, 1), Column::of_vector(problem, 2))});
    return result;
  }
  const Sorted sorted = add_sort(result, context, {});
  Request grouped = *problem.once_grouped;
  grouped.inputs.end()[-2].strides = {sorted.payload.stride};
  grouped.inputs.back().strides = {sorted.starts.stride};
  std::vector<Binding> sources;
  for (std::size_t i = 0; i < problem.operands.size(); ++i) sources.push_back({Binding::From::Operand, i});
  Misalignments misalignments = context.misalignments;
  const auto keys = static_cast<std::ptrdiff_t>(problem.with_role(Role::Keys)[0]);
  sources[keys] = sorted.starts.memory;
  sources.insert(sources.begin() + keys, sorted.payload.memory);
  misalignments[keys] = 0;
  misalignments.insert(misalignments.begin() + keys,
                       static_cast<int>(sorted.payload.memory.offset % line_alignment));
  result.add_reduction({Problem(grouped, problem.is_wide()), context.device, misalignments}, sources,
                       sorted.workspace_bytes);
  return result;
}

Schedule TablesPlan::schedule(const Context& context) const {
  const Target& target = context.device.target;
  const Partition work(context.problem, target, *this);
  Schedule result;
  std::optional<Sorted> sorted;
  if (work.buckets > 1)
    sorted = add_sort(result, context, {work.low_bits, Column::of_rows(context.problem, 0)});

  const Problem problem = as_in_tables(context.problem, target);
  const Context held{problem, context.device, context.misalignments};
  const Tiling tiling = tiling_of(problem, target, *this);
  ParameterList list(problem.signature->types().index, sorted ? sorted->workspace_bytes : 0);
  const ReadPolicy policy(held, tiling);
  Tables b{{list, policy, {}},
           {list, "keys", Column::of_vector(problem, problem.with_role(Role::Keys)[0]), problem.segment_count,
            sorted ? nullptr : &problem.signature->name()},
           cube,
           target.plane_dim,
           loads,
           work.low_bits,
           work.stamp_bits,
           is_private,
           entry_types(problem),
           list.number("entries", work.entries),
           list.number("stretch", work.stretch),
           list.divisor("tables", work.tables),
           list.states(entry_types(problem), work.width, work.kept_lines * work.tables * work.entries)};
  if (sorted) {
    b.buckets = {{list, "sorted_keys", Op::Input, sorted->keys},
                 {list, "sorted_elements", Op::Input, sorted->payload},
                 {list, "starts", Op::Input, sorted->starts},
                 {list, "verdict", Op::Input, sorted->verdict},
                 list.number("buckets", work.buckets)};
  }
  const Teams merging = merging_teams(problem, target, work);
  const int merge_keys = target.is_gpu() ? 1 : 256;
  const std::int64_t merge_cubes =
      ceil_div(problem.segment_count, std::int64_t{merging.count()} * merge_keys);
  b.io.first_cube =
      declare_first_cube(list, work.kept_lines * std::max(merge_cubes, work.tables), max_cube_dim);
  add_launches(result.launches, result.add_kernel(problem, list, fill_kernel, b),
               ceil_div(work.kept_lines * work.tables, cube / target.plane_dim), cube, b.io.first_cube);

  b.merging = merging;
  b.merge_keys = merge_keys;
  b.merge_cubes = list.divisor("merge_cubes", merge_cubes);
  for (std::size_t i = 0; i < problem.operands.size(); ++i)
    b.segment_strides.push_back(
        list.special(operand_name(problem, i) + "_key_stride", problem.operands[i].segment_stride, 1));
  add_launches(result.launches, result.add_kernel(problem, list, merge_kernel, b),
               work.kept_lines * merge_cubes, merging.cube, b.io.first_cube);
  return result;
}

}  // namespace cubefold::keyed

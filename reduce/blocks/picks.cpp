#include <cubefold/reduce/blocks/picks.h>
#include <cubefold/reduce/toolkit.h>

namespace cubefold {

std::vector<Pick> declare_picks(ParameterList& list, const Problem& problem, const Rows& rows) {
  std::vector<Pick> picks;
  for (const Role role : {Role::Order, Role::Gather}) {
    for (const std::size_t i : problem.with_role(role)) {
      const bool is_order = role == Role::Order;
      const std::string name = operand_name(problem, i);
      const char* message =
          is_order ? "a grouped position is {}: use 0 to {}" : "an index to gather is {}: use 0 to {}";
      Pick& pick = picks.emplace_back(
          Pick{i,
               rows.memories[i],
               list.number(name + "_last_offset", span_of(problem.operands[i].spec).size() - 1),
               list.number(name + "_last", (is_order ? problem.layout.count() : problem.table_rows) - 1),
               {},
               is_order,
               list.error(name, problem.signature->name(), message)});
      for (const TensorOperand& other : problem.operands) {
        pick.strides.push_back(list.special(operand_name(problem, pick.strides.size()) + "_stride_by_" + name,
                                            is_order ? other.order_stride : other.gather_stride, 1));
      }
    }
  }
  return picks;
}

void follow(const Arguments& args, const std::vector<Pick>& picks, std::vector<Values>& places,
            const Value& first_index, bool are_guesses) {
  for (const Pick& pick : picks) {
    const Buffer& memory = args.memory(pick.memory);
    // A negative value extends to more than any extent.
    const Type type = memory.type().bytes() > 4 ? u64 : args.address();
    const Value last = cast(type, args[pick.last]);
    Values all;
    for (Values& offsets : places) {
      const Value at = offsets[pick.operand];
      all.push_back(cast(type, memory.load(are_guesses ? min(at, args[pick.last_offset]) : at)));
      const Value picked = cast(args.address(), min(all.back(), last));
      for (std::size_t i = 0; i < pick.strides.size(); ++i) {
        if (!pick.strides[i].is(0)) offsets[i] = offsets[i] + picked * args[pick.strides[i]];
      }
      if (pick.is_index) offsets.back() = first_index + picked;
    }
    const Value worst = tree(all, larger);
    if (!are_guesses) if_(worst > last, [&] { args.report(pick.error, {cast(memory.type(), worst), last}); });
  }
}

}  // namespace cubefold

#include <cubefold/reduce/blocks/bounds.h>

namespace cubefold {

Bounds::Blueprint::Blueprint(ParameterList& list, const Context& context, const Rows& rows)
    : form(context.problem.segments.value().form),
      segments(list.number("segments", context.problem.segment_count)),
      extent(rows.count) {
  const Problem& problem = context.problem;
  if (form == Segments::Form::Size)
    size = list.number("size", std::min(problem.segments->size, problem.layout.count()));
  for (const std::size_t i : problem.with_role(Role::Bounds))
    tensors.push_back(
        {rows.memories[i], rows.origins[i],
         list.special(operand_name(problem, i) + "_stride", problem.operands[i].segment_stride, 1)});
  if (!context.device.target.is_gpu() || tensors.empty()) return;

  const std::string& name = problem.signature->name();
  if (form == Segments::Form::Offsets) {
    const ErrorSite outside = list.error("outside", name, bad_bounds::offset);
    errors = {outside, outside, list.error("decrease", name, bad_bounds::decrease)};
  } else {
    errors = {list.error("begin", name, bad_bounds::begin), list.error("end", name, bad_bounds::end), {}};
  }
}

Value Bounds::bound(std::size_t which, const Value& position) const {
  const InStage stage("load");
  if (b_.form == Segments::Form::Size) return position * args_[b_.size];
  const Blueprint::Tensor& tensor = b_.tensors[which];
  return args_.memory(tensor.memory).load(args_[tensor.origin] + position * args_[tensor.stride]);
}

Values Bounds::of(const Value& segment) const {
  return {bound(0, segment), b_.form == Segments::Form::Bounds ? bound(1, segment) : bound(0, segment + 1)};
}

Value Bounds::clamped(const Value& bound, const Value& low, const Value& high) const {
  // The axis's positions fit the signed twin of the address type.
  Type type = bound.type().bytes() < args_.address().bytes() ? args_.address() : bound.type();
  if (bound.type().is_signed()) type = signed_twin(type);
  return cast(args_.address(), min(max(cast(type, bound), cast(type, low)), cast(type, high)));
}

/// A negative one extends to more than any extent.
Value Bounds::is_outside(const Value& bound) const {
  const Type type = bound.type().bytes() > 4 ? u64 : args_.address();
  return cast(type, bound) > cast(type, args_[b_.extent]);
}

Value Bounds::are_bad(const Values& bounds) const {
  const Value outside = is_outside(bounds[0]) || is_outside(bounds[1]);
  return b_.form == Segments::Form::Offsets ? outside || bounds[1] < bounds[0] : outside;
}

void Bounds::report(const Value& segment, const Values& bounds) const {
  if (!b_.errors) return;
  const Blueprint::Errors& errors = *b_.errors;
  const bool are_offsets = b_.form == Segments::Form::Offsets;
  const Value next = are_offsets ? segment + 1 : segment, extent = args_[b_.extent];
  if_(is_outside(bounds[0]), [&] { args_.report(errors.begin_outside, {segment, bounds[0], extent}); });
  if_(is_outside(bounds[1]), [&] { args_.report(errors.end_outside, {next, bounds[1], extent}); });
  if (are_offsets)
    if_(bounds[1] < bounds[0], [&] { args_.report(errors.decrease, {next, bounds[1], bounds[0]}); });
}

}  // namespace cubefold

#include <cubefold/reduce/routines/segments/block.h>

namespace cubefold::segmented {
namespace {

Value wanted_line(const Blueprint& b, const Value& block) {
  return b.is_across() ? block * b.plane + cast(block.type(), unit_pos() % b.plane) : block;
}

}  // namespace

Block::Block(const Signature& signature, const Blueprint& blueprint, const Arguments& args,
             const Value& number)
    : signature_(signature),
      b_(blueprint),
      args_(args),
      states_(StateArray::global(args, b_.states)),
      exists_(b_.is_across() ? wanted_line(b_, number) < args[b_.dense.kept_lines] : constant(boolean, true)),
      line_(min(wanted_line(b_, number), args[b_.dense.kept_lines] - 1)),
      outputs_(dense::locate_outputs(b_.dense, args, line_)) {}

dense::Share Block::share(const Value& start, const Value& count, const Value& index,
                          const Value& member) const {
  dense::Share share = outputs_;
  for (std::size_t i = 0; i < b_.dense.reads; ++i)
    share.offsets[i] = share.offsets[i] + start * args_[b_.dense.reduced.axes[0].strides[i]];
  share.offsets.back() = share.offsets.back() + index;
  share.count = count;
  share.member = member;
  return share;
}

Value Block::misalignment() const {
  if (!b_.dense.peels) return constant(args_.address(), 0);
  return (args_[b_.dense.misalignment] + outputs_.offsets[b_.dense.lead]) & (b_.dense.line - 1);
}

State Block::load(const Value& number) const {
  return states_.load(number * args_[b_.dense.kept_lines] + line_);
}

void Block::store(const Value& number, const State& state) const {
  if_(exists_, [&] { states_.store(number * args_[b_.dense.kept_lines] + line_, state); });
}

void Block::finish(const Value& segment, const Extent& extent, const State& state) const {
  if_(exists_, [&] {
    dense::Share share = outputs_;
    for (std::size_t i = b_.dense.reads; i < b_.segment_strides.size(); ++i)
      share.offsets[i] = share.offsets[i] + segment * args_[b_.segment_strides[i]];
    share.count = extent.length();
    if (b_.counts_from_axis() && signature_.carries_index()) share.first_index = extent.begin;
    dense::write_results(signature_, b_.dense, args_, {&share, 1}, state);
  });
}

}  // namespace cubefold::segmented

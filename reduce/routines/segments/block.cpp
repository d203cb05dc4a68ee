#include <cubefold/reduce/routines/segments/block.h>

namespace cubefold::segmented {
namespace {

Value wanted_row(const Blueprint& b, const Value& block) {
  return b.is_across() ? block * b.plane + cast(block.type(), unit_pos() % b.plane) : block;
}

}  // namespace

Block::Block(const Io& io, const Blueprint& blueprint, const Value& number)
    : io_(io),
      b_(blueprint),
      states_(StateArray::global(io.args, b_.states)),
      exists_(b_.is_across() ? wanted_row(b_, number) < io.rows() : constant(boolean, true)),
      number_(min(wanted_row(b_, number), io.rows() - 1)),
      axis_(io.row(number_)) {}

Row Block::stretch(const Value& start, const Value& count, const Value& index) const {
  Row row = io_.reader.advanced(axis_, start);
  row.offsets.back() = axis_.offsets.back() + index;
  row.count = count;
  return row;
}

void Block::store(const Value& number, const State& state) const {
  if_(exists_, [&] { states_.store(number * io_.rows() + number_, state); });
}

void Block::finish(const Value& segment, const Extent& extent, const State& state) const {
  if_(exists_, [&] {
    Row row = axis_;
    for (std::size_t i = 0; i < b_.segment_strides.size(); ++i)
      row.offsets[i] = row.offsets[i] + segment * io_.args[b_.segment_strides[i]];
    row.count = extent.length();
    // Windows count indices from the start of the axis.
    if (b_.windows && io_.signature.carries_index()) row.index_base = extent.begin;
    io_.writer.finish({&row, 1}, state);
  });
}

}  // namespace cubefold::segmented

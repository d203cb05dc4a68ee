#include <cubefold/ir/dsl.h>
#include <cubefold/ir/tracer.h>

#include <algorithm>
#include <utility>
#include <vector>

namespace cubefold {
namespace {

Value emit(Where where, Op op, Type type = {}, const std::vector<Value>& operands = {},
           std::uint64_t immediate = 0) {
  return Tracer::current(where).add(where, op, type, operands, immediate);
}

Value position(Op op) { return emit(Where::current(), op, u32); }

/// A value to put where a `type` belongs: numbers take that type, and scalars fill its lanes.
Value fitted(const Operand& operand, Type type) {
  const Value value = to_value(operand, type);
  return value.lanes() == 1 ? splat(value, type.lanes, operand.where) : value;
}

Value transfer_node(Where where, Op op, Type type, std::vector<Value> operands, const Transfer& transfer) {
  const int item_bytes = operands[0].type().bytes();
  const int alignment = transfer.alignment != 0 ? transfer.alignment : std::min(item_bytes & -item_bytes, 16);
  if (!transfer.count.empty()) operands.push_back(transfer.count);
  const Access access{static_cast<std::uint32_t>(alignment), transfer.reuse};
  return emit(where, op, type, operands, std::bit_cast<std::uint64_t>(access));
}

template <class... Operands>
Value atomic(Op op, const Value& memory, Ordering ordering, const Operand& index, const Operands&... values) {
  return emit(index.where, op, memory.type(),
              {memory, to_value(index, u32), to_value(values, memory.type())...},
              std::bit_cast<std::uint64_t>(ordering));
}

/// The hardware folds 32-bit integers. Other types go round a butterfly of shuffles.
Value plane_fold(Op op, Value (*combine)(const Operand&, const Operand&), const Value& value, Where where) {
  if (value.type() == i32 || value.type() == u32) return emit(where, op, value.type(), {value});
  constexpr int widest_plane = 64;
  Value total = value;
  for (int distance = 1; distance < widest_plane; distance *= 2) {
    const Value both = combine({total, where}, shuffle_xor(total, {distance, where}));
    total = select(plane_dim() > distance, both, total);
  }
  return total;
}

}  // namespace

Kernel trace(std::string name, CubeDim cube, const std::function<void()>& body, Where where) {
  Tracer tracer(std::move(name), cube.units, cube.resident);
  body();
  return tracer.finish(where);
}

Value unit_pos() { return position(Op::UnitPos); }
Value cube_pos() { return position(Op::CubePos); }
Value cube_count() { return position(Op::CubeCount); }
int cube_dim() { return Tracer::current(Where::current()).cube_dim(); }
Value absolute_pos() { return cube_pos() * cube_dim() + unit_pos(); }
Value unit_count() { return cube_count() * cube_dim(); }
Value plane_dim() { return position(Op::PlaneDim); }
Value plane_pos() { return unit_pos() / plane_dim(); }
Value unit_pos_plane() { return unit_pos() % plane_dim(); }

Variable::Variable(const Value& initial, Where where) : slot_(emit(where, Op::Variable, initial.type())) {
  set({initial, where});
}

Value Variable::get(Where where) const { return emit(where, Op::Get, type(), {slot_}); }
void Variable::set(const Operand& value) const {
  emit(value.where, Op::Set, {}, {slot_, fitted(value, type())});
}

Value Buffer::load(const Operand& index) const { return load(index, 1); }

Value Buffer::load(const Operand& index, int items, const Transfer& transfer) const {
  const Type line = type().line(type().lanes * std::clamp(items, 0, max_lanes + 1));
  return transfer_node(index.where, Op::Load, line, {memory_, to_value(index, u32)}, transfer);
}

void Buffer::store(const Operand& index, const Operand& value, const Transfer& transfer) const {
  transfer_node(index.where, Op::Store, {}, {memory_, to_value(index, u32), fitted(value, type())}, transfer);
}

void Buffer::prefetch(const Operand& index) const {
  emit(index.where, Op::Prefetch, {}, {memory_, to_value(index, u32)});
}

Value Buffer::atomic_add(const Operand& index, const Operand& value, Ordering ordering) const {
  return atomic(Op::AtomicAdd, memory_, ordering, index, value);
}

Value Buffer::atomic_min(const Operand& index, const Operand& value, Ordering ordering) const {
  return atomic(Op::AtomicMin, memory_, ordering, index, value);
}

Value Buffer::atomic_max(const Operand& index, const Operand& value, Ordering ordering) const {
  return atomic(Op::AtomicMax, memory_, ordering, index, value);
}

Value Buffer::atomic_exchange(const Operand& index, const Operand& value, Ordering ordering) const {
  return atomic(Op::AtomicExchange, memory_, ordering, index, value);
}

Value Buffer::atomic_compare_exchange(const Operand& index, const Operand& expected, const Operand& value,
                                      Ordering ordering) const {
  return atomic(Op::AtomicCompareExchange, memory_, ordering, index, expected, value);
}

Value scalar(std::string name, Type type, Where where) {
  return Tracer::current(where).add_parameter(where, Op::Scalar, type, std::move(name));
}

Buffer input(std::string name, Type item, Where where) {
  return Buffer(Tracer::current(where).add_parameter(where, Op::Input, item, std::move(name)));
}

Buffer buffer(std::string name, Type item, Where where) {
  return Buffer(Tracer::current(where).add_parameter(where, Op::Buffer, item, std::move(name)));
}

Buffer shared_array(Type item, int length, Where where) {
  return Buffer(emit(where, Op::Shared, item, {}, length));
}

Buffer private_array(Type item, int length, Where where) {
  return Buffer(emit(where, Op::Private, item, {}, length));
}

void if_(const Value& condition, const Body& then, Where where) { if_else(condition, then, nullptr, where); }

void if_else(const Value& condition, const Body& then, const Body& otherwise, Where where) {
  emit(where, Op::If, {}, {condition});
  then();
  if (otherwise) {
    emit(where, Op::Else);
    otherwise();
  }
  emit(where, Op::End);
}

void loop(const Body& body, Where where) {
  emit(where, Op::Loop);
  body();
  emit(where, Op::End);
}

void break_if(const Value& condition, Where where) { emit(where, Op::BreakIf, {}, {condition}); }

void for_range(const Operand& begin, const Operand& end, const Operand& step,
               const std::function<void(Value)>& body) {
  Type type = u32;
  for (const Operand* bound : {&step, &end, &begin}) {
    if (const Value* value = std::get_if<Value>(&bound->what)) type = value->type();
  }
  const Variable counter(to_value(begin, type), begin.where);
  loop([&] {
    const Operand i(counter.get(), begin.where);
    break_if(i >= end, begin.where);
    body(std::get<Value>(i.what));
    counter.set(i + step);
  });
}

void cube_barrier(Where where) { emit(where, Op::CubeBarrier); }
void plane_barrier(Where where) { emit(where, Op::PlaneBarrier); }

Value shuffle(const Value& value, const Operand& source) {
  return emit(source.where, Op::Shuffle, value.type(), {value, to_value(source, u32)});
}

Value shuffle_xor(const Value& value, const Operand& mask) {
  return emit(mask.where, Op::ShuffleXor, value.type(), {value, to_value(mask, u32)});
}

Value ballot(const Value& condition, Where where) { return emit(where, Op::Ballot, u64, {condition}); }
Value plane_sum(const Value& value, Where where) { return plane_fold(Op::PlaneAdd, operator+, value, where); }
Value plane_min(const Value& value, Where where) { return plane_fold(Op::PlaneMin, min, value, where); }
Value plane_max(const Value& value, Where where) { return plane_fold(Op::PlaneMax, max, value, where); }

}  // namespace cubefold

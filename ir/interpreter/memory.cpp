#include <cubefold/ir/interpreter/memory.h>

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

namespace cubefold::interpreter {
namespace {

/// Reads an index or a count of any integer type. A negative one comes out huge.
class Integers {
 public:
  Integers(State state, NodeId id) : rows_(state.rows(id)), element_(state.node(id).type.element) {}

  std::uint64_t operator[](Unit unit) const {
    const std::byte* at = rows_[unit];
    switch (element_) {
      case Element::I8: return static_cast<std::uint64_t>(std::int64_t{read<std::int8_t>(at)});
      case Element::I16: return read<std::int16_t>(at);
      case Element::I32: return read<std::int32_t>(at);
      case Element::U8: return read<std::uint8_t>(at);
      case Element::U16: return read<std::uint16_t>(at);
      case Element::U32: return read<std::uint32_t>(at);
      default: return read<std::uint64_t>(at);
    }
  }

 private:
  Rows rows_;
  Element element_;
};

bool all_written(const void* flags, std::size_t bytes) { return std::memchr(flags, 0, bytes) == nullptr; }

/// Whether the kernel could write any of this parameter's memory.
bool is_writable(const Kernel& kernel, std::span<const CheckedArgument> arguments, NodeId id) {
  if (kernel.nodes[id].op == Op::Scalar) return false;
  const Argument& own = arguments[id].argument;
  for (NodeId other = 0; other < arguments.size(); ++other) {
    const Argument& theirs = arguments[other].argument;
    const bool overlap = own.bits < theirs.bits + theirs.bytes && theirs.bits < own.bits + own.bytes;
    if (kernel.nodes[other].op == Op::Buffer && overlap) return true;
  }
  return false;
}

std::size_t global_granule(const Kernel& kernel, std::span<const CheckedArgument> arguments) {
  int bytes = sizeof(std::uint64_t);
  for (NodeId id = 0; id < arguments.size(); ++id) {
    if (is_writable(kernel, arguments, id)) bytes = std::min(bytes, kernel.nodes[id].type.element_bytes());
  }
  return bytes;
}

std::string describe(const Kernel& kernel, NodeId memory) {
  const std::string_view kind = info(kernel.nodes[memory].op).name;
  if (memory < kernel.parameters.size()) return fmt::format("{} {:?}", kind, kernel.parameters[memory]);
  return fmt::format("{} %{}", kind, memory);
}

}  // namespace

CheckedMemory::CheckedMemory(State state, std::span<const CheckedArgument> arguments, History& history)
    : state_(state),
      history_(history),
      globals_(arguments.size()),
      global_(history, global_granule(state.script.kernel, arguments), false),
      shared_(history, state.script.shared_granule, true) {
  for (NodeId id = 0; id < arguments.size(); ++id) {
    const auto& [argument, written] = arguments[id];
    if (state.node(id).op == Op::Scalar) continue;
    Array& global = globals_[id];
    global.data.data = reinterpret_cast<std::byte*>(argument.bits);
    global.bytes = argument.bytes;
    if (is_writable(state.script.kernel, arguments, id)) global.shadow = &global_;
    // One sweep over an input is far cheaper than a look at each load.
    if (written != nullptr && (global.shadow != nullptr || !all_written(written, global.bytes))) {
      global.written.data = reinterpret_cast<std::byte*>(written);
    }
  }
}

CheckedMemory::Array CheckedMemory::array(NodeId id) {
  if (id < globals_.size()) return globals_[id];
  const Node& node = state_.node(id);
  const std::size_t bytes = node.immediate * node.type.bytes();
  if (node.op == Op::Shared) return {state_.rows(id), {}, bytes, &shared_};
  return {state_.rows(id), state_.marks(id), bytes, nullptr};
}

template <class Move>
void CheckedMemory::access(const Node& node, const Units& units, Type moved, Touch how, Move move) {
  const Array memory = array(node.operands[0]);
  const std::size_t item_bytes = state_.node(node.operands[0]).type.bytes();
  const std::size_t items = memory.bytes / item_bytes;
  const std::size_t lanes = moved.lanes, lane_bytes = moved.element_bytes();
  const OpInfo& op = info(node.op);
  const std::size_t alignment = op.form == Form::Atomic ? lane_bytes : node.as<Access>().alignment;
  const bool counted = std::ssize(node.operands) > op.min_operands;
  const Integers indices(state_, node.operands[1]),
      counts(state_, node.operands[counted ? node.operands.size() - 1 : 1]);
  try {
    for (const Unit unit : units) {
      const std::size_t bytes = (counted ? std::min(counts[unit], lanes) : lanes) * lane_bytes;
      if (bytes == 0) continue;
      const std::uint64_t index = indices[unit];
      const std::size_t offset = index * item_bytes;
      if (index > items || offset + bytes > memory.bytes) {
        throw Misstep(unit, fmt::format("out of bounds: it needs {} bytes there, and the whole has {}", bytes,
                                        memory.bytes));
      }
      std::byte* data = memory.data[unit] + offset;
      const auto address = reinterpret_cast<std::uintptr_t>(data);
      if (const std::size_t excess = address & (alignment - 1); excess != 0) {
        throw Misstep(unit,
                      fmt::format("misaligned: the address is {} past a multiple of {}", excess, alignment));
      }
      if (memory.shadow != nullptr) memory.shadow->touch(address, bytes, unit, how);
      if (memory.written.data != nullptr) {
        std::byte* flags = memory.written[unit] + offset;
        if (how == Touch::Write) {
          std::memset(flags, 1, bytes);
        } else if (!all_written(flags, bytes)) {
          throw Misstep(unit, unwritten);
        }
      }
      move(unit, data, bytes);
    }
  } catch (const Misstep& misstep) {
    throw Misstep(misstep.unit,
                  fmt::format("item {} of {}: {}", static_cast<std::int64_t>(indices[misstep.unit]),
                              describe(state_.script.kernel, node.operands[0]), misstep.what()));
  }
}

void CheckedMemory::load(NodeId id, const Units& units) {
  const Node& node = state_.node(id);
  const Rows result = state_.rows(id);
  const std::span all(result[units.front()], result[units.back() + 1]);
  if (node.operands.size() == 3) std::ranges::fill(all, std::byte{0});
  const Touch how = state_.node(node.operands[0]).op == Op::Input ? Touch::ReadAsInput : Touch::Read;
  access(node, units, node.type, how,
         [=](Unit unit, const std::byte* data, std::size_t bytes) { copy_bytes(result[unit], data, bytes); });
  if (!node.type.is_bool()) return;
  for (std::byte& lane : all) lane = std::byte{lane != std::byte{0}};
}

void CheckedMemory::store(NodeId id, const Units& units) {
  const Node& node = state_.node(id);
  const Rows value = state_.rows(node.operands[2]);
  access(node, units, state_.node(node.operands[2]).type, Touch::Write,
         [=](Unit unit, std::byte* data, std::size_t bytes) { copy_bytes(data, value[unit], bytes); });
}

void CheckedMemory::prefetch(NodeId id, const Units& units) {
  const Node& node = state_.node(id);
  const NodeId memory = node.operands[0];
  const Integers indices(state_, node.operands[1]);
  for (const Unit unit : units) {
    if (indices[unit] < array(memory).bytes / state_.node(memory).type.bytes()) continue;
    throw Misstep(unit, fmt::format("item {} of {}: out of bounds", static_cast<std::int64_t>(indices[unit]),
                                    describe(state_.script.kernel, memory)));
  }
}

void CheckedMemory::atomic(NodeId id, const Units& units) {
  const Node& node = state_.node(id);
  const Rows old = state_.rows(id), expected = state_.rows(node.operands[2]),
             value = state_.rows(node.operands.back());
  const Lanewise combine = state_.script.steps[id].lanewise;
  auto ordering = node.as<Ordering>();
  if (state_.node(node.operands[0]).op == Op::Shared) ordering.scope = Scope::Cube;
  const Touch how = ordering.scope == Scope::Cube ? Touch::CubeAtomic : Touch::DeviceAtomic;

  static std::mutex mutex;  // launches on other threads may use the same address
  const std::scoped_lock lock(mutex);
  access(node, units, node.type, how, [&](Unit unit, std::byte* data, std::size_t bytes) {
    copy_bytes(old[unit], data, bytes);
    Ordering achieved = ordering;
    if (combine != nullptr) {
      combine(data, old[unit], value[unit], nullptr, 1);
    } else if (node.op == Op::AtomicExchange || std::memcmp(data, expected[unit], bytes) == 0) {
      copy_bytes(data, value[unit], bytes);
    } else {  // a failed exchange stores nothing, so it releases nothing
      achieved.order = ordering.acquires() ? Order::Acquire : Order::Relaxed;
    }
    history_.atomic(reinterpret_cast<std::uintptr_t>(data), unit, achieved);
  });
}

}  // namespace cubefold::interpreter

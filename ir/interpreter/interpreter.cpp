// A cube runs in lockstep: each node for all its active units, then the next node. Values are immutable and
// die with their region, so a pure node need not spare the idle units, and is one tight loop from the first
// active unit to the last.
#include <cubefold/ir/fail.h>
#include <cubefold/ir/interpreter/flow.h>
#include <cubefold/ir/interpreter/interpreter.h>
#include <cubefold/ir/interpreter/memory.h>
#include <cubefold/ir/reused.h>

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <random>

namespace cubefold {
namespace interpreter {
namespace {

class Launch {
 public:
  Launch(const Script& script, std::uint32_t cubes, std::span<const CheckedArgument> arguments,
         std::byte* storage)
      : script_(script),
        state_{script, storage},
        cubes_(cubes),
        flow_(script.units),
        history_(script.units, script.plane_dim),
        memory_(state_, arguments, history_) {
    std::ranges::copy(script.constants, state_.bytes);
    for (NodeId id = 0; id < arguments.size(); ++id) {
      const Node& node = state_.node(id);
      if (node.op != Op::Scalar) continue;
      std::uint64_t bits = arguments[id].argument.bits;
      if (node.type.is_bool()) bits = static_cast<std::uint8_t>(bits) != 0 ? 1 : 0;
      std::memcpy(state_.rows(id).data, &bits, node.type.bytes());
    }
  }

  void run_cube(std::uint32_t cube) {
    cube_ = cube;
    history_.start_cube(cube);
    memory_.settle_shared();
    std::fill(state_.bytes + script_.marks_offset, state_.bytes + script_.state_bytes, std::byte{0});
    try {
      for (id_ = script_.entry; id_ < script_.steps.size();
           id_ = active().empty() ? step().closer : id_ + 1) {
        execute(state_.node(id_));
      }
    } catch (const Misstep& misstep) {
      fail(ErrorCode::Fault, "kernel {:?}, %{} ({}), cube {}, unit {}: {}", script_.kernel.name, id_,
           info(state_.node(id_).op).name, cube, misstep.unit, misstep.what());
    }
  }

 private:
  void execute(const Node& node) {
    switch (node.op) {
      case Op::Scalar:
      case Op::Input:
      case Op::Buffer:
      case Op::Shared:
      case Op::Private:
      case Op::Variable:
      case Op::Constant: return;
      case Op::UnitPos: return unit_pos();
      case Op::CubePos: return write(result().data, 0, cube_);
      case Op::CubeCount: return write(result().data, 0, cubes_);
      case Op::PlaneDim: return write(result().data, 0, static_cast<std::uint32_t>(script_.plane_dim));
      case Op::Add:
      case Op::Sub:
      case Op::Mul:
      case Op::Div:
      case Op::Rem:
      case Op::MulHi:
      case Op::Neg:
      case Op::Abs:
      case Op::Min:
      case Op::Max:
      case Op::Fma:
      case Op::Sqrt:
      case Op::Floor:
      case Op::FastExp2:
      case Op::And:
      case Op::Or:
      case Op::Xor:
      case Op::Not:
      case Op::Shl:
      case Op::Shr:
      case Op::CountOnes:
      case Op::LeadingZeros:
      case Op::Eq:
      case Op::Ne:
      case Op::Lt:
      case Op::Le:
      case Op::Cast: return lanewise(node);
      case Op::Select: return type(node, 0).lanes == node.type.lanes ? lanewise(node) : select_lines(node);
      case Op::Bitcast: return copy_rows(result(), operand(node, 0), node.type.bytes(), rows());
      case Op::Splat: return slice(node, {0, 0});
      case Op::Slice: return slice(node, node.as<LaneRange>());
      case Op::Concat: return concat(node);
      case Op::Get: return get(node);
      case Op::Set: return set(node);
      case Op::Load: return memory_.load(id_, active());
      case Op::Store: return memory_.store(id_, active());
      case Op::Prefetch: return memory_.prefetch(id_, active());
      case Op::AtomicAdd:
      case Op::AtomicMin:
      case Op::AtomicMax:
      case Op::AtomicExchange:
      case Op::AtomicCompareExchange: return memory_.atomic(id_, active());
      case Op::Shuffle:
      case Op::ShuffleXor: return shuffle(node);
      case Op::Ballot: return ballot(node);
      case Op::PlaneAdd:
      case Op::PlaneMin:
      case Op::PlaneMax: return plane_fold(node);
      case Op::PlaneBarrier:
        return each_plane([&](std::size_t first) { history_.plane_barrier(first / script_.plane_dim); });
      case Op::CubeBarrier:
        flow_.require_whole(script_.units, "cube");
        memory_.settle_shared();
        return history_.cube_barrier();
      case Op::If: return flow_.enter_if(state_.rows(node.operands[0]));
      case Op::Else: return flow_.enter_else();
      case Op::Loop: return flow_.enter_loop(id_);
      case Op::BreakIf: return flow_.break_if(state_.rows(node.operands[0]));
      case Op::End: id_ = flow_.end(id_); return;
    }
  }

  const Step& step() const { return script_.steps[id_]; }
  const Units& active() const { return flow_.active(); }
  Type type(const Node& node, std::size_t i) const { return state_.node(node.operands[i]).type; }

  // A pure node computes rows() rows, which start at the first active unit.
  std::size_t rows() const { return step().stride == 0 ? 1 : active().back() + 1 - active().front(); }
  Rows from_first_active(NodeId id) const {
    return state_.rows(id).from(active().front() * script_.steps[id].stride);
  }
  Rows result() const { return from_first_active(id_); }
  Rows operand(const Node& node, std::size_t i) const { return from_first_active(node.operands[i]); }

  void unit_pos() const {
    std::byte* positions = state_.rows(id_).data;
    for (std::uint32_t unit = active().front(), last = active().back(); unit <= last; ++unit) {
      write(positions, unit, unit);
    }
  }

  void lanewise(const Node& node) const {
    const std::size_t count = rows();
    std::array<const std::byte*, 3> operands{};
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      const Rows given = operand(node, i);
      operands[i] = given.data;
      if (given.stride != 0 || count == 1) continue;
      const std::size_t bytes = type(node, i).bytes();
      const Rows spare{state_.bytes + script_.spare_offset + i * script_.spare_bytes, bytes};
      copy_rows(spare, given, bytes, count);
      operands[i] = spare.data;
    }
    step().lanewise(result().data, operands[0], operands[1], operands[2], count * node.type.lanes);
  }

  void select_lines(const Node& node) const {
    const Rows to = result(), condition = operand(node, 0), yes = operand(node, 1), no = operand(node, 2);
    with_size(node.type.bytes(), [=, count = rows()](auto size) {
      for (std::size_t row = 0; row < count; ++row) {
        std::memcpy(to[row], *condition[row] != std::byte{0} ? yes[row] : no[row], size);
      }
    });
  }

  void slice(const Node& node, LaneRange range) const {
    const std::size_t lane_bytes = node.type.element_bytes();
    const Rows from = operand(node, 0).from(range.first * lane_bytes);
    if (range.step == 1) return copy_rows(result(), from, node.type.bytes(), rows());
    for (std::size_t byte = 0; std::cmp_less(byte, node.type.bytes()); byte += lane_bytes) {
      copy_rows(result().from(byte), from.from(byte * range.step), lane_bytes, rows());
    }
  }

  void concat(const Node& node) const {
    Rows to = result();
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      copy_rows(to, operand(node, i), type(node, i).bytes(), rows());
      to = to.from(type(node, i).bytes());
    }
  }

  void get(const Node& node) const {
    const NodeId variable = node.operands[0];
    if (script_.steps[variable].has_marks) {
      for (const Unit unit : active()) {
        if (*state_.marks(variable)[unit] != std::byte{0}) continue;
        throw Misstep(unit, fmt::format("variable %{}: {}", variable, unwritten));
      }
    }
    copy_rows(result(), operand(node, 0), node.type.bytes(), rows());
  }

  void set(const Node& node) const {
    const NodeId variable = node.operands[0];
    if (script_.steps[variable].has_marks) {
      for (const Unit unit : active()) *state_.marks(variable)[unit] = std::byte{1};
    }
    const Rows to = state_.rows(variable), from = state_.rows(node.operands[1]);
    if (active().front() + active().size() == active().back() + 1U) {
      return copy_rows(operand(node, 0), operand(node, 1), to.stride, active().size());
    }
    with_size(to.stride, [&](auto size) {
      for (const Unit unit : active()) std::memcpy(to[unit], from[unit], size);
    });
  }

  /// Calls `body` with the first unit of each active plane.
  template <class Body>
  void each_plane(Body body) const {
    flow_.require_whole(script_.plane_dim, "plane");
    for (std::size_t i = 0; i < active().size(); i += script_.plane_dim) body(std::size_t{active()[i]});
  }

  void shuffle(const Node& node) const {
    const Rows to = state_.rows(id_), value = state_.rows(node.operands[0]),
               source = state_.rows(node.operands[1]);
    const std::size_t last = script_.plane_dim - 1, own_bits = node.op == Op::ShuffleXor ? last : 0;
    each_plane([&](std::size_t first) {
      with_size(to.stride, [=](auto size) {
        for (std::size_t unit = first; unit <= first + last; ++unit) {
          const std::size_t position = (read<std::uint32_t>(source[unit]) ^ (unit & own_bits)) & last;
          std::memcpy(to[unit], value[first + position], size);
        }
      });
    });
  }

  /// Gives all units of a plane the result of its first.
  void share(std::size_t first) const {
    const Rows to = state_.rows(id_);
    copy_rows({to[first + 1], to.stride}, {to[first], 0}, to.stride, script_.plane_dim - 1);
  }

  void ballot(const Node& node) const {
    const Rows condition = state_.rows(node.operands[0]);
    each_plane([&](std::size_t first) {
      std::uint64_t bits = 0;
      for (std::size_t i = 0; i < script_.plane_dim; ++i)
        bits |= std::to_integer<std::uint64_t>(*condition[first + i]) << i;
      write(state_.rows(id_).data, first, bits);
      share(first);
    });
  }

  void plane_fold(const Node& node) const {
    each_plane([&](std::size_t first) {
      const Rows totals{state_.rows(id_)[first], step().stride}, value = state_.rows(node.operands[0]);
      copy_rows(totals, {value[first], value.stride}, totals.stride, script_.plane_dim);
      for (std::size_t half = script_.plane_dim / 2; half > 0; half /= 2) {
        step().lanewise(totals[0], totals[0], totals[half], nullptr, half);
      }
      share(first);
    });
  }

  const Script& script_;
  State state_;
  std::uint32_t cubes_;
  std::uint32_t cube_ = 0;
  NodeId id_ = 0;
  Flow flow_;
  History history_;
  CheckedMemory memory_;
};

}  // namespace
}  // namespace interpreter

Interpreter::Interpreter(const Kernel& kernel, int plane_dim)
    : script_(std::make_shared<interpreter::Script>(kernel, plane_dim)) {}

void Interpreter::run(std::uint32_t cubes, std::span<const CheckedArgument> arguments) const {
  if (cubes > max_cubes) {
    unsupported("kernel {:?}: the simulator runs at most {} cubes, not {}", script_->kernel.name, max_cubes,
                cubes);
  }
  std::vector<std::uint32_t> order(cubes);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, std::minstd_rand(cubes));
  // Clearing or even mapping it afresh would cost more than a small launch.
  const Reused<std::vector<std::byte>> storage;
  storage->resize(std::max({storage->size(), script_->state_bytes, array_alignment}));
  interpreter::Launch launch(*script_, cubes, arguments, storage->data());
  for (const std::uint32_t cube : order) launch.run_cube(cube);
}

}  // namespace cubefold

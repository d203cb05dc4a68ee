#include <cubefold/ir/op.h>
#include <cubefold/ir/type.h>

#include <algorithm>
#include <array>

namespace cubefold {
namespace {

constexpr auto table = std::to_array<OpInfo>({
    {Op::Scalar, "scalar", Form::Declaration, 0, 0, AnyElement, Immediate::Parameter},
    {Op::Input, "input", Form::Declaration, 0, 0, AnyElement, Immediate::Parameter},
    {Op::Buffer, "buffer", Form::Declaration, 0, 0, AnyElement, Immediate::Parameter},
    {Op::Shared, "shared", Form::Declaration, 0, 0, AnyElement, Immediate::Length},
    {Op::Private, "private", Form::Declaration, 0, 0, AnyElement, Immediate::Length},
    {Op::Variable, "variable", Form::Declaration, 0, 0},
    {Op::Constant, "constant", Form::Declaration, 0, 0, AnyElement, Immediate::Bits},
    {Op::UnitPos, "unit_pos", Form::Position, 0, 0},
    {Op::CubePos, "cube_pos", Form::Position, 0, 0},
    {Op::CubeCount, "cube_count", Form::Position, 0, 0},
    {Op::PlaneDim, "plane_dim", Form::Position, 0, 0},
    {Op::Add, "add", Form::Lanewise, 2, 2, Numbers},
    {Op::Sub, "sub", Form::Lanewise, 2, 2, Numbers},
    {Op::Mul, "mul", Form::Lanewise, 2, 2, Numbers},
    {Op::Div, "div", Form::Lanewise, 2, 2, Numbers},
    {Op::Rem, "rem", Form::Lanewise, 2, 2, Integers},
    {Op::MulHi, "mul_hi", Form::Lanewise, 2, 2, Integers},
    {Op::Neg, "neg", Form::Lanewise, 1, 1, Numbers},
    {Op::Abs, "abs", Form::Lanewise, 1, 1, Numbers},
    {Op::Min, "min", Form::Lanewise, 2, 2},
    {Op::Max, "max", Form::Lanewise, 2, 2},
    {Op::Fma, "fma", Form::Lanewise, 3, 3, Floats},
    {Op::Sqrt, "sqrt", Form::Lanewise, 1, 1, Floats},
    {Op::Floor, "floor", Form::Lanewise, 1, 1, Floats},
    {Op::FastExp2, "fast_exp2", Form::Lanewise, 1, 1, Floats},
    {Op::And, "and", Form::Lanewise, 2, 2, Bools | Integers},
    {Op::Or, "or", Form::Lanewise, 2, 2, Bools | Integers},
    {Op::Xor, "xor", Form::Lanewise, 2, 2, Bools | Integers},
    {Op::Not, "not", Form::Lanewise, 1, 1, Bools | Integers},
    {Op::Shl, "shl", Form::Lanewise, 2, 2, Integers},
    {Op::Shr, "shr", Form::Lanewise, 2, 2, Integers},
    {Op::CountOnes, "count_ones", Form::Lanewise, 1, 1, Integers},
    {Op::LeadingZeros, "leading_zeros", Form::Lanewise, 1, 1, Integers},
    {Op::Eq, "eq", Form::Comparison, 2, 2},
    {Op::Ne, "ne", Form::Comparison, 2, 2},
    {Op::Lt, "lt", Form::Comparison, 2, 2},
    {Op::Le, "le", Form::Comparison, 2, 2},
    {Op::Select, "select", Form::Select, 3, 3},
    {Op::Cast, "cast", Form::Cast, 1, 1},
    {Op::Bitcast, "bitcast", Form::Bitcast, 1, 1, Numbers},
    {Op::Splat, "splat", Form::Splat, 1, 1},
    {Op::Slice, "slice", Form::Slice, 1, 1, AnyElement, Immediate::Lanes},
    {Op::Concat, "concat", Form::Concat, 2, max_lanes},
    {Op::Get, "get", Form::Get, 1, 1},
    {Op::Set, "set", Form::Set, 2, 2},
    {Op::Load, "load", Form::Load, 2, 3, AnyElement, Immediate::Access},
    {Op::Store, "store", Form::Store, 3, 4, AnyElement, Immediate::Access},
    {Op::Prefetch, "prefetch", Form::Prefetch, 2, 2},
    {Op::AtomicAdd, "atomic_add", Form::Atomic, 3, 3, Numbers, Immediate::Ordering},
    {Op::AtomicMin, "atomic_min", Form::Atomic, 3, 3, Integers, Immediate::Ordering},
    {Op::AtomicMax, "atomic_max", Form::Atomic, 3, 3, Integers, Immediate::Ordering},
    {Op::AtomicExchange, "atomic_exchange", Form::Atomic, 3, 3, Integers, Immediate::Ordering},
    {Op::AtomicCompareExchange, "atomic_compare_exchange", Form::Atomic, 4, 4, Integers, Immediate::Ordering},
    {Op::Shuffle, "shuffle", Form::Shuffle, 2, 2},
    {Op::ShuffleXor, "shuffle_xor", Form::Shuffle, 2, 2},
    {Op::Ballot, "ballot", Form::Ballot, 1, 1},
    {Op::PlaneAdd, "plane_add", Form::PlaneFold, 1, 1, Integers},
    {Op::PlaneMin, "plane_min", Form::PlaneFold, 1, 1, Integers},
    {Op::PlaneMax, "plane_max", Form::PlaneFold, 1, 1, Integers},
    {Op::PlaneBarrier, "plane_barrier", Form::Statement, 0, 0},
    {Op::CubeBarrier, "cube_barrier", Form::Statement, 0, 0},
    {Op::If, "if", Form::Statement, 1, 1},
    {Op::Else, "else", Form::Statement, 0, 0},
    {Op::Loop, "loop", Form::Statement, 0, 0},
    {Op::BreakIf, "break_if", Form::Statement, 1, 1},
    {Op::End, "end", Form::Statement, 0, 0},
});

static_assert(table.back().op == Op::End && table.size() == static_cast<std::size_t>(Op::End) + 1 &&
                  std::ranges::is_sorted(table, {}, &OpInfo::op),
              "the table lists every opcode, in order");

}  // namespace

std::span<const OpInfo> all_ops() { return table; }
const OpInfo& info(Op op) { return table.at(static_cast<std::size_t>(op)); }

}  // namespace cubefold

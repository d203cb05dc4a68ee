// A request, validated and analysed: all that planning starts from. Needs no device. Internal.
#pragma once

#include <cubefold/reduce/operation/signature.h>
#include <cubefold/reduce/problem/layout.h>
#include <cubefold/reduce/reduce.h>

#include <algorithm>

namespace cubefold {

/// What the host and the kernels say of bad bounds, given the position, the value, and the extent or the
/// offset before it.
namespace bad_bounds {
inline constexpr const char* offset = "offsets[{}] is {}, outside the axis: use 0 to {}";
inline constexpr const char* begin = "begins[{}] is {}, outside the axis: use 0 to {}";
inline constexpr const char* end = "ends[{}] is {}, outside the axis: use 0 to {}";
inline constexpr const char* decrease = "offsets[{}] is {}, below the {} before it: offsets may not decrease";
}  // namespace bad_bounds

/// What a tensor is to a reduction.
enum class Role : std::uint8_t {
  Elements,  ///< It is reduced.
  StatesIn,  ///< The same, where each element is a stored state.
  Extras,    ///< It has an element for each result, which a fused write reads.
  Bounds,    ///< The offsets, the begins or the ends of segments.
  Keys,
  Order,   ///< Grouped keys' positions, which pick the elements, the weights and the indices to gather.
  Gather,  ///< Indices that pick rows.
  Results,
  StatesOut,    ///< Results that are left unfinished.
  ElementsOut,  ///< A full-size output, of a fused function or a scan.
  Totals,       ///< One that it gathers from several rows.
};

struct TensorOperand {
  bool is_reduced() const { return role == Role::Elements || role == Role::StatesIn; }
  bool holds_positions() const { return role >= Role::Bounds && role <= Role::Gather; }
  bool is_output() const { return role >= Role::Results; }

  Role role;
  TensorSpec spec;  ///< As the caller sees it.
  /// The values at each of its positions, which are top-k's k or the words of a state, and the stride between
  /// them.
  std::int64_t entries = 1, entry_stride = 0;
  std::int64_t segment_stride = 0;  ///< From one segment's position to the next's.
  /// What it moves by for each 1 in the value of the Order and of the Gather. It then stands still along the
  /// axis.
  std::int64_t order_stride = 0, gather_stride = 0;
  /// Of an input: a bit for the position of each operand that is an output and may have the very same memory.
  std::uint32_t overwritten_by = 0;
};

/// Which kind of routine a request needs.
enum class Pattern : std::uint8_t { Reduce, Segments, Fuse, Scan, Keys, Group };

struct Problem {
  /// Takes what PlainRequest gives, and throws Invalid or Unsupported. `wide` asks for 64-bit addressing
  /// where 32 would do.
  explicit Problem(const Request& request, bool wide = false);

  /// The positions among the operands of those with that role.
  std::vector<std::size_t> with_role(Role role) const;
  std::int64_t reduced_inputs() const { return std::ranges::count_if(operands, &TensorOperand::is_reduced); }
  std::size_t first_output() const {
    return std::ranges::find_if(operands, &TensorOperand::is_output) - operands.begin();
  }
  Type type_of(std::size_t operand) const { return operands[operand].spec.type; }
  std::vector<TensorSpec> outputs() const;

  /// Whether there is nothing to write, and so nothing to launch.
  bool is_empty() const {
    return std::ranges::all_of(
        operands, [](const TensorOperand& x) { return !x.is_output() || element_count(x.spec.shape) == 0; });
  }
  Pattern pattern() const {
    if (signature->formula() != nullptr) return Pattern::Fuse;
    if (keys && !keys->are_grouped) return is_grouping(signature->graph()) ? Pattern::Group : Pattern::Keys;
    return scan ? Pattern::Scan : (segments ? Pattern::Segments : Pattern::Reduce);
  }
  bool is_wide() const { return signature->types().index == u64; }
  /// The size of one element of the lead input.
  int element_bytes() const { return type_of(layout.lead).bytes(); }
  /// Whether an Order or a Gather says where the elements are.
  bool has_picks() const {
    return std::ranges::any_of(
        operands, [](const TensorOperand& x) { return x.role == Role::Order || x.role == Role::Gather; });
  }
  /// The bytes of the lead input's distinct elements, or of all that are picked.
  std::int64_t input_bytes() const;
  bool is_small() const { return input_bytes() < 1 << 18; }

  std::vector<TensorOperand> operands;  ///< The request's inputs, then its outputs.
  std::int64_t first_index = 0;
  std::shared_ptr<const Signature> signature;
  Layout layout;
  /// Options::batch_invariant, for an operation to which it matters. The order of combining may then depend
  /// on the reduced extents and on `reduces_last_axis`, and on no kept extent or address.
  bool is_batch_invariant = false;
  bool reduces_last_axis = false;

  /// With segments, the layout's one reduced dimension is the whole axis, and is reversed only in a scan.
  std::optional<Segments> segments;
  std::int64_t segment_count = 0;
  /// The layout's one reduced dimension goes up through memory, and the index's stride tells which way that
  /// is. What a fused write reads then has the role of elements.
  std::optional<Scan> scan;
  /// Each key is a segment, so `segments` and `segment_count` are set too.
  std::optional<Keys> keys;
  /// For keys that are not grouped: the same request for keys that are.
  std::shared_ptr<const Request> once_grouped;
  std::int64_t table_rows = 0;  ///< That a Gather picks among.
  // As in Options.
  std::optional<double> fill, initial;
  bool into_output = false;

 private:
  /// Lets full-size outputs be the inputs that have their strides, where a unit writes only what it has read.
  void allow_overwriting(std::span<const Extents> strides, std::int64_t count);
  void analyse_reduction(const Request& given, bool wide);
  void analyse_group(const Request& request, bool wide);
  void analyse_fused(const Request& request, bool wide);
};

/// The widest alignment that a kernel relies on.
inline constexpr int line_alignment = 16;
/// For each operand, the bytes by which its `data` lies past a multiple of line_alignment.
using Misalignments = std::vector<int>;

/// All that a plan is chosen and scheduled for.
struct Context {
  const Problem& problem;
  const DeviceInfo& device;
  Misalignments misalignments = Misalignments(problem.operands.size(), 0);
};

/// The bytes of its elements, with those that it repeats counted once.
std::int64_t distinct_bytes(const TensorSpec& spec);

/// Whether tensors share memory. Deciding that exactly is a knapsack problem, so strides that interleave in
/// ways that no slicing of an array gives are taken to overlap.
bool overlaps_itself(const TensorSpec& spec);
bool overlap(const Tensor& a, const Tensor& b);

/// A request's run-time scalars as a kernel's arguments. Throws Invalid unless their types can hold them.
std::vector<Argument> scalar_arguments(const Problem& problem, std::span<const double> values);

/// Runs `action`, and puts the operation's name before the message of any Error that it throws.
template <class Action>
void naming_errors(const std::string& operation, Action action) {
  try {
    action();
  } catch (const Error& error) {
    throw Error(error.code(), operation + ": " + error.what());
  }
}

}  // namespace cubefold

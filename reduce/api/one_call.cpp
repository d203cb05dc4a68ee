// The one-call form: a look-up of the prepared reduction, then its run.
#include <cubefold/ir/fail.h>
#include <cubefold/ir/reused.h>
#include <cubefold/reduce/problem/problem.h>
#include <cubefold/runtime/lru.h>

#include <bit>

namespace cubefold {
namespace {

/// Everything about a call but its addresses and its stream.
class CallKey {
 public:
  const std::vector<std::int64_t>& of(const Device& device, const Operation& operation,
                                      std::span<const Tensor> inputs, std::span<const Tensor> outputs,
                                      const Options& options) {
    words_.clear();
    add(reinterpret_cast<std::intptr_t>(&device));
    add(reinterpret_cast<std::intptr_t>(&operation.shared()));
    for (const std::span<const Tensor> tensors : {inputs, outputs}) {
      add(std::ssize(tensors));
      for (const Tensor& tensor : tensors) {
        add_type(tensor.spec.type);
        add_all(tensor.spec.shape);
        add_all(tensor.spec.strides);
      }
    }
    // Naming every field makes a new option fail to compile until it is added here.
    const auto& [axes, accumulation_type, output_type, index_type, strategy, identity_if_empty, first_index,
                 allow_atomics, segments, convert_elements] = options;
    add(segments ? static_cast<int>(segments->form) : -1);
    if (segments) add(segments->size);
    add(first_index);
    add(axes ? 1 : 0);
    if (axes) add_all(*axes);
    for (const auto& type : {accumulation_type, output_type, index_type}) add_type(type);
    add_all(strategy);
    for (const bool flag : {identity_if_empty, allow_atomics, convert_elements}) add(flag ? 1 : 0);
    return words_;
  }

 private:
  void add(std::int64_t word) { words_.push_back(word); }
  void add_type(std::optional<Type> type) {
    add(type ? std::int64_t{type->lanes} * 256 + static_cast<int>(type->element) : -1);
  }
  template <class Range>
  void add_all(const Range& range) {
    add(std::ssize(range));
    for (const auto word : range) add(word);
  }

  std::vector<std::int64_t> words_;
};

std::vector<TensorSpec> specs_of(std::span<const Tensor> tensors) {
  std::vector<TensorSpec> specs;
  for (const Tensor& tensor : tensors) specs.push_back(tensor.spec);
  return specs;
}

/// The operation is kept too, so that no other can take its address while it is in a key.
using Known = std::pair<Reduction, Operation>;

/// A thread's own copies of what the process has prepared, found with no lock and no shared count to change.
class Recent {
 public:
  /// It lasts until the next look-up.
  const Reduction& find(Device& device, const Operation& operation, std::span<const Tensor> inputs,
                        std::span<const Tensor> outputs, const Options& options) {
    static Lru<std::vector<std::int64_t>, Known> shared(4096);
    const auto prepare = [&] {
      return Known(Reduction(device, {operation, specs_of(inputs), options, specs_of(outputs)}), operation);
    };
    const std::vector<std::int64_t>& key = key_.of(device, operation, inputs, outputs, options);
    std::uint64_t mixed = 0;
    for (const std::int64_t word : key) mixed = std::rotl(mixed, 7) + static_cast<std::uint64_t>(word);
    Slot& slot = slots_[mixed % slot_count];
    if (slot.key != key) slot = {key, shared.get(key, prepare)};
    return slot.known->first;
  }

 private:
  struct Slot {
    std::vector<std::int64_t> key;
    std::optional<Known> known;
  };
  static constexpr std::size_t slot_count = 251;  // a prime, so that every bit of a key counts
  CallKey key_;
  std::vector<Slot> slots_ = std::vector<Slot>(slot_count);
};

}  // namespace

void reduce(Device& device, const Operation& operation, std::span<const Tensor> inputs,
            std::span<const Tensor> outputs, const Options& options, Stream stream) {
  if (inputs.size() + outputs.size() > max_operands)
    invalid("{}: a reduction has at most {} tensors", operation.name(), max_operands);
  const Reused<Recent> recent;
  const Reduction& found = recent->find(device, operation, inputs, outputs, options);
  std::array<const void*, max_operands> from{};
  std::array<void*, max_operands> to{};
  for (std::size_t i = 0; i < inputs.size(); ++i) from[i] = inputs[i].data;
  for (std::size_t i = 0; i < outputs.size(); ++i) to[i] = const_cast<void*>(outputs[i].data);
  found.run({from.data(), inputs.size()}, {to.data(), outputs.size()}, stream);
}

}  // namespace cubefold

// The bytes that tell one kind of call from another, by which the one-call form and the bindings find what
// they have prepared. Internal.
#pragma once

#include <cubefold/reduce/reduce.h>

#include <bit>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

namespace cubefold {

/// Made to be reused: it keeps its memory, and appends with no call where std::string makes one.
class CallKey {
 public:
  void clear() { size_ = 0; }
  std::string_view bytes() const { return {memory_.data(), size_}; }

  template <class... T>
  void add(const T&... values) {
    static_assert((std::has_unique_object_representations_v<T> && ...), "padding would hold anything");
    char* next = extend((sizeof(T) + ...));  // NOLINT(bugprone-sizeof-expression)
    ((std::memcpy(next, static_cast<const void*>(&values), sizeof(T)), next += sizeof(T)),
     ...);  // NOLINT(bugprone-sizeof-expression)
  }

  template <class Range>
  void add_all(const Range& range) {
    add(static_cast<int>(range.size()));
    const std::span bytes = std::as_bytes(std::span(range));
    if (!bytes.empty()) std::memcpy(extend(bytes.size()), bytes.data(), bytes.size());
  }

  void add_type(const std::optional<Type>& type) {
    add(type ? type->lanes * 256 + static_cast<int>(type->element) : -1);
  }

  void add_spec(const TensorSpec& spec) {
    add_type(spec.type);
    add_all(spec.shape);
    add_all(spec.strides);
  }

  /// All but the scalars' values, which each call gives anew.
  void add_options(const Options& options) {
    // Naming every field makes a new option fail to compile until it is added here.
    const auto& [axes, accumulation_type, output_type, index_type, strategy, identity_if_empty, first_index,
                 allow_atomics, segments, convert_elements, scalars, batch_invariant, scan, keys, gather,
                 weights, fill, into_output, where, initial] = options;
    add(axes.has_value(), identity_if_empty, first_index, allow_atomics, segments.has_value(),
        convert_elements, scalars.empty(), batch_invariant, scan.has_value(), keys.has_value(), gather,
        weights, fill.has_value(), into_output, where, initial.has_value());
    if (initial) add(std::bit_cast<std::uint64_t>(*initial));
    if (keys) add(keys->size, keys->are_grouped);
    if (fill) add(std::bit_cast<std::uint64_t>(*fill));
    if (scan) add(*scan);
    if (axes) add_all(*axes);
    if (segments) add(segments->form, segments->size);
    for (const auto* type : {&accumulation_type, &output_type, &index_type}) add_type(*type);
    add_all(strategy);
  }

 private:
  char* extend(std::size_t bytes) {
    size_ += bytes;
    if (size_ > memory_.size()) memory_.resize(2 * size_);
    return memory_.data() + size_ - bytes;
  }

  std::vector<char> memory_;
  std::size_t size_ = 0;
};

}  // namespace cubefold

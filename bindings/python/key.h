// The bytes that tell one kind of call from another, and what is remembered under them.
#pragma once

#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <vector>

namespace cubefold::python {

/// Made to be reused: it keeps its memory, and appends with no call where std::string makes one.
class Key {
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

 private:
  char* extend(std::size_t bytes) {
    size_ += bytes;
    if (size_ > memory_.size()) memory_.resize(2 * size_);
    return memory_.data() + size_ - bytes;
  }

  std::vector<char> memory_;
  std::size_t size_ = 0;
};

/// The GIL guards it.
template <class Value>
class Memo {
 public:
  /// The value under the key that `describe` fills. If there is none, `make` gives it, and may let other
  /// threads in.
  template <class Describe, class Make>
  std::shared_ptr<Value> find(const Describe& describe, const Make& make) {
    reused_.clear();
    describe(reused_);
    if (last_ != nullptr && last_->first == reused_.bytes()) return last_->second;
    if (const auto found = known_.find(reused_.bytes()); found != known_.end())
      return (last_ = &*found)->second;
    std::string key(reused_.bytes());
    auto value = std::make_shared<Value>(make());
    last_ = nullptr;
    if (known_.size() >= capacity) std::exchange(known_, {}).clear();
    known_.emplace(std::move(key), value);
    return value;
  }

 private:
  static constexpr std::size_t capacity =
      4096;  // the library keeps the kernels, so starting afresh costs little
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  std::unordered_map<std::string, std::shared_ptr<Value>, Hash, std::equal_to<>> known_;
  const std::pair<const std::string, std::shared_ptr<Value>>* last_ = nullptr;  // a loop then hashes nothing
  Key reused_;
};

}  // namespace cubefold::python

// Working space that a thread keeps from call to call. Internal.
#pragma once

#include <optional>

namespace cubefold {

/// Borrows the thread's one T, as the last borrower left it. Gives a fresh T instead where a plain
/// thread_local would go wrong: in a call from inside another, such as a host's thread pool makes while it
/// waits, and in one from a destructor that runs after the thread's own variables are gone.
template <class T>
class Reused {
 public:
  Reused() {
    if (taken_) {
      value_ = &fresh_.emplace();
      return;
    }
    thread_local Kept kept;
    value_ = &kept.value;
    taken_ = true;
  }
  Reused(const Reused&) = delete;
  Reused& operator=(const Reused&) = delete;
  ~Reused() {
    if (!fresh_) taken_ = false;
  }

  T& operator*() const { return *value_; }
  T* operator->() const { return value_; }

 private:
  struct Kept {
    T value;
    ~Kept() { taken_ = true; }
  };
  static inline thread_local bool taken_ = false;
  std::optional<T> fresh_;
  T* value_;
};

}  // namespace cubefold

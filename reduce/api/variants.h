// The launchers of one prepared reduction: one for each alignment of its data, replaced once tuning is due.
// Internal.
#pragma once

#include <cubefold/reduce/planning/launcher.h>
#include <cubefold/reduce/planning/strategy.h>
#include <cubefold/runtime/mutex.h>

#include <atomic>
#include <chrono>
#include <list>

namespace cubefold {

/// Threads may share it.
class Variants {
 public:
  /// Keeps references to all four.
  Variants(Device& device, const Request& request, const Strategy& strategy, const Problem& problem)
      : device_(device), request_(request), strategy_(strategy), problem_(problem) {}

  // As in Reduction.
  std::string plan() const;
  void tune(Stream stream);
  void run(std::span<const int> misalignments, const CallArguments& call);

 private:
  struct Variant {
    Misalignments misalignments;
    Launcher launcher;
    /// Its key's, which calls add to until it reaches `due`. Null if no call is to tune.
    std::shared_ptr<Usage> usage = nullptr;
    std::chrono::nanoseconds due = {};
    std::chrono::nanoseconds each_call = {};  ///< An estimate, for a GPU, whose calls the host cannot time.
    bool is_final = false;
  };

  const Variant& find_or_make(const Misalignments& misalignments);
  const Variant& tuned(const Variant& untuned, Stream stream);
  std::shared_ptr<const Record> try_tuning(const Choice& choice, Stream stream) const;
  void check_if_plans_disagreed(const Record* record) const;

  Device& device_;
  const Request& request_;
  const Strategy& strategy_;
  const Problem& problem_;

  Mutex mutex_;
  std::list<Variant> all_;  // the newest first; another thread may still be running one that was replaced
  std::atomic<const Variant*> latest_{nullptr};
};

}  // namespace cubefold

#include <cubefold/reduce/topk/placer.h>
#include <cubefold/reduce/topk/skimmer.h>

namespace cubefold::topk {
namespace {

class Skim {
 public:
  explicit Skim(const Frame& frame)
      : frame_(frame),
        b_(frame.blueprint),
        k_(frame.given[b_.k]),
        skimmer_(frame),
        list_(shared_array(b_.levels.empty() ? u16 : frame.given.address(), b_.list + Blueprint::overrun)) {}

  void run(const Value& number) const {
    const Row row(frame_, number);
    for (std::size_t level = b_.levels.size() + 1; level-- > 0;) {
      Items items =
          level == 0 ? whole_row(frame_, row) : whole_level(frame_, b_.levels[level - 1], number, b_.line);
      if (level == b_.levels.size()) {
        skimmer_.guess_floor(level == 0 ? prefetched(items, row) : items);
      } else {
        narrow_to_groups(items, b_.levels[level]);
      }
      skimmer_.skim(items, level == 0 && has_few() ? 8 : 0);
    }
    emit_in_order(row);
  }

 private:
  bool has_few() const { return b_.capacity == Blueprint::least_capacity; }

  static Items prefetched(Items items, const Row& row) {
    items.scores = [&row](const Value& at) {
      row.prefetch_after(at);
      return row.scores(at);
    };
    return items;
  }

  void narrow_to_groups(Items& items, const Blueprint::Level& above) const {
    for_range(0, k_, 1, [&](const Value& i) {
      list_.store(i, frame_.given[above.size] - 1 - skimmer_.keys().load(i).rank);
    });
    keep_groups(frame_, items, above, list_, k_);
  }

  void emit_in_order(const Row& row) const {
    const KeyArray keys = skimmer_.keys();
    if (has_few()) {
      skimmer_.rank(list_);
      for_range(0, k_, 1,
                [&](const Value& place) { row.emit(place, keys.load(frame_.number(list_.load(place)))); });
    } else {
      const Placer placer(frame_, keys, list_, b_.list, shared_array(u32, 1 << b_.digit_bits));
      placer.place(cast(u32, k_),
                   [&](const Value& place, const Key& key) { row.emit(frame_.number(place), key); });
    }
  }

  const Frame& frame_;
  const Blueprint& b_;
  Value k_;
  Skimmer skimmer_;
  Buffer list_;  // of groups, and at the end of the keys in their order
};

}  // namespace

Kernel skim_kernel(const Signature& signature, const Blueprint& b) {
  return trace_frame("select", signature, b, [&](const Frame& frame) {
    const Skim skim(frame);
    for_range(frame.number(cube_pos()), frame.given[b.rows], frame.number(cube_count()),
              [&](const Value& row) { skim.run(row); });
  });
}

}  // namespace cubefold::topk

// TopK and ArgTopK, as a state of k sorted elements.
#include <cubefold/ir/fail.h>
#include <cubefold/reduce/operation/instructions/builtin.h>

#include <bit>
#include <limits>

namespace cubefold {
namespace {

/// The state holds value, index, value, index, ..., best first.
class TopK final : public Instruction {
 public:
  TopK(std::int64_t k, Direction direction, std::vector<Result> results)
      : k_(k), direction_(direction), results_(std::move(results)) {}
  std::string name() const override { return results_[0] == Result::Value ? "topk" : "argtopk"; }
  Traits traits() const override {
    return {.results = results_, .k = k_, .keeps_input_type = true, .ranks = direction_};
  }

  State identity(Types t) const override { return flatten(Entries(k_, nothing(t.input, t.index))); }

  State lift(Value x, Value index) const override {
    Entries entries(k_, nothing(x.type(), index.type()));
    entries[0] = {x, index};
    return flatten(entries);
  }

  /// The better of each entry and its opposite number are the k best, and fall and then rise. A bitonic
  /// merge sorts those, worst first.
  State combine(State a, State b) const override {
    Entries best;
    for (std::int64_t i = 0; i < k_; ++i) best.push_back(better(entry(a, i), entry(b, k_ - 1 - i)));
    for (std::size_t distance = std::bit_ceil(best.size()) / 2; distance > 0; distance /= 2) {
      for (std::size_t i = 0; i + distance < best.size(); ++i) {
        if ((i & distance) == 0) order(best[i + distance], best[i]);
      }
    }
    return flatten({best.rbegin(), best.rend()});
  }

  State finish(State s, Value count) const override { return finish_as(s[0].type(), s, count); }
  State finish_as(Type output, State s, Value count) const override {
    State results;
    for (const Result result : results_) {
      for (std::int64_t i = 0; i < k_; ++i) {
        const State one = entry(s, i);
        results.push_back(result == Result::Value ? extreme_as(output, direction_, value_of(one), count <= i)
                                                  : one[1]);
      }
    }
    return results;
  }

  /// Most elements are no better than the last entry, and cost one comparison. They come in order, so they
  /// lose ties, to all but an empty entry.
  State step(State s, const Tile& tile) const override {
    const StateVariable best(s);
    for (int line = 0; line < tile.size; ++line) {
      const State now = best.get();
      const State element{tile.lines[line], tile.indices[line]};
      const auto displaces = [&](std::int64_t i) {
        return tile.valid[line] &&
               (is_ahead(element[0], entry(now, i)[0]) || entry(now, i)[1] == highest(tile.types.index));
      };
      const auto insert = [&] {
        Entries entries{select(displaces(0), element, entry(now, 0))};
        for (std::int64_t i = 1; i < k_; ++i) {
          entries.push_back(
              select(displaces(i - 1), entry(now, i - 1), select(displaces(i), element, entry(now, i))));
        }
        best.set(flatten(entries));
      };
      if (k_ <= 2) {
        insert();
      } else {
        if_(any_lane(displaces(k_ - 1)), insert);
      }
    }
    return best.get();
  }

 private:
  using Entries = std::vector<State>;

  static State entry(const State& s, std::int64_t i) { return {s[2 * i], s[2 * i + 1]}; }
  static State flatten(const Entries& entries) {
    State s;
    for (const State& one : entries) s.insert(s.end(), one.begin(), one.end());
    return s;
  }

  bool nan_is_last(Type value) const { return direction_ == Direction::Smallest && value.is_float(); }

  /// An entry that every element precedes.
  State nothing(Type value, Type index) const {
    return {nan_is_last(value) ? constant(value, std::numeric_limits<double>::quiet_NaN())
                               : worst(direction_, value),
            highest(index)};
  }

  /// The places that a short segment leaves hold an infinity, and not the NaN that stood for nothing.
  Value value_of(const State& one) const {
    if (!nan_is_last(one[0].type())) return one[0];
    return select(one[1] == highest(one[1].type()), highest(one[0].type()), one[0]);
  }

  Value is_ahead(const Value& a, const Value& b) const {
    return direction_ == Direction::Largest ? !(a <= b) && !is_nan(b) : !(b <= a) && !is_nan(a);
  }

  Value precedes(const State& a, const State& b) const {
    return is_ahead(a[0], b[0]) || (!is_ahead(b[0], a[0]) && a[1] < b[1]);
  }

  State better(const State& a, const State& b) const { return select(precedes(a, b), a, b); }

  void order(State& first, State& second) const {
    const Value swap = precedes(second, first);
    second = select(swap, std::exchange(first, select(swap, second, first)), second);
  }

  std::int64_t k_;
  Direction direction_;
  std::vector<Result> results_;
};

Operation make_topk(std::int64_t k, Direction direction, const std::vector<Result>& results) {
  if (k < 0) invalid("topk: k is {}, and cannot be negative", k);
  return operation_with<TopK>(k, direction, results);
}

}  // namespace

Operation ops::topk(std::int64_t k, Direction direction) { return make_topk(k, direction, {Result::Value}); }
Operation ops::argtopk(std::int64_t k, Direction direction) {
  return make_topk(k, direction, {Result::Index});
}
Operation ops::topk_with_indices(std::int64_t k, Direction direction) {
  return make_topk(k, direction, {Result::Value, Result::Index});
}

}  // namespace cubefold

#include "ir/random_kernel.h"

#include <cubefold/ir/dsl.h>

#include "ir/harness.h"
#include "support/patterns.h"

namespace cubefold::test {
namespace {

using Unary = Value (*)(const Operand&);
using Binary = Value (*)(const Operand&, const Operand&);

/// Each draw is a statement of its own, since compilers evaluate arguments in different orders.
class Writer {
 public:
  Writer(Random& random, bool barriers, bool planes) : random_(random), barriers_(barriers), planes_(planes) {
    // Few types, so that values meet one another often.
    for (Type& element : elements_) element = random.pick(element_types);
    for (int& lanes : lanes_) lanes = random.pick(std::array{1, 1, 2, 2, 3, 4, 4, 5, 8, 16});
  }

  /// The values that it makes end with it. `together` says that all of a cube's units get here.
  void block(std::int64_t statements, int depth, bool together) {
    const std::size_t outer = values_.size();
    for (std::int64_t i = 0; i < statements; ++i) {
      const std::int64_t kind = random_.below(20);
      if (kind < 2 && depth < 3) {
        control(depth, together);
        continue;
      }
      const Type type = any_type();
      values_.push_back(kind < 5 ? memory(type) : kind < 7 && together ? collective(type) : arithmetic(type));
      if (random_.one_in(3) || i + 1 == statements) show(values_.back());
    }
    while (values_.size() > outer) values_.pop_back();
  }

 private:
  Type any_type() {
    const Type element = random_.pick(elements_);
    return element.line(random_.pick(lanes_));
  }

  static void show(const Value& value) { buffer("result", value.type()).store(absolute_pos(), value); }

  /// Mostly one that is there already, and rather a late one.
  Value value(Type type) {
    if (random_.one_in(7)) return from_bits(type, random_.pick(edge_values(type.scalar())));
    for (auto earlier = values_.rbegin(); earlier != values_.rend(); ++earlier) {
      if (earlier->type() == type && random_.one_in(2)) return *earlier;
      if (earlier->lanes() == type.lanes && random_.one_in(12)) return cast(type, *earlier);
    }
    return values_.emplace_back(input("data", type).load(absolute_pos()));
  }

  Value below(std::int64_t bound) { return value(u32) % static_cast<std::uint32_t>(bound); }

  Value condition(int lanes) {
    const Type type = working_type(any_type()).line(lanes);
    const Value a = value(type), b = value(type);
    return random_.pick(std::array<Binary, 4>{operator==, operator!=, (operator<), operator<=})(a, b);
  }

  Value arithmetic(Type type) {
    if (random_.one_in(3)) return rearranged(type);
    if (type.is_fp8()) return cast(type, value(working_type(type)));
    std::vector<Unary> unary;
    std::vector<Binary> binary{min, max};
    if (!type.is_bool()) {
      unary.insert(unary.end(), {operator-, abs});
      binary.insert(binary.end(), {operator+, operator-, operator*, operator/});
    }
    if (type.is_float()) {
      unary.insert(unary.end(), {sqrt, floor});
    } else {
      unary.push_back(operator~);
      binary.insert(binary.end(), {operator&, operator|, operator^});
    }
    if (type.is_integer()) {
      unary.insert(unary.end(), {count_ones, leading_zeros});
      binary.insert(binary.end(), {operator%, mul_hi, (operator<<), (operator>>)});
    }
    const Value a = value(type);
    if (random_.one_in(4)) return random_.pick(unary)(a);
    const Value b = value(type);
    return type.is_float() && random_.one_in(7) ? fma(a, b, value(type)) : random_.pick(binary)(a, b);
  }

  Value rearranged(Type type) {
    const Value a = value(type);
    const Type other = random_.pick(element_types);
    switch (random_.below(6)) {
      case 0: return splat(lane(a, random_.below(type.lanes)), type.lanes);
      case 1: {
        const Value both = concat(std::array{a, value(type)});
        const int first = random_.below(2);
        return slice(both, first, type.lanes, 1 + random_.below(2));
      }
      case 2: {
        const Value chosen = condition(random_.one_in(2) ? 1 : type.lanes);
        return select(chosen, a, value(type));
      }
      case 3: return cast(type, condition(type.lanes));
      case 4:
        if (type.is_bool() || other.is_bool() || type.bytes() % other.bytes() != 0) break;
        return bitcast(other, select(is_nan(cast(working_type(type), a)), constant(type, 1), a));
      default: break;
    }
    return cast(other, a);
  }

  Value memory(Type type) {
    const Value a = value(type);
    switch (random_.below(4)) {
      case 0: {
        const Reuse reuse = random_.one_in(2) ? Reuse::Normal : Reuse::Streaming;
        const Value count = below(type.lanes + 2);
        buffer("part", type).store(absolute_pos(), a, {.count = count, .reuse = reuse});
        return input("data", type).load(value(u32) % unit_count(), 1, {.count = count, .reuse = reuse});
      }
      case 1: {
        const Buffer array = private_array(type, 3);
        for (int i = 0; i < 3; ++i) array.store(i, value(type));
        array.store(below(3), a);
        return array.load(below(3));
      }
      case 2: {
        const Buffer own = buffer("own", type);
        own.prefetch(absolute_pos());
        const Value before = own.load(absolute_pos());
        own.store(absolute_pos(), a);
        return before;
      }
      default: return atomic(cast(random_.pick(std::array{i32, u32, i64, u64}), lane(a, 0)));
    }
  }

  /// What a contended atomic gives back depends on the order of the units, so only the others' results are
  /// used.
  Value atomic(const Value& a) {
    const Order order = random_.pick(std::array{Order::Relaxed, Order::AcquireRelease});
    const auto commutative =
        random_.pick(std::array{&Buffer::atomic_add, &Buffer::atomic_min, &Buffer::atomic_max});
    const Buffer contended = buffer("contended", a.type());
    (contended.*commutative)(value(u32) % unit_count(), a, {order});
    const Buffer own = buffer("own", a.type());
    if (random_.one_in(2)) return own.atomic_exchange(absolute_pos(), a, {order});
    const Value guess = own.atomic_max(absolute_pos(), a);
    return own.atomic_compare_exchange(absolute_pos(), guess, value(a.type()), {order});
  }

  Value collective(Type type) {
    const Value a = value(type);
    constexpr int most_shared_bytes = 32 << 10;
    const int bytes = type.bytes() * cube_dim();
    if (barriers_ && random_.one_in(3) && shared_bytes_ + bytes <= most_shared_bytes) {
      shared_bytes_ += bytes;
      const Buffer shared = shared_array(type, cube_dim());
      shared.store(unit_pos(), a);
      cube_barrier();
      const Value other = shared.load(below(cube_dim()));
      cube_barrier();
      return other;
    }
    if (!planes_) return cast(type, splat(random_.one_in(2) ? unit_pos() : cube_pos(), type.lanes));
    // The hardware folds only these.
    const Value folded = type.is_bool() || type.is_fp8() || random_.one_in(2)
                             ? cast(random_.one_in(2) ? i32 : u32, lane(a, 0))
                             : a;
    switch (random_.below(6)) {
      case 0: return shuffle(a, value(u32));
      case 1: return shuffle_xor(a, value(u32));
      case 2: return ballot(condition(1));
      case 3: return plane_min(folded);
      case 4: return plane_max(folded);
      default: return plane_sum(folded);
    }
  }

  void control(int depth, bool together) {
    const Variable carried(value(any_type()));
    const bool uniform = together && random_.one_in(3);
    const auto body = [&](bool may_break) {
      const std::size_t outer = values_.size();
      values_.push_back(carried.get());
      block(random_.below(6), depth + 1, uniform);
      if (may_break) break_if(condition(1));
      carried.set(arithmetic_like(carried.get()));
      while (values_.size() > outer) values_.pop_back();
    };
    if (random_.one_in(2)) {
      const Value rounds = uniform ? cube_pos() % 3 + 1 : below(4);
      for_range(0, rounds, 1, [&](const Value& /*round*/) { body(!uniform && random_.one_in(2)); });
    } else {
      if_else(uniform ? cube_pos() == 0 : condition(1), [&] { body(false); }, [&] { body(false); });
    }
    show(values_.emplace_back(carried.get()));
  }

  Value arithmetic_like(const Value& a) {
    if (a.type().is_fp8()) return cast(a.type(), arithmetic_like(cast(f32, a)));
    return a.type().is_bool() ? a ^ value(a.type()) : a - value(a.type());
  }

  Random& random_;
  bool barriers_;
  bool planes_;
  std::array<Type, 3> elements_;
  std::array<int, 2> lanes_{};
  int shared_bytes_ = 0;
  std::vector<Value> values_;  // those that are in scope
};

}  // namespace

Kernel random_kernel(std::uint64_t seed, const Target& target) {
  Random random(seed);
  const int units = random.pick(std::array{1, 7, 32, 64, 64, 128});
  const bool barriers = random.one_in(2) && (target.is_gpu() || units == 1);
  return trace("random", CubeDim{units}, [&] {
    Writer(random, barriers, units % target.plane_dim == 0).block(5 + random.below(30), 0, true);
  });
}

}  // namespace cubefold::test

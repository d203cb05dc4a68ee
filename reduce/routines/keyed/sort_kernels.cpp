#include <cubefold/reduce/blocks/scan.h>
#include <cubefold/reduce/blocks/walk.h>
#include <cubefold/reduce/routines/keyed/sort_kernels.h>
#include <cubefold/reduce/toolkit.h>

namespace cubefold::keyed {
namespace {

Value are_in_order(const SortIo& io, const Arguments& args) {
  if (!io.verdict) return constant(boolean, false);
  return cast(io.address, io.verdict->load(args, constant(io.address, 0))) == args[io.count];
}

/// A cube's tile in one pass.
class PassKernel {
 public:
  explicit PassKernel(const Pass& pass)
      : b_(pass),
        args_(pass.io.parameters, pass.io.address),
        keys_(pass.io.keys, args_),
        tile_(args_[pass.io.first_cube] + number(cube_pos())),
        size_(pass.cube * pass.items),
        first_(tile_ * size_),
        end_(min(first_ + size_, args_[pass.io.count])),
        bins_(cast(u32, args_[pass.bins])) {}

  void unless_in_order(void (PassKernel::*work)() const) const {
    if_(!are_in_order(b_.io, args_), [&] { (this->*work)(); });
  }

  void count() const {
    const int room = 1 << b_.bits;
    const Buffer counts = shared_array(u32, room + 1);
    for_range(unit_pos(), room + 1, b_.cube, [&](const Value& bin) { counts.store(bin, 0); });
    cube_barrier();
    const auto add = [&](const Value& bin) {
      b_.cube == 1 ? counts.store(bin, counts.load(bin) + 1)
                   : void(counts.atomic_add(bin, 1, {Order::Relaxed, Scope::Cube}));
    };
    const Variable falls(constant(boolean, false));
    const int loads = b_.cube == 1 ? 1 : std::min(b_.items, 8);
    each_tile({first_ + number(unit_pos()), end_, number(constant(u32, b_.cube * loads)), loads, b_.cube},
              [&](const TileLines& lines) {
                const Values keys =
                    each(lines.positions, [&](const Value& position) { return keys_.load(position); });
                for (int i = 0; i < loads && b_.checks_order; ++i)
                  falls.set(falls.get() ||
                            bucket_of(keys_.load(max(lines.positions[i], 1) - 1)) > bucket_of(keys[i]));
                for (int i = 0; i < loads; ++i) if_(lines.valid[i], [&] { add(digit_of(keys[i])); });
              });
    if_(falls.get(), [&] { add(constant(u32, room)); });
    keys_.report();
    cube_barrier();

    for_range(unit_pos(), bins_, b_.cube,
              [&](const Value& bin) { b_.counts.store(args_, place_of(bin), counts.load(bin)); });
    if (!b_.checks_order) return;
    if_(unit_pos() == 0, [&] {
      b_.counts.store(args_, place_of(bins_), min(counts.load(room), 1));
      if_(tile_ == 0, [&] { b_.counts.store(args_, place_of(bins_ + 1), constant(u32, 0)); });
    });
  }

  /// The CPU's caches gather the stores to each digit's stream.
  void move_one_by_one() const {
    const Buffer next = shared_array(args_.address(), 1 << b_.bits);
    for_range(0, bins_, 1, [&](const Value& bin) { next.store(bin, start_of(bin)); });
    for_range(first_, end_, 1, [&](const Value& position) {
      const Value key = keys_.load(position), place = next.load(digit_of(key));
      next.store(digit_of(key), place + 1);
      put(place, key, payload_at(position));
    });
  }

  /// Sorts the tile in shared memory, so that neighbouring units store neighbouring keys. Each plane takes a
  /// stretch of the tile. What lies past the end takes the last digit, and so stays past the end.
  void move_together() const {
    const int room = 1 << b_.bits, planes = b_.cube / b_.plane;
    const Value lane = unit_pos() % b_.plane, plane = unit_pos() / b_.plane;
    const Value own = first_ + number(plane * (b_.plane * b_.items) + lane);
    const auto position = [&](int item) { return min(own + item * b_.plane, end_ - 1); };
    Values keys;
    for (int i = 0; i < b_.items; ++i)
      keys.push_back(select(own + i * b_.plane < end_, keys_.load(position(i)), highest(u32)));
    // There are no registers for the payloads until the keys have their places.
    if (b_.payload) b_.payload->prefetch(args_, min(first_ + number(unit_pos() * b_.items), end_ - 1));

    // How many of each digit each plane has, and then where in the tile its first goes.
    const Buffer places = shared_array(u16, planes * room);
    for_range(lane, room, b_.plane, [&](const Value& bin) { places.store(plane * room + bin, 0); });
    Values ranks;
    for (const Value& key : keys) {
      const Value at = plane * room + digit_of(key),
                  peers = plane_peers(key, cast(u32, args_[b_.shift]), b_.bits, b_.plane);
      plane_barrier();
      ranks.push_back(cast(u32, places.load(at)) + cast(u32, count_ones(earlier_votes(peers, b_.plane))));
      plane_barrier();
      if_((peers >> cast(peers.type(), lane)) == 1, [&] { places.store(at, cast(u16, ranks.back() + 1)); });
    }
    cube_barrier();
    const Buffer shifts = count_to_places(places);
    cube_barrier();

    const Buffer sorted_keys = shared_array(u32, size_);
    Values payloads;
    for (int i = 0; i < b_.items; ++i) {
      payloads.push_back(payload_at(position(i)));
      ranks[i] = ranks[i] + cast(u32, places.load(plane * room + digit_of(keys[i])));
      sorted_keys.store(ranks[i], keys[i]);
    }
    const Buffer sorted = shared_array(payloads[0].type(), size_);
    for (int i = 0; i < b_.items; ++i) sorted.store(ranks[i], payloads[i]);
    cube_barrier();
    for (int i = 0; i < b_.items; ++i) {
      const Value place = unit_pos() + i * b_.cube, key = sorted_keys.load(place),
                  payload = sorted.load(place);
      const Value to = shifts.load(digit_of(key)) + number(place);
      if_(number(place) < end_ - first_, [&] { put(to, key, payload); });
    }
  }

 private:
  Value number(const Value& value) const { return cast(args_.address(), value); }
  Value bucket_of(const Value& key) const { return key >> cast(u32, args_[b_.shift]); }
  Value digit_of(const Value& key) const { return bucket_of(key) & ((1 << b_.bits) - 1); }
  Value place_of(const Value& bin) const { return number(bin) * args_[b_.tiles] + tile_; }
  Value start_of(const Value& bin) const { return number(b_.counts.load(args_, place_of(bin))); }
  Value payload_at(const Value& position) const {
    return b_.payload ? b_.payload->load(args_, position) : position;
  }

  void put(const Value& place, const Value& key, const Value& payload) const {
    if (b_.records_out) {
      const Value bits = cast(u32, payload.type().is_bool() ? payload : bits_of(payload));
      return b_.records_out->store(args_, place, concat(std::array{key, bits}));
    }
    if (b_.keys_out) b_.keys_out->store(args_, place, key);
    b_.payload_out.value().store(args_, place, payload);
  }

  /// Each unit takes a few digits. Gives, for each digit, how far its keys go from their places in the tile.
  Buffer count_to_places(const Buffer& places) const {
    const int room = 1 << b_.bits, planes = b_.cube / b_.plane, each = std::max(1, room / b_.cube);
    const Value has_digits = unit_pos() * each < room, first = min(unit_pos() * each, room - each);
    const StateVariable counts(Values(static_cast<std::size_t>(each) * planes, constant(u32, 0)));
    if_(has_digits, [&] {
      Values all;
      for (int i = 0; i < each * planes; ++i)
        all.push_back(cast(u32, places.load(i % planes * room + first + i / planes)));
      counts.set(all);
    });
    Values starts;
    for (int i = 0; i < each; ++i) starts.push_back(start_of(min(first + i, bins_ - 1)));
    const Values own = counts.get();
    const Value before = CubeScan(u32, b_.plane).before(tree(own, std::plus()));
    const Buffer shifts = shared_array(args_.address(), room);
    if_(has_digits, [&] {
      Value place = before;
      for (int i = 0; i < each * planes; ++i) {
        if (i % planes == 0) shifts.store(first + i / planes, starts[i / planes] - number(place));
        places.store(i % planes * room + first + i / planes, cast(u16, place));
        place = place + own[i];
      }
    });
    return shifts;
  }

  const Pass& b_;
  Arguments args_;
  KeyReader keys_;
  Value tile_;
  int size_;
  Value first_, end_;
  Value bins_;  // the digits that keys can have
};

}  // namespace

Kernel count_kernel(const Signature& /*signature*/, const Pass& pass) {
  return trace("count_digits", CubeDim{pass.cube, pass.cube > 1 ? 4 : 1},
               [&] { PassKernel(pass).unless_in_order(&PassKernel::count); });
}

Kernel move_kernel(const Signature& /*signature*/, const Pass& pass) {
  return trace("move_keys", CubeDim{pass.cube, pass.cube > 1 ? 3 : 1}, [&] {
    PassKernel(pass).unless_in_order(pass.cube > 1 ? &PassKernel::move_together
                                                   : &PassKernel::move_one_by_one);
  });
}

Kernel starts_kernel(const Signature& /*signature*/, const Starts& b) {
  return trace("find_starts", CubeDim{b.cube}, [&] {
    const Arguments args(b.io.parameters, b.io.address);
    const auto number = [&](const Value& value) { return cast(args.address(), value); };
    const auto find_among = [&](const KeyReader::Blueprint& blueprint) {
      const KeyReader keys(blueprint, args);
      const Value each = args[b.buckets] / number(cube_count()) + 1, first = number(cube_pos()) * each;
      for_range(
          first + number(unit_pos()), min(first + each, args[b.buckets] + 1), b.cube,
          [&](const Value& bucket) {
            b.starts.store(
                args, bucket,
                first_not_below(constant(args.address(), 0), args[b.io.count], [&](const Value& position) {
                  return (number(keys.load(position)) >> args[b.shift]) < bucket;
                }));
          });
    };
    if (!b.io.verdict) return find_among(b.sorted);
    if_else(are_in_order(b.io, args), [&] { find_among(b.io.keys); }, [&] { find_among(b.sorted); });
  });
}

}  // namespace cubefold::keyed

#include <cubefold/reduce/blocks/scan.h>
#include <cubefold/reduce/operations.h>
#include <cubefold/reduce/routines/keyed/tables.h>

namespace cubefold::keyed {
namespace {

/// A CPU fetches the entries of a table whose keys have more bits than this, so many elements ahead.
constexpr int cached_bits = 14, entries_ahead = 48;

Value start_of(const Io& io, const Tables& b, const Value& bucket) {
  if (!b.buckets) return select(bucket == 0, io.number(0), io.count());
  return io.number(b.buckets->starts.load(io.args, bucket));
}

/// The number of a bucket's first table. Its others follow, one for each stretch that it reaches into.
Value first_table(const Io& io, const Tables& b, const Value& bucket) {
  return b.buckets ? start_of(io, b, bucket) / io.args[b.stretch] + bucket : io.number(0);
}

class Worker {
 public:
  Worker(const Io& io, const Tables& blueprint, const StateArray& memory, const Buffer& stamps,
         const Value& number)
      : io_(io),
        b_(blueprint),
        args_(io.args),
        lanes_(io.reader.results()),
        keys_(b_.keys, args_),
        unit_(unit_pos() % b_.plane),
        number_(number),
        memory_(memory),
        stamps_(stamps),
        bucket_(io.number(0)) {
    const auto [row, table] = args_.divide(number, b_.tables);
    row_ = io.row(row);
    if (b_.buckets) {
      bucket_ = first_not_below(io.number(1), args_[b_.buckets->count],
                                [&](const Value& bucket) { return first_table(io, b_, bucket) <= table; }) -
                1;
    }
    const Value from = (table - bucket_) * args_[b_.stretch];
    begin_ = max(from, start_of(io, b_, bucket_));
    end_ = min(from + args_[b_.stretch], start_of(io, b_, bucket_ + 1));
    entries_ = cast(u32, min(args_[b_.entries], args_[b_.keys.size] - (bucket_ << b_.low_bits)));
  }

  void run() const {
    if_(begin_ < end_, [&] {
      each_entry([&](const Value& entry) { memory_.store(place_of(entry), nothing()); });
      if (!is_alone()) {
        for_range(unit_, 1 << b_.stamp_bits, b_.plane, [&](const Value& place) {
          stamps_.store((unit_pos() / b_.plane << b_.stamp_bits) + place, highest(u32));
        });
      }
      plane_barrier();
      for_range(begin_, end_, b_.plane * b_.loads, [&](const Value& first) {
        if (b_.plane == 1 && !b_.buckets && b_.low_bits > cached_bits) prefetch_entry(first + entries_ahead);
        take(load(first));
      });
      keys_.report();
      if (b_.plane > 1) store();
    });
  }

 private:
  struct Element {
    Value step;  ///< The same for the whole plane, and not for its next elements.
    Value entry, is_kept;
    State state;
  };

  bool counts() const { return b_.entry.size() > io_.signature.state().size(); }
  bool is_alone() const { return b_.is_private || b_.plane == 1; }
  State counted(State state, int count) const {
    if (counts()) state.push_back(constant(args_.address().line(lanes_), count));
    return state;
  }
  State nothing() const { return counted(io_.signature.identity(lanes_), 0); }
  State join(const State& a, const State& b) const {
    const std::size_t size = io_.signature.state().size();
    return joined(io_.signature.combine(a.part(0, size), b.part(0, size)),
                  counts() ? State{a.back() + b.back()} : State());
  }

  /// The CPU works in the stored table itself. Private tables lie side by side, so that units meet in no
  /// bank.
  Value place_of(const Value& entry) const {
    if (b_.plane == 1) return number_ * args_[b_.entries] + io_.number(entry);
    const Value shared = (unit_pos() / b_.plane << b_.low_bits) + entry;
    return b_.is_private ? shared * b_.plane + unit_ : shared;
  }

  void each_entry(const std::function<void(Value)>& visit) const {
    is_alone() ? for_range(0, entries_, 1, visit) : for_range(unit_, entries_, b_.plane, visit);
  }

  std::vector<Element> load(const Value& first) const {
    TileLines lines{first + io_.number(unit_), {}, {}, b_.plane};
    for (int i = 0; i < b_.loads; ++i) {
      lines.valid.push_back(lines.first + i * b_.plane < end_);
      lines.positions.push_back(min(lines.first + i * b_.plane, end_ - 1));
    }
    const Values keys_and_states = b_.buckets ? load_sorted(lines) : load_given(lines);
    const std::size_t size = 1 + io_.signature.state().size();
    std::vector<Element> elements;
    for (std::size_t i = 0; i < lines.valid.size(); ++i) {
      const Value& key = keys_and_states[i * size];
      const Value entry = key & ((1U << b_.low_bits) - 1);
      elements.push_back({cast(u32, first) + i, entry,
                          lines.valid[i] && (b_.buckets ? entry : key) < entries_,
                          counted(keys_and_states.part(i * size + 1, size - 1), 1)});
    }
    return elements;
  }

  /// Tables leave room for few planes, so each keeps memory busy by fetching its next tile.
  void prefetch(const TileLines& lines, const std::function<void(const Value& position)>& fetch) const {
    if (b_.plane == 1) return;
    const Value next = lines.first - io_.number(unit_) + b_.plane * b_.loads + io_.number(unit_) * b_.loads;
    if_(next < end_, [&] { fetch(next); });
  }

  void prefetch_entry(const Value& position) const {
    const Value key = cast(u32, b_.keys.keys.load(args_, min(position, end_ - 1)));
    for (const Buffer& field : memory_.fields) field.prefetch(place_of(key));
  }

  /// Each element's key, and then its state.
  Values load_given(const TileLines& lines) const {
    const Values keys = each(lines.positions, [&](const Value& position) { return keys_.load(position); });
    const std::vector<State> states = io_.reader.load(row_, lines).each_state();
    prefetch(lines, [&](const Value& position) {
      b_.keys.keys.prefetch(args_, position);
      const Row row = io_.reader.advanced(row_, position);
      for (const TileReader::Input& input : b_.io.reader.inputs)
        if (!input.is_numbering) args_.memory(input.memory).prefetch(row.offsets[input.operand]);
    });
    Values all;
    for (std::size_t i = 0; i < keys.size(); ++i) all.append(joined({keys[i]}, states[i]));
    return all;
  }

  Values load_sorted(const TileLines& lines) const {
    const Tables::Buckets& sorted = b_.buckets.value();
    Values unset;
    for (int i = 0; i < b_.loads; ++i)
      unset.append(joined({constant(u32, 0)}, io_.signature.identity(lanes_)));
    const StateVariable all(unset);
    if_else(
        io_.number(sorted.verdict.load(args_, io_.number(0))) == io_.count(),
        [&] { all.set(load_given(lines)); },
        [&] {
          Values moved;
          for (const Value& position : lines.positions) {
            moved.push_back(cast(u32, sorted.keys.load(args_, position)));
            moved.append(io_.signature.lift(
                joined({sorted.payload.load(args_, position)}, args_.scalars(b_.io.rows.scalars)), position));
          }
          prefetch(lines, [&](const Value& position) {
            sorted.keys.prefetch(args_, position);
            sorted.payload.prefetch(args_, position);
          });
          all.set(moved);
        });
    return all.get();
  }

  void update(const Element& element, const Value& is_wanted, const State& state) const {
    if_(is_wanted,
        [&] { memory_.store(place_of(element.entry), join(memory_.load(place_of(element.entry)), state)); });
  }

  void take(const std::vector<Element>& elements) const {
    if (is_alone()) {
      for (const Element& element : elements) update(element, element.is_kept, element.state);
      return;
    }
    constexpr std::size_t together = 4;
    for (std::size_t first = 0; first < elements.size(); first += together) {
      const auto few = std::span(elements).subspan(first, std::min(together, elements.size() - first));
      const Values peers = peers_of(few);
      const std::vector<State> states = with_earlier_peers(few, peers);
      for (std::size_t i = 0; i < few.size(); ++i) {
        update(few[i], few[i].is_kept && (peers[i] >> cast(peers[i].type(), unit_)) <= 1, states[i]);
        plane_barrier();
      }
    }
  }

  // These work on a few steps at once, so that the waits of one hide those of the others.

  /// The vote of the units with this one's key, which may be 0 if there is no other.
  Values peers_of(std::span<const Element> elements) const {
    Values keys, repeats, falls;
    for (const Element& element : elements) {
      const Value key = keys.emplace_back(select(element.is_kept, element.entry, highest(u32)));
      const Value before = shuffle(key, unit_ - 1);
      repeats.push_back(key == before && unit_ > 0);
      falls.push_back(key < before && unit_ > 0);
    }
    const Value unsorted = plane_votes(tree(falls, std::bit_or()), b_.plane);
    const StateVariable peers(Values(keys.size(), constant(unsorted.type(), 0)));
    if_else(
        unsorted == 0, [&] { peers.set(each(repeats, std::bind_front(&Worker::own_run, this))); },
        [&] { peers.set(peers_by_stamps(elements, keys, repeats)); });
    return peers.get();
  }

  /// The vote of the neighbours that have this unit's key.
  Value own_run(const Value& repeats) const {
    const Value starts = plane_votes(!repeats, b_.plane), one = constant(starts.type(), 1);
    const Value so_far = (one << cast(one.type(), unit_) << 1) - 1, later = starts & ~so_far;
    return ((later & -later) - 1) & -(one << cast(one.type(), highest_bit(starts & so_far)));
  }

  Values peers_by_stamps(std::span<const Element> elements, const Values& keys, const Values& repeats) const {
    Values suspects;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      // Of the units that stamp one place, all but one find that it has been stamped in this step. They also
      // queue up, so a run of equal keys spreads its stamps.
      const Value place = (unit_pos() / b_.plane << b_.stamp_bits) +
                          (select(repeats[i], unit_, keys[i]) & ((1U << b_.stamp_bits) - 1));
      const Value& step = elements[i].step;
      suspects.push_back(stamps_.atomic_exchange(place, step, {Order::Relaxed, Scope::Cube}) == step ||
                         repeats[i]);
      plane_barrier();
    }
    suspects = each(suspects, [&](const Value& is_one) { return plane_votes(is_one, b_.plane); });
    const StateVariable left(suspects), peers(Values(keys.size(), constant(suspects[0].type(), 0)));
    loop([&] {
      Values now_left = left.get(), found = peers.get();
      break_if(tree(now_left, std::bit_or()) == 0);
      for (std::size_t i = 0; i < keys.size(); ++i) {
        const Value is_same = keys[i] == shuffle(keys[i], highest_bit(now_left[i])),
                    votes = plane_votes(is_same, b_.plane);
        found[i] = select(is_same, votes, found[i]);
        now_left[i] = now_left[i] & ~votes;
      }
      left.set(now_left);
      peers.set(found);
    });
    return peers.get();
  }

  /// By pointer jumping, which takes no turn at all if no two keys are equal.
  std::vector<State> with_earlier_peers(std::span<const Element> elements, const Values& peers) const {
    std::vector<StateVariable> totals;
    for (const Element& element : elements) totals.emplace_back(element.state);
    // The nearest peer whose element is not yet in the total, or -1.
    const StateVariable before(each(peers, [&](const Value& votes) {
      return bitcast(i32, highest_bit(earlier_votes(votes, b_.plane)));
    }));
    loop([&] {
      Values next = before.get();
      break_if(plane_votes(tree(next, std::bit_and()) >= 0, b_.plane) == 0);
      for (std::size_t i = 0; i < totals.size(); ++i) {
        const Value has_more = next[i] >= 0, source = select(has_more, bitcast(u32, next[i]), unit_);
        const State own = totals[i].get();
        totals[i].set(select(has_more, join(shuffle(own, source), own), own));
        next[i] = shuffle(next[i], source);
      }
      before.set(next);
    });
    std::vector<State> states;
    for (const StateVariable& total : totals) states.push_back(total.get());
    return states;
  }

  void store() const {
    const StateArray stored = StateArray::global(args_, b_.stored);
    each_entry([&](const Value& entry) {
      State state = memory_.load(place_of(entry));
      if (b_.is_private)
        state = plane_scan(state, std::bind_front(&Worker::join, this), unit_, b_.plane, b_.plane);
      if_(b_.is_private ? unit_ == b_.plane - 1 : constant(boolean, true),
          [&] { stored.store(number_ * args_[b_.entries] + io_.number(entry), state); });
    });
  }

  const Io& io_;
  const Tables& b_;
  const Arguments& args_;
  int lanes_;
  KeyReader keys_;
  Value unit_;
  Value number_;  // among all rows' tables
  const StateArray& memory_;
  const Buffer& stamps_;
  Value bucket_;
  Row row_;
  Value begin_, end_;
  Value entries_;  // that the bucket has
};

/// A team merges one key's entries.
class Merger {
 public:
  Merger(const Io& io, const Tables& blueprint)
      : io_(io),
        b_(blueprint),
        args_(io.args),
        lanes_(io.reader.results()),
        counting_(signature_of(ops::sum(), {{args_.address()}, {}, {args_.address()}, args_.address()})) {}

  void run() const {
    const auto [row, cube] = args_.divide(io_.cube(), b_.merge_cubes);
    const int teams = b_.merging.count();
    for_range(0, b_.merge_keys, 1, [&](const Value& turn) {
      merge(row, (cube * b_.merge_keys + io_.number(turn)) * teams + io_.number(b_.merging.number()));
    });
  }

 private:
  void merge(const Value& number, const Value& wanted) const {
    const Value key = min(wanted, args_[b_.keys.size] - 1), bucket = key >> b_.low_bits;
    const Value begin = start_of(io_, b_, bucket), end = start_of(io_, b_, bucket + 1),
                stretch = args_[b_.stretch];
    const Value tables = select(begin < end, (end - 1) / stretch - begin / stretch + 1, 0);
    const Value first = (number * args_[b_.tables.value] + first_table(io_, b_, bucket)) * args_[b_.entries] +
                        key - (bucket << b_.low_bits);
    const auto merged = [&](const Signature& signature, std::size_t first_field) {
      const auto fields = b_.stored.begin() + static_cast<std::ptrdiff_t>(first_field);
      const StateArray stored = StateArray::global(args_, {fields, fields + std::ssize(signature.state())});
      const int team = b_.merging.size, loads = signature.has_large_state() ? 1 : 4;
      const Walk route{io_.number(b_.merging.member()), tables, io_.number(team * loads), loads, team, 3};
      const State own = walk_states(signature, route, lanes_, [&](const Value& table) {
        return stored.load(first + table * args_[b_.entries]);
      });
      return Team(signature, b_.merging, lanes_).reduce(own);
    };
    const State state = merged(io_.signature, 0);
    Row row = io_.row(number);
    row.count = state.size() < b_.entry.size() ? lane(merged(*counting_, state.size())[0], 0) : io_.number(0);
    for (std::size_t i = 0; i < b_.segment_strides.size(); ++i)
      row.offsets[i] = row.offsets[i] + key * args_[b_.segment_strides[i]];
    if_(b_.merging.member() == 0 && wanted == key, [&] { io_.writer.finish({&row, 1}, state); });
  }

  const Io& io_;
  const Tables& b_;
  const Arguments& args_;
  int lanes_;
  std::shared_ptr<const Signature> counting_;
};

}  // namespace

Kernel fill_kernel(const Signature& signature, const Tables& b) {
  return trace(signature.kernel_name() + "_tables", CubeDim{b.cube}, [&] {
    const Io io(signature, b.io);
    const int planes = b.cube / b.plane;
    const StateArray memory = b.plane == 1
                                  ? StateArray::global(io.args, b.stored)
                                  : StateArray::shared(b.entry, io.reader.results(),
                                                       (b.is_private ? b.cube : planes) << b.low_bits);
    const Buffer stamps = b.plane == 1 || b.is_private ? Buffer() : shared_array(u32, planes << b.stamp_bits);
    const Value number = io.cube() * planes + io.number(shuffle(unit_pos() / b.plane, 0));
    if_(number < io.rows() * io.args[b.tables.value], [&] { Worker(io, b, memory, stamps, number).run(); });
  });
}

Kernel merge_kernel(const Signature& signature, const Tables& b) {
  return trace(signature.kernel_name() + "_tables_merge", CubeDim{b.merging.cube}, [&] {
    const Io io(signature, b.io);
    Merger(io, b).run();
  });
}

}  // namespace cubefold::keyed

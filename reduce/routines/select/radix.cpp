#include <cubefold/reduce/routines/select/key_ranker.h>
#include <cubefold/reduce/routines/select/radix_select.h>

namespace cubefold::topk {
namespace {

/// Deals `shares` pieces of work for each row out to the launch's cubes.
void each_share(const Ranking& io, const Value& shares,
                const std::function<void(const Value& row, const Value& share)>& work) {
  for_range(io.number(cube_pos()), io.rows() * shares, io.number(cube_count()),
            [&](const Value& piece) { work(piece / shares, piece % shares); });
}

/// One cube's part in one step of a row's selection.
class RadixStep {
 public:
  RadixStep(const Ranking& io, const RadixSelect& selector, const Value& row, const Value& part)
      : io_(io),
        args_(io.args),
        radix_(io.b.radix),
        selector_(selector),
        number_(row),
        part_(part),
        row_(io, row),
        extent_(io.count()),
        passes_(args_[radix_.passes]) {}

  void clear() const {
    const Value bins = passes_ * selector_.bins();
    for_range(part_ * cube_dim() + io_.number(unit_pos()), bins, args_[radix_.parts] * cube_dim(),
              [&](const Value& bin) {
                args_.memory(radix_.histograms).store(histogram_at(io_.number(0), bin), 0);
              });
    if_(leads(), [&] { args_.memory(radix_.counts).store(number_, 0); });
  }

  /// Counts digit `pass`, or after the last, gathers. Every cube works the last histogram out for itself,
  /// which costs less than a launch in between.
  void advance(const Value& pass) const {
    const Progress progress = progress_before(pass);
    if_(pass < passes_, [&] {
      if_(leads(), [&] { store_progress(pass, progress); });
      if_(is_open(progress), [&] { count(pass, progress.cut); });
    });
    if_(pass == passes_, [&] {
      const auto deal = [&](const Value& places) { return take_places(places); };
      const Value room = args_[radix_.room];
      selector_.collect(items(), progress.cut, {io_.keys(radix_.from), number_ * room, room, deal});
    });
    cube_barrier();
  }

 private:
  Value leads() const { return part_ == 0 && unit_pos() == 0; }
  Value is_open(const Progress& progress) const {
    return progress.above + progress.level > args_[radix_.room];
  }
  Value histogram_at(const Value& pass, const Value& bin) const {
    return cast(u64, number_ * passes_ + pass) * selector_.bins() + cast(u64, bin);
  }

  /// One atomic for the whole plane, since those of all rows queue for a few cache lines.
  Value take_places(const Value& places) const {
    const int plane = io_.b.plane;
    const Value running = plane_scan(places, plane);
    const Variable first(io_.number(0));
    if_(unit_pos() % plane == plane - 1 && running > 0,
        [&] { first.set(args_.memory(radix_.counts).atomic_add(number_, running)); });
    return shuffle(first.get(), plane - 1) + running - places;
  }

  Items items() const {
    Items items = whole_row(io_, row_);
    const Value each = (items.end - 1) / args_[radix_.parts] + 1;
    items.first = part_ * each;
    items.end = min(items.first + each, items.end);
    return items;
  }

  void store_progress(const Value& pass, const Progress& progress) const {
    args_.memory(radix_.progress)
        .store(number_ * passes_ + pass,
               concat(each(progress.as_state(), [](const Value& v) { return cast(u64, v); })));
  }

  Progress progress_before(const Value& pass) const {
    const State fresh = selector_.start(extent_).as_state();
    const StateVariable progress(fresh);
    if_(pass > 0, [&] {
      const Value words = args_.memory(radix_.progress).load(number_ * passes_ + pass - 1);
      State stored;
      for (int i = 0; i < progress_words; ++i) stored.push_back(cast(fresh[i].type(), lane(words, i)));
      progress.set(stored);
      if_(is_open(Progress::from_state(stored)), [&] {
        const auto histogram = [&](const Value& bin) {
          return args_.memory(radix_.histograms).load(histogram_at(pass - 1, bin));
        };
        progress.set(selector_.narrow(Progress::from_state(stored), cast(u32, pass - 1), extent_, histogram)
                         .as_state());
      });
    });
    return Progress::from_state(progress.get());
  }

  void count(const Value& pass, const Key& cut) const {
    selector_.count(items(), cast(u32, pass), cut);
    for_range(unit_pos(), selector_.bins(), cube_dim(), [&](const Value& bin) {
      const Value counted = selector_.counted(bin);
      if_(counted > 0, [&] { args_.memory(radix_.histograms).atomic_add(histogram_at(pass, bin), counted); });
    });
  }

  const Ranking& io_;
  const Arguments& args_;
  const Blueprint::Radix& radix_;
  const RadixSelect& selector_;
  Value number_, part_;
  RankedRow row_;
  Value extent_, passes_;
};

/// How many keys beat `key` in each of some sorted runs of at most `length`, a power of two. The binary
/// searches go in step, so that their loads overlap.
Value count_greater(const KeyArray& keys, const Key& key, const Values& starts, const Values& sizes,
                    const Value& length) {
  const StateVariable greater(each(sizes, [](const Value& size) { return constant(size.type(), 0); }));
  const Variable step(length);
  loop([&] {
    State next;
    for (const Value& known : greater.get()) {
      const std::size_t run = next.size();
      const Value tried = known + step.get();
      const Value exists = tried <= sizes[run];
      next.push_back(
          select(exists && keys.load(starts[run] + select(exists, tried - 1, 0)) > key, tried, known));
    }
    greater.set(next);
    break_if(step.get() == 1);
    step.set(step.get() >> 1);
  });
  return tree(greater.get(), std::plus());
}

}  // namespace

Kernel radix_kernel(const Signature& signature, const Blueprint& b) {
  return trace_ranking("radix", signature, b, [&](const Ranking& io) {
    const RadixSelect selector(io);
    const Value step = io.args[b.radix.step];
    each_share(io, io.args[b.radix.parts], [&](const Value& row, const Value& part) {
      const RadixStep work(io, selector, row, part);
      if_else(step == 0, [&] { work.clear(); }, [&] { work.advance(step - 1); });
    });
  });
}

Kernel sort_runs_kernel(const Signature& signature, const Blueprint& b) {
  return trace_ranking("sort_runs", signature, b, [&](const Ranking& io) {
    const KeyArray survivors = io.keys(b.radix.from);
    const KeyArray keys = KeyArray::shared(io.scoring.type(), io.args.address(), b.capacity);
    const KeyRanker ranker(io, keys, shared_array(u16, b.capacity), b.capacity,
                           shared_array(u32, 1 << b.digit_bits));
    const Value room = io.args[b.radix.room];
    each_share(io, (room - 1) / b.capacity + 1, [&](const Value& row, const Value& run) {
      const Value first = run * b.capacity;
      const Value count =
          cast(u32, min(max(io.args.memory(b.radix.counts).load(row), first) - first, b.capacity));
      const auto stored_at = [&](const Value& i) { return row * room + first + io.number(i); };
      for_range(unit_pos(), count, b.cube,
                [&](const Value& i) { keys.store(i, survivors.load(stored_at(i))); });
      cube_barrier();
      ranker.place(count,
                   [&](const Value& place, const Key& key) { survivors.store(stored_at(place), key); });
      cube_barrier();
    });
  });
}

/// A key's place among merged runs is its place in its own, plus the keys that beat it in the others.
Kernel merge_runs_kernel(const Signature& signature, const Blueprint& b) {
  return trace_ranking("merge_runs", signature, b, [&](const Ranking& io) {
    const KeyArray from = io.keys(b.radix.from);
    const Value room = io.args[b.radix.room];
    const Value length = io.args[b.radix.step];
    each_share(io, (room - 1) / b.cube + 1, [&](const Value& row, const Value& share) {
      const Value count = io.args.memory(b.radix.counts).load(row);
      const Value own = share * b.cube + io.number(unit_pos());
      if_(own < count, [&] {
        const Key key = from.load(row * room + own);
        Values starts;
        Values sizes;
        for (int way = 1; way < merge_ways; ++way) {
          const Value start = (own & -length) ^ (length * way);
          starts.push_back(row * room + min(start, count - 1));
          sizes.push_back(min(max(count, start) - start, length));
        }
        const Value greater = count_greater(from, key, starts, sizes, length);
        const Value place = (own & -(length * merge_ways)) + (own & (length - 1)) + greater;
        if_else(
            length * merge_ways < room, [&] { io.keys(b.radix.to).store(row * room + place, key); },
            [&] { if_(place < io.args[b.k], [&] { RankedRow(io, row).emit(place, key); }); });
      });
    });
  });
}

}  // namespace cubefold::topk

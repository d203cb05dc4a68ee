// The second launch: a plane for each worker finishes the last segment that the worker started. A segment
// that more workers share than the cube has planes must be the last to start in the cube, which all takes it
// on.
#include <cubefold/reduce/blocks/scan.h>
#include <cubefold/reduce/blocks/walk.h>
#include <cubefold/reduce/routines/segments/block.h>

#include <algorithm>

namespace cubefold::segmented {
namespace {

class Merger {
 public:
  Merger(const Io& io, const Blueprint& b, const Value& group, const Value& block)
      : io_(io), b_(b), block_(io, b, block), planes_(b.merge_cube / b.plane), first_(group * planes_) {}

  void run() const {
    const Value unit = unit_pos() % b_.plane;
    const Value worker = first_ + io_.number(min(unit, planes_ - 1));
    const Value cuts = select(worker < io_.args[b_.workers],
                              io_.args.memory(b_.cuts).load(min(worker, io_.args[b_.workers] - 1)), 0);

    // To a cube of one plane every segment is a long one, which halves its code.
    const Value long_ones = ballot(unit < planes_ && lane(cuts, 1) > (planes_ > 1 ? planes_ : 0));
    const Value plane = unit_pos() / b_.plane;
    const Value own = shuffle(cuts, plane);
    // Only bad offsets make several long ones, and their outputs must still be written.
    const Value is_left_to_cube = (long_ones >> cast(u64, plane)) == 1;
    if (planes_ > 1) {
      if_(lane(own, 1) > 0 && !is_left_to_cube && (b_.is_across() ? constant(boolean, true) : unit == 0),
          [&] { finish(own, states_of(first_ + io_.number(plane), own, io_.number(0), 1, 1)); });
    }

    const Team team(io_.signature, b_.merge_teams(), block_.lanes());
    if_(long_ones != 0, [&] {
      const Value last = highest_bit(long_ones);
      const Value cut = shuffle(cuts, last);
      const State state = team.reduce(states_of(first_ + io_.number(last), cut, io_.number(team.member()),
                                                b_.merge_teams().size, b_.merge_depth));
      if_(team.member() == 0, [&] { finish(cut, state); });
    });
  }

 private:
  State states_of(const Value& worker, const Value& cut, const Value& member, int team, int depth) const {
    // Each load in flight is another copy of `combine` to compile.
    const int bytes = io_.signature.state_bytes() * block_.lanes();
    const auto nodes = static_cast<int>(io_.signature.effort().combine + 1) * block_.lanes();
    const int loads =
        io_.signature.has_large_state() ? 1 : std::clamp(std::min(256 / bytes, 128 / nodes), 1, 8);
    const Walk route{member, lane(cut, 1), io_.number(team * loads), loads, team, depth};
    return walk_states(io_.signature, route, block_.lanes(), [&](const Value& part) {
      return block_.load((worker + part) * 2 + io_.number(part == 0));
    });
  }

  void finish(const Value& cut, const State& state) const {
    block_.finish(lane(cut, 0), MergePath(b_, io_.args).extent_of(lane(cut, 0)), state);
  }

  const Io& io_;
  const Blueprint& b_;
  Block block_;
  int planes_;
  Value first_;
};

}  // namespace

Kernel merge_kernel(const Signature& signature, const Blueprint& b) {
  return trace(signature.kernel_name() + "_segments_merge", CubeDim{b.merge_cube}, [&] {
    const Io io(signature, b.io);
    const Arguments::Division place = io.args.divide(io.cube(), b.blocks);
    Merger(io, b, place.quotient, place.remainder).run();
  });
}

}  // namespace cubefold::segmented

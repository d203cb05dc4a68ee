#include <cubefold/reduce/routines/dense/share.h>

namespace cubefold::dense {
namespace {

/// The state of the same elements over and over, by doubling.
State repeated(const Signature& signature, const Blueprint& b, const Arguments& args, const State& state) {
  if (b.repeats.is(1)) return state;
  const StateVariable total(state);
  const StateVariable power(state);
  const Variable more(args[b.repeats] - 1);
  loop([&] {
    total.set(select((more.get() & 1) != 0, signature.combine(total.get(), power.get()), total.get()));
    more.set(more.get() >> 1);
    break_if(more.get() == 0);
    power.set(signature.combine(power.get(), power.get()));
  });
  return total.get();
}

/// Calls `write` with the offset of each copy of a result in an output.
void each_copy(const Blueprint& b, const Arguments& args, std::size_t output, const Value& offset,
               const std::function<void(const Value&)>& write) {
  if (b.copies.is(1)) return write(offset);
  for_range(0, args[b.copies], 1,
            [&](const Value& copy) { write(offset + copy * args[b.copy_strides[output]]); });
}

/// `faults` has a lane for each of the share's outputs.
void report_faults(const Blueprint& b, const Arguments& args, const Share& share, const Value& faults) {
  const Value exists = share.outputs_inside.empty() ? constant(boolean, true)
                                                    : iota(faults.type()) < cast(u32, share.outputs_inside);
  const Value all = join_lanes(select(exists, faults, 0), std::bit_or());
  if_((all & StoredStates::foreign) != 0, [&] { args.report(b.foreign_states); });
  if_(all == StoredStates::overlapping, [&] { args.report(b.overlapping_states); });
}

}  // namespace

Share locate_outputs(const Blueprint& b, const Arguments& args, const Value& line) {
  Values origins;
  for (const Blueprint::Operand& operand : b.operands) origins.push_back(args[operand.origin]);
  origins.push_back(args[b.index_origin]);
  Share share{.offsets = locate(args, b.kept, line, origins)};
  if (b.ragged && !is_parallel(b.lines)) {
    const Value within = b.kept.axes.size() == 1 ? line : args.divide(line, b.kept.axes[0].extent).remainder;
    share.outputs_inside = min(args[b.ragged_extent] - within * b.line, b.line);
  }
  return share;
}

void write_results(const Signature& signature, const Blueprint& b, const Arguments& args,
                   std::span<const Share> shares, const State& state, const Values& exists) {
  Values extras;
  for (std::size_t i = b.reads; i < b.reads + signature.definition().extra_inputs(); ++i) {
    const Blueprint::Operand& extra = b.operands[i];
    Values parts;
    for (const Share& share : shares)
      parts.push_back(
          read_patch(args, args.memory(extra.memory), share.offsets[i], extra.patch, share.outputs_inside));
    extras.push_back(concat(parts));
  }
  const Value count = shares[0].count.empty() ? args[b.count] * args[b.repeats] : shares[0].count;
  const State whole = repeated(signature, b, args, state);
  const Values results =
      signature.finish(whole, count, extras,
                       signature.definition().gives_states ? args[b.first_index] : shares[0].first_index);
  const std::size_t entries = signature.entries();
  const int lanes = b.outputs_per_team();
  for (std::size_t which = 0; which < shares.size(); ++which) {
    const Share& share = shares[which];
    const Body write = [&] {
      if (signature.definition().takes_states())
        report_faults(b, args, share, slice(signature.faults(whole), static_cast<int>(which) * lanes, lanes));
      for (std::size_t i = 0; i < results.size(); ++i) {
        const std::size_t position = b.inputs + i / entries;
        const Blueprint::Operand& output = b.operands[position];
        const Value offset = share.offsets[position] + args[output.entry_stride] * (i % entries);
        const Value own = slice(results[i], static_cast<int>(which) * lanes, lanes);
        each_copy(b, args, position, offset, [&](const Value& at) {
          write_patch(args, args.memory(output.memory), at, output.patch, own, share.outputs_inside);
        });
      }
    };
    exists.empty() ? write() : if_(exists[which], write);
  }
}

void add_to_output(const Signature& signature, const Blueprint& b, const Arguments& args, const Share& share,
                   const State& state) {
  const Blueprint::Operand& output = b.operands[b.inputs];
  const Value sum = repeated(signature, b, args, state)[0];
  each_copy(b, args, b.inputs, share.offsets[b.inputs], [&](const Value& at) {
    add_patch_atomically(args, args.memory(output.memory), args.memory(b.split.output_words), at,
                         output.patch, sum, share.outputs_inside);
  });
}

}  // namespace cubefold::dense

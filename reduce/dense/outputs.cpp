#include <cubefold/reduce/dense/share.h>

namespace cubefold::dense {

Share locate_outputs(const Blueprint& b, const Given& given, const Value& line) {
  Values origins;
  for (const Blueprint::Operand& operand : b.operands) origins.push_back(given[operand.origin]);
  origins.push_back(given[b.index_origin]);
  Share share{.offsets = locate(given, b.kept, line, origins)};
  if (b.ragged && !is_parallel(b.lines)) {
    const Value within = b.kept.axes.size() == 1 ? line : given.divide(line, b.kept.axes[0].extent).remainder;
    share.outputs_inside = min(given[b.ragged_extent] - within * b.line, b.line);
  }
  return share;
}

void write_results(const Signature& signature, const Blueprint& b, const Given& given,
                   std::span<const Share> shares, const State& state, const Values& exists) {
  Values extras;
  for (std::size_t i = b.reads; i < b.reads + signature.definition().extra_inputs(); ++i) {
    const Blueprint::Operand& extra = b.operands[i];
    Values parts;
    for (const Share& share : shares)
      parts.push_back(
          read_patch(given, given.memory(extra.memory), share.offsets[i], extra.patch, share.outputs_inside));
    extras.push_back(concat(parts));
  }
  const Value count = shares[0].count.empty() ? given[b.count] : shares[0].count;
  const Values results = signature.finish(state, count, extras, shares[0].first_index);
  const std::size_t entries = signature.entries();
  const int lanes = b.outputs_per_team();
  for (std::size_t which = 0; which < shares.size(); ++which) {
    const Share& share = shares[which];
    const Body write = [&] {
      for (std::size_t i = 0; i < results.size(); ++i) {
        const std::size_t position = b.inputs + i / entries;
        const Blueprint::Operand& output = b.operands[position];
        const Value offset = share.offsets[position] + given[output.entry_stride] * (i % entries);
        write_patch(given, given.memory(output.memory), offset, output.patch,
                    slice(results[i], static_cast<int>(which) * lanes, lanes), share.outputs_inside);
      }
    };
    exists.empty() ? write() : if_(exists[which], write);
  }
}

}  // namespace cubefold::dense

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

void write_results(const Signature& signature, const Blueprint& b, const Given& given, const Share& share,
                   const State& state) {
  Values extras;
  for (std::size_t i = b.reads; i < b.reads + signature.definition().extra_inputs(); ++i) {
    extras.push_back(read_patch(given, given.memory(b.operands[i].memory), share.offsets[i],
                                b.operands[i].patch, share.outputs_inside));
  }
  const Values results =
      signature.finish(state, share.count.empty() ? given[b.count] : share.count, extras, share.first_index);
  const std::size_t entries = signature.entries();
  for (std::size_t i = 0; i < results.size(); ++i) {
    const std::size_t position = b.inputs + i / entries;
    const Blueprint::Operand& output = b.operands[position];
    const Value offset = share.offsets[position] + given[output.entry_stride] * (i % entries);
    write_patch(given, given.memory(output.memory), offset, output.patch, results[i], share.outputs_inside);
  }
}

}  // namespace cubefold::dense

#include <cubefold/reduce/blocks/cover.h>
#include <cubefold/reduce/state.h>

namespace cubefold {
namespace {

using Words = std::vector<Value>;

int words_in(const CoverShape& shape) { return (shape.line + 3) / 4; }

/// The line's words, from those of its chunks, in which it starts `bytes` late.
Words realigned(const CoverShape& shape, const Value& chunks, const Value& bytes) {
  Words words;
  for (int i = 0; i < shape.chunk / 4 + words_in(shape); ++i)
    words.push_back(lane(chunks, std::min(i, chunks.lanes() - 1)));
  for (int step = shape.chunk / 2; step >= std::max(shape.alignment, 4); step /= 2) {
    const Value moves = (bytes & step) != 0;
    for (std::size_t i = 0; i + step / 4 < words.size(); ++i)
      words[i] = select(moves, words[i + step / 4], words[i]);
  }
  for (int i = 0; i < words_in(shape) && shape.alignment < 4; ++i) {
    const Value pair = bitcast(u64, concat(std::array{words[i], words[i + 1]}));
    words[i] = cast(u32, pair >> cast(u64, bytes % 4 * 8));
  }
  words.resize(words_in(shape));
  return words;
}

/// Element by element, in a loop that keeps the code short: each turn pushes a word in at the far end.
void read_slowly(const Buffer& memory, const Value& offset, const Value& last, const Value& is_needed,
                 const StateVariable& line) {
  const int each = 4 / memory.type().bytes();
  const auto elements = static_cast<int>(line.get().size()) * each;
  const Value end = select(is_needed, offset + elements, offset);
  const Variable next(offset);
  loop([&] {
    const Value first = next.get();
    break_if(first == end);
    next.set(min(first + each, end));  // an assembler unrolls any loop whose turns it can count
    Words parts;
    for (int i = 0; i < each; ++i) parts.push_back(memory.load(min(first + i, last)));
    const Words before = line.get();
    Words after(before.begin() + 1, before.end());
    after.push_back(bitcast(u32, concat(parts)));
    line.set(after);
  });
}

}  // namespace

/// Chunks that would stick out of the tensor are read from elsewhere, and their lines again afterwards, so
/// that no branch stands between the loads.
std::vector<Value> read_covered(const Arguments& args, const Cover& cover, Type element,
                                const std::vector<Value>& offsets) {
  const CoverShape& shape = cover.shape;
  const Buffer& memory = args.memory(cover.memory);
  const int size = element.bytes();
  std::vector<Words> guesses;
  std::vector<Value> sticks_out;
  for (const Value& offset : offsets) {
    const Value late = (offset + args[cover.misalignment]) & (shape.chunk - shape.alignment) / size;
    const Value start = offset - late;  // before the tensor, it wraps to past the end
    const Value chunks = memory.load(min(start, args[cover.last_start]), shape.bytes() / size, {shape.chunk});
    guesses.push_back(realigned(shape, bitcast(u32, chunks), cast(u32, late) * size));
    sticks_out.push_back(start > args[cover.last_start]);
  }
  const std::vector<StateVariable> lines(guesses.begin(), guesses.end());
  if_(tree(sticks_out, std::logical_or()), [&] {
    for (std::size_t i = 0; i < lines.size(); ++i)
      read_slowly(memory, offsets[i], args[cover.last], sticks_out[i], lines[i]);
  });
  std::vector<Value> results;
  for (const StateVariable& line : lines) {
    const Value all = bitcast(element.is_bool() ? u8 : element, concat(line.get()));
    results.push_back(cast(element, slice(all, 0, shape.line / size)));
  }
  return results;
}

}  // namespace cubefold

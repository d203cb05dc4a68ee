// Finds a state that overflows on long input. Doubling a state stands in for reducing that many elements.
#include <cubefold/ir/fail.h>
#include <cubefold/reduce/operation/check/agreement.h>
#include <cubefold/reduce/operation/check/laws.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace cubefold {
namespace {

/// The longest input that is tried, which a count of 32 bits still holds.
constexpr std::int64_t longest = std::int64_t{1} << 30;
/// A value that has doubled this often along with the input is taken for a count or a sum.
constexpr int telling_doublings = 2;

/// The results of so many copies of each sample's element. Their number is a power of two.
SampleResults results_of_copies(const Signature& signature, const Samples& samples, int copies) {
  return samples.evaluate(1, copies, [&](const Samples::Load& load) {
    const Value first = constant(u32, 0);
    const StateVariable state(signature.lift(load(first), first));
    for_range(0, std::countr_zero<unsigned>(copies), 1,
              [&](const Value& /*doubling*/) { state.set(signature.combine(state.get(), state.get())); });
    return state.get();
  });
}

/// A value as wide as an output of its kind overflows only where that output would, as a checksum does.
bool may_be_too_narrow(const Signature& signature, Type type) {
  const auto is_as_narrow = [&](Type output) {
    return !output.is_bool() && output.is_float() == type.is_float() && output.bytes() <= type.bytes();
  };
  return !type.is_bool() && type.bytes() < 8 && std::ranges::none_of(signature.outputs(), is_as_narrow);
}

/// The doubling at which a value of the state that has kept pace with the input wraps or becomes infinite.
std::optional<int> overflowing_doubling(const ElementSpan& history, int sample, int samples) {
  const Type type = history.type;
  for (int doubling = 1; doubling < history.size() / samples; ++doubling) {
    const std::uint64_t before = history.bits((doubling - 1) * samples + sample);
    const std::uint64_t after = history.bits(doubling * samples + sample);
    if (decode(type, after) == 2 * decode(type, before)) continue;
    const bool overflows =
        type.is_float() ? std::isinf(decode(type, after)) : after == (2 * before & bit_mask(type));
    if (overflows && doubling > telling_doublings) return doubling;
    break;
  }
  return std::nullopt;
}

Counterexample find_overflow(const Signature& signature, const Samples& samples) {
  const auto most = static_cast<std::uint64_t>(std::min(signature.traits().max_count, longest));
  const SampleResults states = samples.doubled_states(static_cast<int>(std::bit_width(most)));
  for (std::size_t i = 0; i < states.size(); ++i) {
    const Type type = signature.state()[i];
    if (!may_be_too_narrow(signature, type)) continue;
    for (int sample = 0; sample < samples.count(); ++sample) {
      const std::optional<int> doubling = overflowing_doubling({type, states[i]}, sample, samples.count());
      if (!doubling) continue;
      const int copies = 1 << *doubling;
      const std::string before =
          samples.results_text(results_of_copies(signature, samples, copies / 2), sample);
      const std::string after = samples.results_text(results_of_copies(signature, samples, copies), sample);
      if (before == after) break;  // the results do not depend on the bits that are lost
      return fmt::format(
          "  {} copies of {} finish as {}\n  {} copies finish as {}\n  the {} at [{}] of the state "
          "overflows: "
          "widen it, or set max_count in traits\n",
          copies / 2, samples.text(sample, 0, 1), before, copies, after, type, i);
    }
  }
  return std::nullopt;
}

Counterexample find_overflow_in_hook(const Signature& signature, const Samples& samples) {
  const TileForm form{.size = TileForm::max_lines};
  constexpr int steps = std::bit_floor<unsigned>(TileForm::max_steps);
  const int copies = steps * form.size;
  if (signature.traits().inputs > 1) return std::nullopt;  // it has no hook
  // Copies that are made by doubling all have one index, and those in tiles do not.
  if (signature.uses_index() || signature.traits().max_count < copies) return std::nullopt;

  const SampleResults hooked = samples.evaluate(1, copies, [&](const Samples::Load& load) {
    const Values element = load(constant(u32, 0));
    const StateVariable state(signature.begin(form, true));
    for_range(0, copies, form.size, [&](const Value& first) {
      InputTile tile;
      for (int line = 0; line < form.size; ++line) {
        tile.lines.push_back(element);
        tile.indices.push_back(first + line);
        tile.valid.push_back(constant(boolean, true));
      }
      state.set(signature.step(state.get(), form, tile, true));
    });
    return signature.end(state.get(), form, true);
  });
  const auto found = samples.compare(results_of_copies(signature, samples, copies), hooked);
  if (!found) return std::nullopt;
  return fmt::format(
      "  {} tiles of {} lines hold copies of {}\n  lift and combine give {}\n  begin, step and end give {}\n",
      steps, form.size, samples.text(found->sample, 0, 1), found->a, found->b);
}

}  // namespace

Counterexample Laws::long_inputs() const {
  const Samples samples(signature_, varied_, sample_count, 1);
  const Counterexample found = find_overflow(signature_, samples);
  return found ? found : find_overflow_in_hook(signature_, samples);
}

}  // namespace cubefold

#include <cubefold/reduce/operation/check/agreement.h>
#include <cubefold/reduce/operation/check/samples.h>

#include <fmt/format.h>

#include <cmath>
#include <random>

namespace cubefold {
namespace {

void append(std::vector<char>& bytes, Type type, std::uint64_t bits) {
  for (int i = 0; i < type.bytes(); ++i) bytes.push_back(static_cast<char>(bits >> (8 * i)));
}

/// Every number is a short binary fraction, so that sums are exact and only the instruction rounds.
class Dice {
 public:
  Dice(Type type, Type accumulation, bool is_finite, std::size_t seed)
      : type_(type),
        is_finite_(is_finite),
        keeps_extremes_(!accumulation.is_float() || type.bytes() <= 2),
        engine_(seed) {}

  /// `stage` is 0 to 3.
  std::uint64_t varied(int stage, int length) {
    if (type_.is_bool()) return below(stage == 3 ? length + 1 : 2) == 0 ? 1 : 0;
    if (stage == 0) return encode(type_, 1 + below(4));
    if (stage == 3 && below(length) == 0) return special();
    const double size = stage == 1 ? below(5) : below(33) * (type_.is_float() ? 0.25 : 3);
    return with_sign(size, true);
  }

  std::uint64_t tame(bool has_signs, int length) {
    if (type_.is_bool()) return below(has_signs ? length : 2) == 0 ? 1 : 0;
    if (below(length) >= 6) return with_sign(1, has_signs);
    return with_sign(type_.is_float() ? 0.5 + 0.25 * below(8) : 1 + 2 * below(8), has_signs);
  }

 private:
  int below(int bound) { return static_cast<int>(engine_() % bound); }
  std::uint64_t with_sign(double size, bool has_signs) {
    return encode(type_, has_signs && !type_.is_unsigned() && below(2) == 0 ? -size : size);
  }
  std::uint64_t special() {
    if (type_.is_float() && is_finite_) return 0;
    if (type_.is_float() && below(3) == 0) return encode(type_, NAN);
    if (!type_.is_float() && !keeps_extremes_) return 0;
    return below(2) == 0 ? lowest_bits(type_) : highest_bits(type_);
  }

  Type type_;
  bool is_finite_;
  bool keeps_extremes_;  // which a float would round, and then cancel
  std::mt19937_64 engine_;
};

}  // namespace

Samples::Samples(const Signature& signature, Kind kind, int count, int length)
    : signature_(signature),
      types_(signature.typing().inputs),
      count_(count),
      length_(length),
      elements_(signature.graph().elements) {
  for (std::size_t input = 0; input < elements_.size(); ++input) {
    Dice dice(types_[input], signature.types().accumulation, kind == Kind::Finite, input);
    for (int i = 0; i < count * length; ++i) {
      const int sample = i / length;
      append(
          elements_[input], types_[input],
          kind == Kind::Tame ? dice.tame(sample % 2 == 1, length) : dice.varied(4 * sample / count, length));
    }
  }
}

std::vector<char> Samples::bytes(std::size_t input, bool samples_are_columns) const {
  const Type type = types_[input];
  std::vector<char> bytes;
  if (input >= elements_.size()) {
    append(bytes, type, encode(type, sample_scalar));
    return bytes;
  }
  if (!samples_are_columns) return elements_[input];
  const ElementSpan rows{type, elements_[input]};
  for (int i = 0; i < count_ * length_; ++i)
    append(bytes, type, rows.bits(i % count_ * length_ + i / count_));
  return bytes;
}

std::string Samples::text(int sample, int first, int size) const {
  constexpr int most = 24;
  std::vector<std::string> items;
  for (int i = first; i < first + std::min(size, most); ++i) {
    std::vector<std::string> parts;
    for (std::size_t input = 0; input < elements_.size(); ++input)
      parts.push_back(ElementSpan{types_[input], elements_[input]}.text(sample * length_ + i));
    items.push_back(parts.size() == 1 ? parts[0] : fmt::format("({})", fmt::join(parts, ", ")));
  }
  return fmt::format("[{}{}]", fmt::join(items, ", "), size > most ? ", ..." : "");
}

SampleResults Samples::evaluate(int lanes, int used, const Fold& fold) const {
  const auto entries = static_cast<int>(signature_.entries());
  const auto body = [&](const Load& load, const Values& extras, const Store& store) {
    const Values results = signature_.finish(fold(load), {constant(u32, used)}, extras);
    for (int entry = 0; entry < entries; ++entry) {
      Values of_each_output;
      for (std::size_t i = entry; i < results.size(); i += entries) of_each_output.push_back(results[i]);
      store(constant(u32, entry), of_each_output);
    }
  };
  return simulate(lanes, signature_.outputs(), entries, body);
}

SampleResults Samples::doubled_states(int entries) const {
  const auto body = [&](const Load& load, const Values& /*extras*/, const Store& store) {
    const Value first = constant(u32, 0);
    const StateVariable state(signature_.lift(load(first), first));
    for_range(0, entries, 1, [&](const Value& entry) {
      const State half = state.get();
      store(entry, half);
      state.set(signature_.combine(half, half));
    });
  };
  return simulate(1, signature_.state(), entries, body);
}

SampleResults Samples::simulate(int lanes, const std::vector<Type>& types, int entries,
                                const Body& body) const {
  const int units = count_ / lanes;
  const Kernel kernel = trace("check", CubeDim{units}, [&] {
    std::vector<Buffer> inputs;
    Values extras;
    for (const Type type : types_) {
      if (inputs.size() < elements_.size()) {
        inputs.push_back(input("elements", type.line(lanes)));
      } else {
        extras.push_back(splat(input("extra", type).load(0), lanes));
      }
    }
    Values scalars;
    for (const Type type : signature_.graph().scalars)
      scalars.push_back(from_bits(type, encode(type, sample_scalar)));
    std::vector<Buffer> results;
    for (const Type type : types) results.push_back(buffer("results", type.line(lanes)));
    const Load load = [&](const Value& position) {
      Values elements;
      for (const Buffer& from : inputs) elements.push_back(from.load(position * units + unit_pos()));
      return joined(elements, scalars);
    };
    body(load, joined(extras, scalars), [&](const Value& entry, const Values& values) {
      for (std::size_t i = 0; i < results.size(); ++i)
        results[i].store(entry * units + unit_pos(), values[i]);
    });
  });

  Device& sim = open_device("sim");
  std::vector<Memory> memories;
  for (std::size_t input = 0; input < types_.size(); ++input) {
    const std::vector<char> host = bytes(input, true);
    memories.emplace_back(sim, std::span(host));
  }
  for (const Type type : types) memories.emplace_back(sim, count_ * entries * type.bytes());
  std::vector<Argument> arguments;
  for (const Memory& memory : memories) arguments.push_back(memory.argument());
  sim.load(kernel)->launch(1, arguments);
  SampleResults results;
  for (const Memory& memory : std::span(memories).subspan(types_.size()))
    results.push_back(memory.read<char>());
  return results;
}

std::optional<Samples::Difference> Samples::compare(const SampleResults& a, const SampleResults& b) const {
  const double tolerance = rounding_tolerance(signature_.state());
  int sample = count_;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const Type type = signature_.outputs()[i];
    if (const auto at = first_difference({type, a[i]}, {type, b[i]}, tolerance))
      sample = std::min(sample, static_cast<int>(*at % count_));
  }
  if (sample == count_) return std::nullopt;
  return Difference{sample, results_text(a, sample), results_text(b, sample)};
}

std::string Samples::results_text(const SampleResults& results, int sample) const {
  std::vector<std::string> items;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const ElementSpan output{signature_.outputs()[i], results[i]};
    for (std::int64_t at = sample; at < output.size(); at += count_) items.push_back(output.text(at));
  }
  return fmt::format("{}", fmt::join(items, ", "));
}

}  // namespace cubefold

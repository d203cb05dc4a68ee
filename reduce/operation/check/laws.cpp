#include <cubefold/ir/fail.h>
#include <cubefold/reduce/operation/check/laws.h>

namespace cubefold {

Counterexample Laws::identity() const {
  const Side plain{"a", [](const States& s) { return s[0]; }};
  const auto nothing = [&] { return signature_.identity(1); };
  for (const Side& side :
       {Side{"combine(identity, a)", [&](const States& s) { return combine(nothing(), s[0]); }},
        Side{"combine(a, identity)", [&](const States& s) { return combine(s[0], nothing()); }},
        Side{"combine(combine(identity, identity), a)",
             [&](const States& s) { return combine(combine(nothing(), nothing()), s[0]); }}}) {
    if (Counterexample found = law(1, plain, side)) return found;
  }
  return std::nullopt;
}

Counterexample Laws::commutativity() const {
  return law(2, {"combine(a, b)", [&](const States& s) { return combine(s[0], s[1]); }},
             {"combine(b, a)", [&](const States& s) { return combine(s[1], s[0]); }});
}

Counterexample Laws::associativity() const {
  return law(
      3, {"combine(combine(a, b), c)", [&](const States& s) { return combine(combine(s[0], s[1]), s[2]); }},
      {"combine(a, combine(b, c))", [&](const States& s) { return combine(s[0], combine(s[1], s[2])); }});
}

Counterexample Laws::appending() const {
  const Side combined{"combine(a, b)", [&](const States& s) { return combine(s[0], s[1]); }};
  return law(2, combined, {"append(a, b)", [&](const States& s) { return signature_.append(s[0], s[1]); }});
}

Counterexample Laws::tile_hook() const {
  const TileForm in_runs{.lanes = 2, .size = 6, .run = 2, .step = 3, .run_step = 16};
  // The least first. Lines that do not fill the last tile make it partial.
  for (const auto& [form, lines] :
       std::to_array<std::pair<TileForm, int>>({{{}, 1},
                                                {{}, 2},
                                                {{.size = 2}, 2},
                                                {{.size = 2}, 1},
                                                {{.lanes = 4, .size = 2, .run_step = 4}, 4},
                                                {{.lanes = 16, .size = 4}, 7},
                                                {in_runs, 12},
                                                {in_runs, 14}})) {
    if (Counterexample found = tiles(form, lines)) return found;
  }
  return std::nullopt;
}

/// By lift and combine alone, and with no identity.
State Laws::fold(const Samples::Load& load, int first, int size, const std::function<int(int)>& index) const {
  const State last =
      signature_.lift(load(constant(u32, first + size - 1)), constant(u32, index(first + size - 1)));
  return size == 1 ? last : combine(fold(load, first, size - 1, index), last);
}

/// Tries states of one element each, and then of three.
Counterexample Laws::law(int states, const Side& left, const Side& right) const {
  for (const int size : {1, 3}) {
    const Samples samples(signature_, varied_, sample_count, states * size);
    const auto evaluate = [&](const Side& side) {
      return samples.evaluate(1, states * size, [&](const Samples::Load& load) {
        States operands;
        for (int i = 0; i < states; ++i) operands.push_back(fold(load, i * size, size));
        return side.of(operands);
      });
    };
    const auto found = samples.compare(evaluate(left), evaluate(right));
    if (!found) continue;
    std::string text;
    for (int i = 0; i < states; ++i)
      text += fmt::format("  {} is the state of {}\n", "abc"[i], samples.text(found->sample, i * size, size));
    return fmt::format("{}  {} finishes as {}\n  {} finishes as {}\n", text, left.text, found->a, right.text,
                       found->b);
  }
  return std::nullopt;
}

Counterexample Laws::tiles(const TileForm& form, int lines) const {
  const int length = (lines + form.size - 1) / form.size * form.size;
  const Samples samples(signature_, varied_, sample_count, length);
  const auto index = [&](int i) {
    return i / form.size * (form.offset(form.size - 1) + 1) + form.offset(i % form.size);
  };
  const SampleResults plain =
      samples.evaluate(1, lines, [&](const Samples::Load& load) { return fold(load, 0, lines, index); });
  const SampleResults hooked = samples.evaluate(form.lanes, lines, [&](const Samples::Load& load) {
    State state = signature_.begin(form, true);
    for (int first = 0; first < lines; first += form.size) {
      InputTile tile;
      for (int i = first; i < first + form.size; ++i) {
        tile.lines.push_back(load(constant(u32, i)));
        tile.indices.push_back(constant(u32.line(form.lanes), index(i)));
        tile.valid.push_back(constant(boolean, i < lines));
      }
      state = signature_.step(state, form, tile, true);
    }
    return signature_.end(state, form, true);
  });
  const auto found = samples.compare(plain, hooked);
  if (!found) return std::nullopt;
  const std::string past =
      lines < length ? ", with " + samples.text(found->sample, lines, length - lines) + " past the end" : "";
  return fmt::format(
      "  in tiles of {} line(s) of {} lane(s), lane {} holds {}{}\n  lift and combine give {}\n  begin, "
      "step and end give {}\n",
      form.size, form.lanes, found->sample % form.lanes, samples.text(found->sample, 0, lines), past,
      found->a, found->b);
}

}  // namespace cubefold

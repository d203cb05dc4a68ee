// Each property is two ways of reducing the same samples. Finished results are compared, not states, since
// one result may have many states.
#include <cubefold/ir/fail.h>
#include <cubefold/reduce/check.h>
#include <cubefold/reduce/explain.h>
#include <cubefold/reduce/operation/check/long_inputs.h>
#include <cubefold/reduce/operation/check/samples.h>
#include <cubefold/reduce/problem/problem.h>

#include <array>
#include <set>

namespace cubefold {
namespace {

using Counterexample = std::optional<std::string>;
constexpr int sample_count = 128;

class Checker {
 public:
  Checker(const Operation& operation, const std::vector<Type>& types, const CheckOptions& options)
      : operation_(operation),
        types_(types),
        varied_(options.finite ? Samples::Kind::Finite : Samples::Kind::Varied),
        signature_(
            signature_of(operation, {types, {}, std::vector<std::optional<Type>>(operation.outputs())})) {
    if (!signature_->has_state())
      unsupported("check needs a state, which it has for k from 1 to {}", max_state_k);
  }

  Counterexample identity() const {
    const Side plain{"a", [](const States& s) { return s[0]; }};
    const auto nothing = [&] { return signature_->identity(1); };
    for (const Side& side :
         {Side{"combine(identity, a)", [&](const States& s) { return combine(nothing(), s[0]); }},
          Side{"combine(a, identity)", [&](const States& s) { return combine(s[0], nothing()); }},
          Side{"combine(combine(identity, identity), a)",
               [&](const States& s) { return combine(combine(nothing(), nothing()), s[0]); }}}) {
      if (Counterexample found = law(1, plain, side)) return found;
    }
    return std::nullopt;
  }

  Counterexample commutativity() const {
    return law(2, {"combine(a, b)", [&](const States& s) { return combine(s[0], s[1]); }},
               {"combine(b, a)", [&](const States& s) { return combine(s[1], s[0]); }});
  }

  Counterexample associativity() const {
    return law(
        3, {"combine(combine(a, b), c)", [&](const States& s) { return combine(combine(s[0], s[1]), s[2]); }},
        {"combine(a, combine(b, c))", [&](const States& s) { return combine(s[0], combine(s[1], s[2])); }});
  }

  Counterexample appending() const {
    const Side combined{"combine(a, b)", [&](const States& s) { return combine(s[0], s[1]); }};
    return law(2, combined,
               {"append(a, b)", [&](const States& s) { return signature_->append(s[0], s[1]); }});
  }

  Counterexample tile_hook() const {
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

  Counterexample routines(Device& device) const {
    std::set<std::string> seen;
    // Outputs, the elements of each, and whether those lie in columns. Between them, these suit every
    // routine.
    for (const auto& [count, length, in_columns] : std::to_array<std::tuple<int, int, bool>>(
             {{2, 2064, false}, {48, 71, true}, {19, 49, false}, {77, 3, false}, {3, 2053, true}})) {
      if (signature_->traits().k > length) continue;
      const Samples samples(*signature_, types_, Samples::Kind::Tame, count, length);
      const SampleResults due = samples.evaluate(1, length, [&](const Samples::Load& load) {
        const StateVariable state(signature_->identity(1));
        for_range(0, length, 1,
                  [&](const Value& i) { state.set(combine(state.get(), signature_->lift(load(i), i))); });
        return state.get();
      });
      Request request = request_for(count, length, in_columns);
      for (const std::string& plan : routine_plans(device.info(), request)) {
        if (!seen.insert(routine_of(plan)).second) continue;
        request.options.strategy = plan;
        const auto found = samples.compare(due, run(device, request, samples, in_columns));
        if (!found) continue;
        return fmt::format("  {} {} of {} is {}\n  lift and combine give {}\n  {} gives {}\n",
                           in_columns ? "column" : "row", found->sample, shape_text(request.inputs[0].shape),
                           samples.text(found->sample, 0, length), found->a, plan, found->b);
      }
    }
    return std::nullopt;
  }

  Counterexample long_inputs() const {
    const Samples samples(*signature_, types_, varied_, sample_count, 1);
    if (Counterexample found = find_overflow(*signature_, samples)) return found;
    return find_overflow_in_hook(*signature_, samples);
  }

 private:
  using States = std::vector<State>;
  struct Side {
    const char* text;
    std::function<State(const States&)> of;
  };

  State combine(const State& a, const State& b) const { return signature_->combine(a, b); }

  /// By lift and combine alone, and with no identity.
  State fold(const Samples::Load& load, int first, int size,
             const std::function<int(int)>& index = std::identity()) const {
    const State last =
        signature_->lift(load(constant(u32, first + size - 1)), constant(u32, index(first + size - 1)));
    return size == 1 ? last : combine(fold(load, first, size - 1, index), last);
  }

  /// Tries states of one element each, and then of three.
  Counterexample law(int states, const Side& left, const Side& right) const {
    for (const int size : {1, 3}) {
      const Samples samples(*signature_, types_, varied_, sample_count, states * size);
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
        text +=
            fmt::format("  {} is the state of {}\n", "abc"[i], samples.text(found->sample, i * size, size));
      return fmt::format("{}  {} finishes as {}\n  {} finishes as {}\n", text, left.text, found->a,
                         right.text, found->b);
    }
    return std::nullopt;
  }

  Counterexample tiles(const TileForm& form, int lines) const {
    const int length = (lines + form.size - 1) / form.size * form.size;
    const Samples samples(*signature_, types_, varied_, sample_count, length);
    const auto index = [&](int i) {
      return i / form.size * (form.offset(form.size - 1) + 1) + form.offset(i % form.size);
    };
    const SampleResults plain =
        samples.evaluate(1, lines, [&](const Samples::Load& load) { return fold(load, 0, lines, index); });
    const SampleResults hooked = samples.evaluate(form.lanes, lines, [&](const Samples::Load& load) {
      State state = signature_->begin(form, true);
      for (int first = 0; first < lines; first += form.size) {
        InputTile tile;
        for (int i = first; i < first + form.size; ++i) {
          tile.lines.push_back(load(constant(u32, i)));
          tile.indices.push_back(constant(u32.line(form.lanes), index(i)));
          tile.valid.push_back(constant(boolean, i < lines));
        }
        state = signature_->step(state, form, tile, true);
      }
      return signature_->end(state, form, true);
    });
    const auto found = samples.compare(plain, hooked);
    if (!found) return std::nullopt;
    const std::string past =
        lines < length ? ", with " + samples.text(found->sample, lines, length - lines) + " past the end"
                       : "";
    return fmt::format(
        "  in tiles of {} line(s) of {} lane(s), lane {} holds {}{}\n  lift and combine give {}\n  begin, "
        "step and end give {}\n",
        form.size, form.lanes, found->sample % form.lanes, samples.text(found->sample, 0, lines), past,
        found->a, found->b);
  }

  /// The plan's name without its numbers.
  static std::string routine_of(std::string plan) {
    std::erase_if(plan, [](char c) { return c >= '0' && c <= '9'; });
    return plan;
  }

  /// Its outputs lie as SampleResults do.
  Request request_for(int count, int length, bool in_columns) const {
    const auto oriented = [&](std::int64_t across, std::int64_t along) {
      return in_columns ? Extents{along, across} : Extents{across, along};
    };
    Request request{operation_, {}, {.axes = Axes{in_columns ? 0 : 1}}};
    for (const Type type : types_)
      request.inputs.push_back({type, request.inputs.size() < signature_->definition().reads
                                          ? oriented(count, length)
                                          : Extents{}});
    for (const Type type : signature_->outputs())
      request.outputs.push_back({type, oriented(count, signature_->entries()), oriented(1, count)});
    return request;
  }

  static SampleResults run(Device& device, const Request& request, const Samples& samples, bool in_columns) {
    std::vector<Memory> inputs, outputs;
    std::vector<const void*> from;
    std::vector<void*> to;
    for (std::size_t i = 0; i < request.inputs.size(); ++i) {
      const std::vector<char> bytes = samples.bytes(i, in_columns);
      from.push_back(inputs.emplace_back(device, std::span(bytes)).data());
    }
    for (const TensorSpec& spec : request.outputs)
      to.push_back(outputs.emplace_back(device, element_count(spec.shape) * spec.type.bytes()).data());
    Reduction(device, request).run(from, to);
    SampleResults results;
    for (const Memory& output : outputs) results.push_back(output.read<char>());
    return results;
  }

  const Operation& operation_;
  std::vector<Type> types_;
  Samples::Kind varied_;
  std::shared_ptr<const Signature> signature_;
};

}  // namespace

CheckReport check(const Operation& operation, const std::vector<Type>& inputs, const CheckOptions& options) {
  std::optional<Checker> checker;
  naming_errors(operation.name(), [&] {
    const Definition& definition = definition_of(operation);
    if (definition.gives_states || definition.takes_states())
      invalid("check takes the operation that states come from");
    if (inputs.size() != operation.inputs())
      invalid("it takes {} input(s), and {} types were given", operation.inputs(), inputs.size());
    for (const Type type : inputs) check_spec({type, {}});
    checker.emplace(operation, inputs, options);
  });

  CheckReport report;
  const auto test = [&](const char* property, const std::function<Counterexample()>& search) {
    if (!report.ok()) return;
    Counterexample found;
    try {
      found = search();
    } catch (const std::exception&
                 exception) {  // a mistake that shows only with lines, or a fault on the simulator
      found = fmt::format("  {}\n", exception.what());
    }
    if (found) {
      report.failure = fmt::format("{} fails:\n{}", property, *found);
    } else {
      report.passed.emplace_back(property);
    }
  };
  test("identity", [&] { return checker->identity(); });
  test("commutativity", [&] { return checker->commutativity(); });
  test("associativity", [&] { return checker->associativity(); });
  test("append", [&] { return checker->appending(); });
  test("the tile hook", [&] { return checker->tile_hook(); });
  test("every routine on sim", [&] { return checker->routines(open_device("sim")); });
  test("every routine on sim:64", [&] { return checker->routines(open_device("sim:64")); });
  test("long inputs", [&] { return checker->long_inputs(); });
  return report;
}

}  // namespace cubefold

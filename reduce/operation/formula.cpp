#include <cubefold/ir/fail.h>
#include <cubefold/ir/text.h>
#include <cubefold/reduce/operation/formula.h>
#include <cubefold/reduce/operations.h>

#include <fmt/ranges.h>

#include <algorithm>

namespace cubefold {
namespace {

using Kind = Tape::Output::Kind;
using Source = Graph::Source::Kind;

template <class T>
std::vector<T> operator+(std::vector<T> a, const std::vector<T>& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

/// A graph widens fp8 before it calls a function.
Graph::Step step_of(const Function& function, Graph::Sources arguments) {
  const auto call = [function](Values x) -> Values {
    for (std::size_t i = 0; i < x.size(); ++i) x[i] = cast(function.parameters()[i], x[i]);
    return function(x);
  };
  return {{}, call, std::move(arguments)};
}

/// Takes the first `count` off a list.
Graph::Sources take(Graph::Sources& sources, std::size_t count) {
  const auto end = sources.begin() + static_cast<std::ptrdiff_t>(count);
  Graph::Sources taken(sources.begin(), end);
  sources.erase(sources.begin(), end);
  return taken;
}

}  // namespace

Formula::Formula(std::string name, const FusedFunction& function, const Typing& typing)
    : name_(std::move(name)), tape_(std::make_shared<const Tape>(function, typing)) {
  const Tape& tape = *tape_;
  for (const Tape::Output& output : tape.outputs) {
    if (!output.varies && tape.varies(output.values[0]))
      mistake(tape.origins[output.values[0]],
              "this output varies along the row, and the input that it is like does not");
  }
  for (const NodeId input : tape.inputs) (tape.varies(input) ? elements_ : known_).push_back(input);
  known_ = known_ + tape.scalars + Nodes{tape.count};
  for (const auto& members : folds_by_pass()) add_pass(members);

  saved_ = tape.row_values_for(values_of(outputs(Kind::Total)));
  Nodes wanted = values_of(outputs(Kind::Elements));
  for (const std::size_t total : outputs(Kind::Total)) wanted.push_back(tape.outputs[total].values[0]);
  const Nodes given = tape.row_values_for(wanted);
  Ending& ending = ending_.emplace(Ending{tape.function(known_, given),
                                          tape.function(elements_ + given + Nodes{tape.index}, wanted),
                                          tape.function(known_, values_of(outputs(Kind::Rows))),
                                          tape.function(known_, saved_),
                                          {}});
  for (const auto& [message, values] : tape.requirements) {
    errors_.push_back(message);
    ending.requirements.push_back(tape.function(known_, values));
  }
  for (const std::size_t total : outputs(Kind::Total)) totals({total});  // which shows any mistake now
}

std::vector<std::size_t> Formula::outputs(Kind kind) const {
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < tape_->outputs.size(); ++i) {
    if (tape_->outputs[i].kind == kind) positions.push_back(i);
  }
  return positions;
}

Nodes Formula::values_of(const std::vector<std::size_t>& which) const {
  Nodes values;
  for (const std::size_t output : which) values = values + tape_->outputs[output].values;
  return values;
}

/// Each fold that is used goes in the first pass in which its arguments are known.
std::vector<std::vector<const Tape::RowFold*>> Formula::folds_by_pass() const {
  const Tape& tape = *tape_;
  const auto sources = [&](NodeId id) -> Nodes {
    if (std::ranges::count(tape.inputs, id) > 0) return {};
    const Tape::RowFold* fold = tape.nodes[id].op == Op::Scalar ? tape.fold_of(id) : nullptr;
    return fold != nullptr ? fold->arguments : tape.nodes[id].operands;
  };
  std::vector<bool> is_used(tape.nodes.size());
  const auto use = [&](const Nodes& ids) {
    for (const NodeId id : ids) is_used[id] = true;
  };
  for (const Tape::Output& output : tape.outputs) use(output.values);
  for (const Tape::Requirement& requirement : tape.requirements) use(requirement.values);
  for (auto id = static_cast<NodeId>(tape.nodes.size()); id-- > 0;) {
    if (is_used[id]) use(sources(id));
  }

  std::vector<std::vector<const Tape::RowFold*>> passes;
  std::vector<std::size_t> passes_before(tape.nodes.size());
  for (NodeId id = 0; id < tape.nodes.size(); ++id) {
    if (!is_used[id]) continue;
    for (const NodeId source : sources(id))
      passes_before[id] = std::max(passes_before[id], passes_before[source]);
    const Tape::RowFold* fold = tape.fold_of(id);
    if (fold == nullptr || std::ranges::count(tape.inputs, id) > 0) continue;
    const std::size_t pass = passes_before[id]++;
    passes.resize(std::max(passes.size(), pass + 1));
    if (std::ranges::count(passes[pass], fold) == 0) passes[pass].push_back(fold);
  }
  return passes;
}

void Formula::add_pass(const std::vector<const Tape::RowFold*>& members) {
  const Tape& tape = *tape_;
  Nodes arguments;
  for (const Tape::RowFold* member : members) arguments = arguments + member->arguments;
  const Nodes given = tape.row_values_for(arguments);
  const Function from_row = tape.function(known_, given);

  Graph graph{name_, {.results = {}}, elements_.size(), 0, from_row.result_types()};
  Graph::Sources read =
      graph.add(step_of(tape.function(elements_ + given + Nodes{tape.index}, arguments),
                        Graph::first(Source::Element, elements_.size()) +
                            Graph::first(Source::Scalar, given.size()) + Graph::first(Source::Index, 1)),
                arguments.size());
  for (const Tape::RowFold* member : members) {
    const Traits traits = member->instruction->traits();
    graph.outputs = graph.outputs +
                    graph.add({member->instruction, {}, take(read, traits.inputs)}, traits.results.size());
    graph.traits.results = graph.traits.results + traits.results;
    graph.traits.max_count = std::min(graph.traits.max_count, traits.max_count);
    known_ = known_ + member->results;
  }
  Typing typing{{}, {}, std::vector<std::optional<Type>>(graph.outputs.size()), tape.typing.index};
  for (std::size_t i = 0; i < tape.inputs.size(); ++i) {
    if (tape.varies(tape.inputs[i])) typing.inputs.push_back(tape.typing.inputs[i]);
  }
  passes_.push_back({from_row, std::make_shared<const Signature>(std::move(graph), typing)});
}

Operation Formula::totals(const std::vector<std::size_t>& which) const {
  return totals_.get(which, [&] {
    const Nodes inputs = (tape_->outputs[which[0]].varies ? elements_ : Nodes()) + saved_;
    const Nodes terms = values_of(which);
    Graph graph{name_, {.results = std::vector(which.size(), Result::Value)}, inputs.size()};
    Graph::Sources read = graph.add(
        step_of(tape_->function(inputs, terms), Graph::first(Source::Element, inputs.size())), terms.size());
    for (const std::size_t i : which) {
      const Graph& own = graph_of(tape_->outputs[i].operation.value_or(ops::sum()));
      graph.outputs = graph.outputs + graph.embed(own, take(read, own.elements));
    }
    return Operation(std::move(graph));
  });
}

Empty Formula::when_empty() const {
  Empty strictest = Empty::Finished;
  for (const Pass& pass : passes_) strictest = std::max(strictest, pass.signature->when_empty());
  return strictest;
}

bool Formula::uses_index() const {
  const Function& elements = ending().elements;
  return elements.uses(elements.parameters().size() - 1) ||
         std::ranges::any_of(passes_, [](const Pass& pass) { return pass.signature->uses_index(); });
}

Effort Formula::effort() const {
  const Function& elements = ending().elements;
  Effort all{.element = static_cast<double>(std::ranges::count_if(
                 elements.nodes(), [](const Node& node) { return !node.operands.empty(); }))};
  for (const Pass& pass : passes_) {
    all.element += pass.signature->effort().element;
    all.combine += pass.signature->effort().combine;
  }
  return all;
}

std::string Formula::fingerprint() const {
  std::string text;
  for (NodeId id = 0; id < tape_->nodes.size(); ++id) {
    const Node& node = tape_->nodes[id];
    text += fmt::format("{} {} {} {} {};", info(node.op).name, node.type, node.operands, node.immediate,
                        tape_->varies(id));
  }
  for (const Pass& pass : passes_) text += pass.signature->fingerprint();
  for (const Tape::Output& output : tape_->outputs)
    text += fmt::format("{} {} {};", static_cast<int>(output.kind), output.type, output.values);
  return hash(text);
}

std::vector<std::string> Formula::listing() const {
  std::vector<std::string> lines;
  for (const Pass& pass : passes_) {
    std::vector<std::string> names;
    for (const Graph::Step& step : pass.signature->graph().steps) {
      if (step.instruction) names.push_back(printable(step.instruction->name()));
    }
    lines.push_back(fmt::format("pass {} folds by {}", lines.size() + 1, fmt::join(names, ", ")));
  }
  lines.push_back(fmt::format("gives {} full-size output(s), {} for each row and {} across rows",
                              outputs(Kind::Elements).size(), outputs(Kind::Rows).size(),
                              outputs(Kind::Total).size()));
  return lines;
}

}  // namespace cubefold

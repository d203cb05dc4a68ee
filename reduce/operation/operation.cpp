#include <cubefold/ir/fail.h>
#include <cubefold/reduce/operation/signature.h>
#include <cubefold/runtime/lru.h>

namespace cubefold {
namespace {

Definition define(std::shared_ptr<const Instruction> instruction) {
  if (instruction == nullptr) invalid("an operation needs an instruction, and was given null");
  if (instruction->traits().results.empty()) invalid("{}: its traits list no result", instruction->name());
  return {instruction->name(), {{instruction, {}}}, instruction->traits()};
}

/// Operations are built in the order in which data flows: read, together, write, states.
Definition extend(const Operation& operation, std::string_view step, bool may_have_write = false) {
  const Definition& definition = definition_of(operation);
  if (definition.gives_states || definition.takes_states()) {
    invalid("{}: {} works on states: apply {} to the operation that they come from", step, definition.name,
            step);
  }
  if (definition.write && !may_have_write) {
    invalid("{}: {} has a fused write already: fuse the write last, and once", step, definition.name);
  }
  return definition;
}

Operation on_states(const Operation& operation, std::string_view step, std::vector<Type> elements,
                    bool gives_states) {
  Definition definition = extend(operation, step, true);
  if (step != "to_states" && elements.size() != definition.reads) {
    invalid("{}: {} reads {} inputs, and {} types were given", step, definition.name, definition.reads,
            elements.size());
  }
  definition.states_of = std::move(elements);
  definition.gives_states = gives_states;
  definition.traits.is_sum = false;
  definition.traits.ranks.reset();
  return Operation(std::move(definition));
}

}  // namespace

struct Operation::Shared {
  Definition definition;
  Lru<Typing, std::shared_ptr<const Signature>> signatures{1024};
};

Operation::Operation(std::unique_ptr<const Instruction> instruction)
    : Operation(define(std::move(instruction))) {}
Operation::Operation(Definition definition) : shared_(std::make_shared<Shared>()) {
  shared_->definition = std::move(definition);
}

const std::string& Operation::name() const { return shared_->definition.name; }
const Traits& Operation::traits() const { return shared_->definition.traits; }
std::size_t Operation::inputs() const {
  return shared_->definition.reduced_inputs() + shared_->definition.extra_inputs();
}
std::size_t Operation::outputs() const { return shared_->definition.outputs(); }

const Definition& definition_of(const Operation& operation) { return operation.shared().definition; }

std::shared_ptr<const Signature> signature_of(const Operation& operation, const Typing& typing) {
  return operation.shared().signatures.get(
      typing, [&] { return std::make_shared<const Signature>(definition_of(operation), typing); });
}

Operation renamed(const Operation& operation, std::string name) {
  Definition definition = definition_of(operation);
  definition.name = std::move(name);
  return Operation(std::move(definition));
}

Operation together(const std::vector<Operation>& operations) {
  if (operations.empty()) invalid("together: give it at least one operation");
  Definition all = extend(operations[0], "together");
  for (const Operation& operation : std::span(operations).subspan(1)) {
    const Definition next = extend(operation, "together");
    if (next.reads != all.reads) {
      invalid("together: {} reads {} inputs and {} reads {}: give each a fused read of them all", all.name,
              all.reads, next.name, next.reads);
    }
    if (next.traits.k != all.traits.k)
      invalid("together: {} and {} give results of different shapes", all.name, next.name);
    all.name += '+' + next.name;
    all.members.insert(all.members.end(), next.members.begin(), next.members.end());
    all.traits = {.results = all.traits.results, .k = all.traits.k};
    all.traits.results.insert(all.traits.results.end(), next.traits.results.begin(),
                              next.traits.results.end());
  }
  return Operation(std::move(all));
}

Operation fuse_read(const Operation& operation, std::size_t inputs, ReadFunction read) {
  Definition definition = extend(operation, "fuse_read", true);
  if (!read || inputs == 0) invalid("fuse_read: it needs a function of at least one input");
  if (definition.reads != 1)
    invalid("fuse_read: {} reads {} inputs, and a read gives one", definition.name, definition.reads);
  for (Definition::Member& member : definition.members) {
    member.read = [read, then = member.read](const Values& x) { return then ? then({read(x)}) : read(x); };
  }
  definition.reads = inputs;
  return Operation(std::move(definition));
}

Operation fuse_write(const Operation& operation, WriteShape shape, WriteFunction write) {
  Definition definition = extend(operation, "fuse_write");
  if (!write || shape.outputs == 0) invalid("fuse_write: it needs a function that gives at least one output");
  definition.write = std::move(write);
  definition.extras = shape.extras;
  definition.traits.results.assign(shape.outputs, Result::Value);
  definition.traits.is_sum = false;
  return Operation(std::move(definition));
}

Operation to_states(const Operation& operation) { return on_states(operation, "to_states", {}, true); }

Operation merge_states(const Operation& operation, std::vector<Type> elements) {
  return on_states(operation, "merge_states", std::move(elements), true);
}

Operation finish_states(const Operation& operation, std::vector<Type> elements) {
  return on_states(operation, "finish_states", std::move(elements), false);
}

}  // namespace cubefold

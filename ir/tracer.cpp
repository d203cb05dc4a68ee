#include <cubefold/ir/fail.h>
#include <cubefold/ir/tracer.h>

#include <atomic>
#include <utility>

namespace cubefold {
namespace {

thread_local Tracer* active = nullptr;
thread_local const char* stage = "";

std::uint32_t next_trace_id() {
  static std::atomic<std::uint32_t> count{0};
  return count.fetch_add(2, std::memory_order_relaxed) + 1;  // odd, so never the 0 of an empty handle
}

}  // namespace

InStage::InStage(const char* name) : outer_(stage) {
  if (*stage == '\0') stage = name;
}
InStage::~InStage() { stage = outer_; }
const char* InStage::current() { return stage; }

void mistake(Where where, std::string_view message) {
  if (where.line() == 0) invalid("{}", message);
  invalid("{}:{}: {}", where.file_name(), where.line(), message);
}

Value::Value(const Value& other)
    : type_(other.type_),
      node_(other.node_),
      trace_(other.trace_),
      region_(active != nullptr ? active->verifier_.region() : 0) {}

Value& Value::operator=(const Value& other) {
  if (this == &other) return *this;
  if (active != nullptr) {
    const std::uint32_t here = active->verifier_.region();
    if (trace_ == active->id_ && region_ != here && active->verifier_.is_open(region_)) {
      // operator= cannot take the caller's line, but the new value was most likely made on it.
      mistake(
          active->origin(other.trace_ == trace_ ? other.node_ : node_),
          "a Value from outside is reassigned inside a device if or loop, where it would take the new value "
          "whether or not that code runs: make it a Variable");
    }
    region_ = here;
  }
  type_ = other.type_;
  node_ = other.node_;
  trace_ = other.trace_;
  return *this;
}

Tracer::Tracer(std::string name, int cube_dim, int resident_cubes)
    : kernel_{std::move(name), cube_dim, {}, {}, resident_cubes},
      id_(next_trace_id()),
      outer_(std::exchange(active, this)) {}

Tracer::~Tracer() { active = outer_; }

Tracer& Tracer::current(Where where) {
  if (active == nullptr) mistake(where, "the DSL works only inside trace()");
  return *active;
}

Value Tracer::add(Where where, Op op, Type type, std::span<const Value> operands, std::uint64_t immediate) {
  Node node{op, type, {}, immediate};
  node.operands.reserve(operands.size());
  for (const Value& operand : operands) {
    if (operand.empty()) mistake(where, "this Value was never given a value");
    if (operand.trace_ != id_) mistake(where, "this Value belongs to another trace");
    node.operands.push_back(operand.node_);
  }
  try {
    verifier_.check(kernel_.nodes, node);
  } catch (const Error& error) {
    for (const NodeId operand : node.operands) {
      if (verifier_.is_visible(operand)) continue;
      mistake(where, fmt::format("{} (it was made at {}:{})", error.what(), origin(operand).file_name(),
                                 origin(operand).line()));
    }
    mistake(where, error.what());
  }
  kernel_.nodes.push_back(std::move(node));
  kernel_.origins.push_back({where, stage});
  return value(static_cast<NodeId>(kernel_.nodes.size() - 1));
}

Value Tracer::value(NodeId node) const {
  Value handle;
  handle.type_ = kernel_.nodes[node].type;
  handle.node_ = node;
  handle.trace_ = id_;
  handle.region_ = verifier_.region();
  return handle;
}

Value Tracer::note_call(std::string_view name, std::span<const Value> arguments, const Value& result) {
  Call& call = calls_[result.node_] = {name, {}};
  for (const Value& argument : arguments) call.arguments.push_back(argument.node_);
  return result;
}

Value Tracer::add_parameter(Where where, Op op, Type type, std::string name) {
  const Value value = add(where, op, type, {}, kernel_.parameters.size());
  kernel_.parameters.push_back(std::move(name));
  return value;
}

std::optional<std::uint64_t> Tracer::constant_bits(const Value& value) const {
  if (value.trace_ != id_ || kernel_.nodes[value.node_].op != Op::Constant) return std::nullopt;
  return kernel_.nodes[value.node_].immediate;
}

Where Tracer::origin(const Value& value) const {
  if (value.trace_ != id_) mistake(Where::current(), "this Value is not of this trace");
  return origin(value.node_);
}

std::vector<Where> Tracer::origins() const {
  std::vector<Where> places;
  for (const Origin& each : kernel_.origins) places.push_back(each.where);
  return places;
}

void Tracer::attribute(std::size_t first, Where where) {
  for (Origin& each : std::span(kernel_.origins).subspan(first)) each.where = where;
}

void Tracer::name_stage(std::size_t first, const char* name) {
  for (Origin& each : std::span(kernel_.origins).subspan(first)) {
    if (*each.stage == '\0') each.stage = name;
  }
}

NodeId Tracer::result(const Value& value) const {
  const Where where = origin(value);
  if (!verifier_.is_visible(value.node_))
    mistake(where, "this value is used outside the if or loop that made it: carry it out in a Variable");
  return value.node_;
}

Kernel Tracer::finish(Where where) const {
  Kernel kernel = canonicalize(kernel_);
  try {
    verifier_.finish(kernel);
  } catch (const Error& error) {
    mistake(where, error.what());
  }
  return kernel;
}

}  // namespace cubefold

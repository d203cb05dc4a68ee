// Functions of scalars, as IR. One is traced once, and inlined wherever it is called, on scalars or on lines.
//
//   const Function relu({f32}, [](const std::vector<Value>& x) { return std::vector{max(x[0], 0)}; });
//   const Value four_at_once = relu({line})[0];
#pragma once

#include <cubefold/ir/value.h>

#include <functional>
#include <vector>

namespace cubefold {

class Function {
 public:
  using Body = std::function<std::vector<Value>(const std::vector<Value>& arguments)>;

  /// Traces `body` on a scalar of each type. It may use device control flow, and no parameter of a kernel.
  Function(const std::vector<Type>& parameters, const Body& body);

  const std::vector<Type>& parameters() const { return parameters_; }
  std::vector<Type> result_types() const;
  /// Whether any result or effect depends on that parameter.
  bool uses(std::size_t parameter) const { return is_live_[parameter]; }
  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<NodeId>& results() const { return results_; }

  /// Inlines it in the kernel being traced. With lines among the arguments it works lane by lane: each lane
  /// takes its own branches and leaves loops in its own time. A result that depends on no line is a scalar.
  std::vector<Value> operator()(const std::vector<Value>& arguments) const;

 private:
  class Inliner;

  std::vector<Type> parameters_;
  std::vector<Node> nodes_;     // the first declare the parameters
  std::vector<Where> origins_;  // by node
  std::vector<bool> is_live_;   // likewise
  std::vector<NodeId> results_;
  bool widens_ = true;  // it has no arrays or lines of its own, which would need inlining for each lane
};

}  // namespace cubefold

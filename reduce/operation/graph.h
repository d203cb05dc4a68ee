// What an Operation is made of, apart from any types. Internal.
#pragma once

#include <cubefold/reduce/instruction.h>

#include <memory>

namespace cubefold {

struct Definition {
  /// One of the instructions that share the pass.
  struct Member {
    std::shared_ptr<const Instruction> instruction;
    ReadFunction read;  ///< Without it, the element is the one input's.
  };

  std::string name;
  std::vector<Member> members;
  /// Of the operation as a whole: its results are the outputs, unless it gives states.
  Traits traits;
  std::size_t reads = 1;  ///< Tensors of elements.
  WriteFunction write = {};
  std::size_t extras = 0;
  bool gives_states = false;
  /// If not empty, the one input holds states that were made from elements of these types.
  std::vector<Type> states_of = {};

  bool takes_states() const { return !states_of.empty(); }
  /// How many inputs are reduced, and how many follow them.
  std::size_t reduced_inputs() const { return takes_states() ? 1 : reads; }
  std::size_t extra_inputs() const { return gives_states ? 0 : extras; }
  std::size_t outputs() const { return gives_states ? 1 : traits.results.size(); }
};

const Definition& definition_of(const Operation& operation);

}  // namespace cubefold

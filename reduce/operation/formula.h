// A fused function at given types, divided into what a routine does in turn. Internal.
//
// The routine keeps a list of what is known of a row: the inputs that do not vary along it, the scalars, its
// count, and then the results of each pass. From that list it works out what a stage is given, once for the
// row. The stage then takes an element of each input that varies, and those values.
#pragma once

#include <cubefold/reduce/operation/tape.h>
#include <cubefold/runtime/lru.h>

namespace cubefold {

class Formula {
 public:
  Formula(std::string name, const FusedFunction& function, const Typing& typing);

  const Tape& tape() const { return *tape_; }
  /// The positions of the outputs of one kind.
  std::vector<std::size_t> outputs(Tape::Output::Kind kind) const;

  /// Folds that do not depend on one another. Their signature takes what they are given as its scalars.
  struct Pass {
    Function given;
    std::shared_ptr<const Signature> signature;
  };
  const std::vector<Pass>& passes() const { return passes_; }

  /// What follows the last pass. Each function but `elements` takes all that is known of the row.
  struct Ending {
    Function given;
    /// From the elements, what is given and the index: the full-size outputs, and then the first term of each
    /// total. None is rounded yet.
    Function elements;
    Function row_outputs;
    Function saved;                      ///< What the totals need of the row.
    std::vector<Function> requirements;  ///< As in Tape::Requirement.
  };
  const Ending& ending() const { return ending_.value(); }

  /// A plain reduction that gives some of the totals, which all vary or all do not. It reads the inputs that
  /// vary, if they do, and then the saved values.
  Operation totals(const std::vector<std::size_t>& which) const;

  // As in Signature.
  std::span<const char* const> errors() const { return errors_; }
  Empty when_empty() const;
  bool uses_index() const;
  Effort effort() const;
  std::string fingerprint() const;
  std::vector<std::string> listing() const;

 private:
  std::vector<std::vector<const Tape::RowFold*>> folds_by_pass() const;
  void add_pass(const std::vector<const Tape::RowFold*>& members);
  Nodes values_of(const std::vector<std::size_t>& which) const;

  std::string name_;
  std::shared_ptr<const Tape> tape_;
  Nodes elements_, known_, saved_;
  std::vector<Pass> passes_;
  std::optional<Ending> ending_;
  std::vector<const char*> errors_;
  mutable Lru<std::vector<std::size_t>, Operation> totals_{64};
};

}  // namespace cubefold

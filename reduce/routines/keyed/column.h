// A 1-d array of short rows, in an operand or in the workspace. Internal.
#pragma once

#include <cubefold/reduce/blocks/addressing.h>
#include <cubefold/reduce/problem/problem.h>

namespace cubefold::keyed {

/// The launch's side. The numbers count elements.
struct Column {
  /// A 1-d operand, or the rows of one along the reduced axis.
  static Column of_vector(const Problem& problem, std::size_t operand);
  static Column of_rows(const Problem& problem, std::size_t operand);

  Binding memory;
  Type type;
  std::int64_t origin = 0, stride = 1;
  int width = 1;
  std::int64_t lane_stride = 1;
};

/// The kernel's side.
struct ColumnSlot {
  ColumnSlot(ParameterList& list, const std::string& name, Op kind, const Column& column);

  Value load(const Arguments& args, const Value& position) const;
  void store(const Arguments& args, const Value& position, const Value& row) const;
  void prefetch(const Arguments& args, const Value& position) const;

  Slot memory;
  Number origin;
  Patch patch;
  friend auto operator<=>(const ColumnSlot&, const ColumnSlot&) = default;
};

/// Reads keys as u32. One that is negative or too large comes as `size`.
class KeyReader {
 public:
  struct Blueprint {
    /// `operation` names the errors. Without it, none is reported.
    Blueprint(ParameterList& list, const std::string& name, const Column& keys, std::int64_t size,
              const std::string* operation);

    ColumnSlot keys;
    Number size;
    std::optional<ErrorSite> error;
    friend auto operator<=>(const Blueprint&, const Blueprint&) = default;
  };

  KeyReader(const Blueprint& blueprint, const Arguments& args);

  Value load(const Value& position) const;
  /// Reports a key that was too large, if the unit has loaded one.
  void report() const;

 private:
  const Blueprint& b_;
  const Arguments& args_;
  Variable greatest_;
};

}  // namespace cubefold::keyed

// The offsets, or the begins and ends, of segments, as a kernel reads and checks them. Internal.
#pragma once

#include <cubefold/reduce/blocks/rows.h>

namespace cubefold {

class Bounds {
 public:
  struct Blueprint {
    Blueprint(ParameterList& list, const Context& context, const Rows& rows);

    struct Tensor {
      Slot memory;
      Number origin, stride;
      friend auto operator<=>(const Tensor&, const Tensor&) = default;
    };
    struct Errors {
      ErrorSite begin_outside, end_outside, decrease;
      friend auto operator<=>(const Errors&, const Errors&) = default;
    };

    Segments::Form form;
    Number segments, extent, size;
    std::vector<Tensor> tensors;
    /// Empty where the host has checked the bounds, or there are none.
    std::optional<Errors> errors;
    friend auto operator<=>(const Blueprint&, const Blueprint&) = default;
  };

  Bounds(const Blueprint& blueprint, const Arguments& args) : b_(blueprint), args_(args) {}

  /// One of the offsets or the begins, as it is stored.
  Value begin_of(const Value& segment) const { return bound(0, segment); }
  /// Its begin and its end, likewise.
  Values of(const Value& segment) const;
  /// In the type of addresses.
  Value clamped(const Value& bound, const Value& low, const Value& high) const;

  Value are_bad(const Values& bounds) const;
  /// Reports what is wrong with a segment's bounds, if anything, as a deferred error.
  void report(const Value& segment, const Values& bounds) const;

 private:
  Value bound(std::size_t which, const Value& position) const;
  Value is_outside(const Value& bound) const;

  const Blueprint& b_;
  const Arguments& args_;
};

}  // namespace cubefold

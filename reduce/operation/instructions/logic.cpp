// Any, All and CountNonzero. NaN is not zero, so it is true.
#include <cubefold/reduce/operation/instructions/builtin.h>

namespace cubefold {
namespace {

/// The state is a byte of 0 or 1, since a GPU keeps four of those in a register but only one bool.
class Quantifier final : public Instruction {
 public:
  explicit Quantifier(bool is_all) : is_all_(is_all) {}
  std::string name() const override { return is_all_ ? "all" : "any"; }
  Traits traits() const override { return {.keeps_input_type = true}; }
  Type output_type(Type /*input*/) const override { return boolean; }
  State identity(Types /*t*/) const override { return {constant(u8, is_all_ ? 1 : 0)}; }
  State lift(Value x, Value /*index*/) const override { return {cast(u8, cast(boolean, x))}; }
  State combine(State a, State b) const override { return {join(a[0], b[0])}; }
  State finish(State s, Value /*count*/) const override { return {s[0] != 0}; }

  State step(State s, const Tile& tile) const override {
    const Values truths = each(tile.padded(tile.lines[0]), [](const Value& x) { return cast(boolean, x); });
    return {join(s[0], cast(u8, tree(truths, [&](const Value& a, const Value& b) { return join(a, b); })))};
  }

 private:
  Value join(const Value& a, const Value& b) const { return is_all_ ? a & b : a | b; }

  bool is_all_;
};

}  // namespace

const Operation& ops::any() { return the_operation<Quantifier, false>(); }
const Operation& ops::all() { return the_operation<Quantifier, true>(); }

const Operation& ops::count_nonzero() {
  return kept([] {
    return renamed(fuse_read(sum(), 1, [](const Values& x) { return cast(boolean, x[0]); }), "count_nonzero");
  });
}

}  // namespace cubefold

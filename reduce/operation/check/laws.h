// The laws that routines rely on. Each is two ways of reducing the same samples. Finished results are
// compared, not states, since one result may have many states. Internal.
#pragma once

#include <cubefold/reduce/operation/check/samples.h>

namespace cubefold {

using Counterexample = std::optional<std::string>;

class Laws {
 public:
  Laws(const Signature& signature, Samples::Kind varied) : signature_(signature), varied_(varied) {}

  Counterexample identity() const;
  Counterexample commutativity() const;
  Counterexample associativity() const;
  Counterexample appending() const;
  Counterexample tile_hook() const;
  Counterexample long_inputs() const;

 private:
  static constexpr int sample_count = 128;
  using States = std::vector<State>;
  struct Side {
    const char* text;
    std::function<State(const States&)> of;
  };

  State combine(const State& a, const State& b) const { return signature_.combine(a, b); }
  State fold(const Samples::Load& load, int first, int size,
             const std::function<int(int)>& index = std::identity()) const;
  Counterexample law(int states, const Side& left, const Side& right) const;
  Counterexample tiles(const TileForm& form, int lines) const;

  const Signature& signature_;
  Samples::Kind varied_;
};

}  // namespace cubefold

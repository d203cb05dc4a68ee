// A plan: the choices that turn a problem into kernels and launches. Internal; users know plans by name.
#pragma once

#include <cubefold/reduce/blocks/tiling.h>
#include <cubefold/reduce/planning/schedule.h>

namespace cubefold {

/// Holds the plan of any routine. Each routine has a plain struct of its own, with these members:
///
///   static bool suits(const Problem&);        whether the routine is for such a problem
///   std::string name(const Target&) const;    which its Family parses
///   Schedule schedule(const Context&) const;
///   Typed plainest() const;                   as below
///
/// Beside it, `objection_to(plan, problem, target)` says why it cannot serve a problem that it suits, or is
/// null.
class Plan {
 public:
  template <class Typed>
    requires requires { &Typed::suits; }
  Plan(Typed typed)  // NOLINT(google-explicit-constructor): each is a Plan
      : held_(std::make_shared<const Held<Typed>>(typed)) {}

  /// As in "cube-parallel-t512-c512-v4-u4-s264-last".
  std::string name(const Target& target) const { return held_->name(target) + (wide ? "-wide" : ""); }
  /// Why it cannot serve the problem on that target, or null.
  const char* objection(const Problem& problem, const Target& target) const {
    return held_->objection(problem, target);
  }
  bool serves(const Context& context) const {
    return objection(context.problem, context.device.target) == nullptr;
  }
  /// Throws Unsupported if there is an objection.
  Schedule schedule(const Context& context) const;

  /// The plan with the least that can go wrong that still fills the device, which the tuner compares others
  /// with.
  Plan plainest() const { return held_->plainest(); }
  /// The same with each row shared among `cubes` cubes, if its routine has `shared_among`.
  std::optional<Plan> shared_among(int cubes, bool adds_atomically) const {
    return held_->shared_among(cubes, adds_atomically);
  }

  /// Null if it is another routine's.
  template <class Typed>
  const Typed* as() const {
    const auto* held = dynamic_cast<const Held<Typed>*>(held_.get());
    return held != nullptr ? &held->typed : nullptr;
  }

  bool wide = false;  ///< It asks for 64-bit addressing, even where 32 would do.

 private:
  struct Interface {
    virtual ~Interface() = default;
    virtual std::string name(const Target& target) const = 0;
    virtual const char* objection(const Problem& problem, const Target& target) const = 0;
    virtual Schedule schedule(const Context& context) const = 0;
    virtual Plan plainest() const = 0;
    virtual std::optional<Plan> shared_among(int cubes, bool adds_atomically) const = 0;
  };

  template <class Typed>
  struct Held final : Interface {
    explicit Held(const Typed& typed) : typed(typed) {}
    std::string name(const Target& target) const override { return typed.name(target); }
    const char* objection(const Problem& problem, const Target& target) const override {
      return Typed::suits(problem) ? objection_to(typed, problem, target)
                                   : "that routine is for another kind of request";
    }
    Schedule schedule(const Context& context) const override { return typed.schedule(context); }
    Plan plainest() const override { return typed.plainest(); }
    std::optional<Plan> shared_among([[maybe_unused]] int cubes,
                                     [[maybe_unused]] bool adds_atomically) const override {
      if constexpr (requires { &Typed::shared_among; }) return typed.shared_among(cubes, adds_atomically);
      return std::nullopt;
    }

    Typed typed;
  };

  std::shared_ptr<const Interface> held_;
};

std::string_view name_of(Lines lines);

/// Reads the words of a plan's name, between its hyphens. What does not fit throws Invalid.
class PlanWords {
 public:
  explicit PlanWords(std::string_view name) : name_(name), rest_(name) {}

  /// Takes the next word, if it is this one.
  bool take(std::string_view word);
  /// Takes a word, and gives its position among these.
  std::size_t one_of(std::span<const std::string_view> words);
  Lines lines();
  /// A positive number after that letter, as in "c128". With `otherwise`, the word may be left out.
  int size(char letter, std::optional<int> otherwise = {});

  bool at_end() const { return rest_.empty() && !name_.ends_with('-'); }
  [[noreturn]] void refuse() const;

 private:
  std::string_view peek() const { return rest_.substr(0, rest_.find('-')); }

  std::string_view name_;
  std::string_view rest_;
};

}  // namespace cubefold

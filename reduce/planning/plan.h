// A plan: the choices that turn a problem into kernels and launches. Internal; users know plans by name.
#pragma once

#include <cubefold/reduce/blocks/tiling.h>
#include <cubefold/reduce/planning/schedule.h>

namespace cubefold {

/// Holds the plan of any routine. Each routine has a plain struct of its own, with these members:
///
///   std::string name(const Target&) const;    which its Family parses
///   Schedule schedule(const Context&) const;
///   std::string order(const Context&) const;  as below; one for operations that never round needs none
///
/// Beside it, `objection_to(plan, problem, target)` says why it cannot serve a problem, or is null.
class Plan {
 public:
  template <class Typed>
    requires requires { &Typed::schedule; }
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

  /// Describes the order in which it combines elements, if it serves. Plans that say the same give the same
  /// bits.
  std::string order(const Context& context) const { return held_->order(context); }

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
    virtual std::string order(const Context& context) const = 0;
  };

  template <class Typed>
  struct Held final : Interface {
    explicit Held(const Typed& typed) : typed(typed) {}
    std::string name(const Target& target) const override { return typed.name(target); }
    const char* objection(const Problem& problem, const Target& target) const override {
      return objection_to(typed, problem, target);
    }
    Schedule schedule(const Context& context) const override { return typed.schedule(context); }
    std::string order(const Context& context) const override {
      if constexpr (requires { &Typed::order; }) return typed.order(context);
      return typed.name(context.device.target);
    }

    Typed typed;
  };

  std::shared_ptr<const Interface> held_;
};

inline constexpr const char* wrong_routine = "that routine is for another kind of request";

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
  /// A positive number after that prefix, as in "c128". With `otherwise`, the word may be left out.
  int size(std::string_view prefix, std::optional<int> otherwise = {});

  bool at_end() const { return rest_.empty() && !name_.ends_with('-'); }
  [[noreturn]] void refuse() const;

 private:
  std::string_view name_;
  std::string_view rest_;
};

}  // namespace cubefold

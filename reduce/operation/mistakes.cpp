#include <cubefold/ir/fail.h>
#include <cubefold/ir/tracer.h>
#include <cubefold/reduce/operation/mistakes.h>

#include <algorithm>
#include <new>

namespace cubefold {
namespace {

/// The library's own lines, which hand values to an instruction, would tell nothing, nor those of std::plus.
bool is_authors(const Where& where) {
  const std::string_view here = Where::current().file_name();
  const std::string_view root = here.substr(0, here.rfind("reduce/operation/"));
  const std::string_view file = where.file_name();
  const auto is_in = [&](const char* folder) { return file.starts_with(std::string(root) + folder); };
  return !is_in("reduce/") && !is_in("ir/") && file.find("/include/c++/") == std::string_view::npos;
}

template <class Places>
[[noreturn]] void blame_first(const Places& places, std::string_view message) {
  for (const Where& where : places) {
    if (is_authors(where)) mistake(where, message);
  }
  invalid("{}", message);
}

std::string types_text(const State& state) { return fmt::format("[{}]", fmt::join(state.types(), ", ")); }

template <class Work>
auto blaming_exceptions(const Work& work) {
  try {
    return work();
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& exception) {
    const std::vector<Where> places = Tracer::current(Where::current()).origins();
    blame_first(std::vector(places.rbegin(), places.rend()),
                fmt::format("tracing got this far, and then met a C++ exception: {}", exception.what()));
  }
}

}  // namespace

void blame(const State& suspects, std::string_view message) {
  std::vector<Where> places;
  for (const Value& value : suspects) places.push_back(Tracer::current(Where::current()).origin(value));
  blame_first(places, message);
}

void check_types(std::string_view function, const State& state, std::string_view model,
                 const State& expected) {
  const auto [given, due] = std::ranges::mismatch(state, expected, {}, &Value::type, &Value::type);
  if (given == state.end() && due == expected.end()) return;
  State suspects;
  if (given != state.end()) suspects.push_back(*given);
  if (state.size() != expected.size()) suspects.insert(suspects.end(), state.begin(), state.end());
  suspects.insert(suspects.end(), due, expected.end());
  blame(suspects, fmt::format("{} gives a state of {}, and {} one of {}: make them agree", function,
                              types_text(state), model, types_text(expected)));
}

Kernel trace_probe(const Body& body) {
  return trace("probe", CubeDim{1}, [&] { blaming_exceptions(body); });
}

Function authors_function(const std::vector<Type>& parameters,
                          const std::function<Values(const Values&)>& body) {
  return {parameters,
          [&](const Values& arguments) { return blaming_exceptions([&] { return body(arguments); }); }};
}

}  // namespace cubefold

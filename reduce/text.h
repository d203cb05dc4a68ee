// Operations as text, which is how Python hands over what it has traced, and how that reaches C, C++ and the
// command line with no compiler. docs/operation-text.md describes the format.
//
//   const Operation geometric_mean = load_operation("geometric_mean.op");
#pragma once

#include <cubefold/reduce/operation.h>

#include <string>
#include <string_view>

namespace cubefold {

inline constexpr unsigned operation_text_version = 1;
// Limits on one text.
inline constexpr std::size_t max_operation_bytes = std::size_t{4} << 20;
inline constexpr std::size_t max_definitions = 64;
inline constexpr std::size_t max_steps = 1 << 14;  ///< In one function.
inline constexpr std::size_t max_state_values = 256;

/// Throws Invalid with the line at fault. A mistake that shows only at some types is thrown when the
/// operation meets those, with the line of the source that the text names, or else that of the text itself.
Operation parse_operation(std::string_view text, const std::string& text_name = "text");
Operation load_operation(const std::string& path);

/// Gives a name by which find_operation finds the text's operation, for as long as the process lasts. No
/// other text gets that name, and operation_names does not list it.
std::string define_operation(std::string_view text, const std::string& text_name = "text");

}  // namespace cubefold

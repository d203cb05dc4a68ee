// The words and quoted names that cubefold's text forms are made of. Internal.
#pragma once

#include <cubefold/ir/fail.h>
#include <cubefold/ir/kernel.h>

#include <algorithm>
#include <charconv>
#include <optional>

namespace cubefold::words {

/// Compares with a lower-case keyword, in any letter case and any locale.
inline bool matches(std::string_view word, std::string_view keyword) {
  return std::ranges::equal(word, keyword, {},
                            [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; });
}

/// No keyword, type or number is longer, and a message shows no more of a word.
inline constexpr std::size_t shown_bytes = 40;

[[noreturn]] inline void expected(std::string_view what, std::string_view found) {
  if (found.empty()) invalid("expected {} before the end of the line", what);
  invalid("expected {}, not {:?}", what, found.substr(0, shown_bytes));
}

template <class T, class... Base>
std::optional<T> to_number(std::string_view word, Base... base) {
  T value{};
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value, base...);
  return error == std::errc{} && end == word.data() + word.size() ? std::optional(value) : std::nullopt;
}

/// Splits a text into lines, and those into words. Each member takes from the current line.
class Words {
 public:
  explicit Words(std::string_view text) : rest_(text) {}

  std::size_t line_number() const { return line_number_; }

  /// Moves to the next line that has a word, if there is one. The current line must be used up.
  bool next_line() {
    if (!peek().empty()) expected("the end of the line", peek());
    while (peek().empty() && !rest_.empty()) {
      line_ = rest_.substr(0, rest_.find_first_of("\r\n"));
      rest_.remove_prefix(line_.size());
      if (rest_.starts_with('\r')) rest_.remove_prefix(1);
      if (rest_.starts_with('\n')) rest_.remove_prefix(1);
      // Files joined end to end have a byte order mark at each seam.
      if (constexpr std::string_view mark = "\xEF\xBB\xBF"; line_.starts_with(mark))
        line_.remove_prefix(mark.size());
      ++line_number_;
    }
    return !peek().empty();
  }

  /// Empty at the end of the line.
  std::string_view peek() {
    line_.remove_prefix(std::min(line_.find_first_not_of(" \t"), line_.size()));
    return line_.substr(0, line_.starts_with('=') ? 1 : line_.find_first_of(" \t=#"));
  }

  std::string_view word() {
    const std::string_view word = peek();
    line_.remove_prefix(word.size());
    return word;
  }

  bool accept(std::string_view keyword) { return matches(peek(), keyword) && !word().empty(); }

  void expect(std::string_view keyword) {
    if (!accept(keyword)) expected(fmt::format("'{}'", keyword), peek());
  }

  /// A keyword and the number after it.
  template <class T>
  T number_after(std::string_view keyword) {
    expect(keyword);
    const std::string_view digits = word();
    const auto value = to_number<T>(digits);
    if (!value) expected(fmt::format("a whole number in range after '{}'", keyword), digits);
    return *value;
  }

  template <class Enum>
  Enum one_of(std::span<const std::string_view> names) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (accept(names[i])) return static_cast<Enum>(i);
    }
    expected(fmt::format("one of {}", fmt::join(names, ", ")), peek());
  }

  std::string quoted() {
    if (!peek().starts_with('"')) expected("a name in double quotes", peek());
    const std::size_t end = line_.find('"', 1);
    if (end == std::string_view::npos) invalid("a name has no closing quote");
    std::string name;
    for (std::size_t i = 1; i < end; ++i) {
      if (name.size() == max_name_bytes) invalid("a name has at most {} bytes", max_name_bytes);
      name += line_[i];
      if (line_[i] != '\\') continue;
      const bool whole = i + 3 < end && matches(line_.substr(i + 1, 1), "x");
      const auto byte = whole ? to_number<std::uint8_t>(line_.substr(i + 2, 2), 16) : std::nullopt;
      if (!byte) invalid(R"(a backslash in a name starts \xNN: write \x5c for itself and \x22 for a quote)");
      name.back() = static_cast<char>(*byte);
      i += 3;
    }
    line_.remove_prefix(end + 1);
    return name;
  }

 private:
  std::string_view rest_;
  std::string_view line_;
  std::size_t line_number_ = 0;
};

}  // namespace cubefold::words

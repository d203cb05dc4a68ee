#include "bench/weights.h"

#include <fmt/format.h>

namespace cubefold::bench {

std::string weights_header(const Weights& weights) {
  std::string_view rest =
#include "gpu_weights.inc"
      ;
  std::string text;
  for (const double weight : weights) {
    const std::size_t value = rest.find("= ", rest.find("\n  double ")) + 2;
    text += fmt::format("{}{}", rest.substr(0, value), weight);
    rest.remove_prefix(rest.find(';', value));
  }
  return text.append(rest);
}

}  // namespace cubefold::bench

// A .npy file that is read holds exactly the elements of its shape.
#include "io/npy.h"

#include "fuzz.h"

namespace cubefold::test {
namespace {

/// Few changes to a file leave its header's length right, so a first line that starts with { is made a
/// header.
std::string file_of(std::string_view input) {
  if (!input.starts_with('{')) return std::string(input);
  const std::size_t length = input.substr(0, input.find('\n')).size() + 1;
  return std::string("\x93NUMPY") +
         std::string{1, 0, static_cast<char>(length), static_cast<char>(length >> 8)} + std::string(input);
}

}  // namespace

void fuzz(std::string_view input) {
  const auto array = unless_refused([&] { return io::read_npy(save("x.npy", file_of(input))); });
  if (!array) return;
  const TensorSpec& spec = array->spec;
  const Span span = span_of(spec);
  require(span.begin == 0 && span.end == element_count(spec.shape), "the elements lie side by side");
  require(span.end * spec.type.bytes() == std::ssize(array->bytes), "the bytes are those of the elements");

  const std::string elements(reinterpret_cast<const char*>(array->bytes.data()), array->bytes.size());
  const io::Array again = io::read_npy(save("y.npy", io::npy_header(spec) + elements));
  require(again.spec == TensorSpec{spec.type, spec.shape} && again.bytes == array->bytes, "it can be saved");
}

}  // namespace cubefold::test

// Sums the rows of a matrix on the best device present: in one call, and then prepared ahead as an embedder
// would.
#include <cubefold/reduce/reduce.h>

#include <iostream>
#include <vector>

using namespace cubefold;

int main() {
  Device& device = best_device();
  const std::vector<float> matrix{1, 2, 3, 4, 5, 6};
  const Memory x(device, std::span(matrix));
  const Memory y(device, 2 * sizeof(float));

  reduce(device, ops::sum(), {x.data(), {f32, {2, 3}}}, {y.data(), {f32, {2}}}, {.axes = Axes{1}});
  const std::vector<float> sums = y.read<float>();
  std::cout << "sums on " << device.info().name << ": " << sums[0] << ' ' << sums[1] << '\n';

  const Reduction maxima(device, {ops::max(), {{f32, {2, 3}}}, {.axes = Axes{1}}});
  const Memory workspace(device, maxima.workspace_bytes());
  const Stream stream = device.create_stream();
  maxima.run(x.data(), y.data(), stream, {workspace.data(), workspace.bytes()});
  const std::vector<float> largest = y.read<float>(stream);
  device.destroy_stream(stream);
  std::cout << "maxima by " << maxima.plan() << ": " << largest[0] << ' ' << largest[1] << '\n';

  return sums == std::vector<float>{6, 15} && largest == std::vector<float>{3, 6} ? 0 : 1;
}

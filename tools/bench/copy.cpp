#include "bench/copy.h"

#include <cubefold/ir/dsl.h>

#include <algorithm>
#include <array>

namespace cubefold::bench {
namespace {

/// Parts begin at multiples of this many bytes where they can, as tensors do.
constexpr std::size_t part_alignment = 512;

Kernel copy_kernel(const Target& target, const StreamingShape& shape, int sources) {
  return trace("copy", CubeDim{shape.cube_dim}, [&] {
    const Type line = u32.line(target.line_bytes / u32.bytes());
    const Buffer from = input("from", line);
    const Buffer to = buffer("to", line);
    const Value lines = scalar("lines", u64);

    const auto copy_tile = [&](const Value& tile) {
      const Value first = tile * (shape.cube_dim * shape.lines_in_flight) + cast(u64, unit_pos());
      std::vector<Value> loaded;
      for (int i = 0; i < shape.lines_in_flight; ++i) {
        const Value index = min(first + i * shape.cube_dim, lines - 1);
        Value bits = from.load(index, 1, {.reuse = shape.reuse});
        for (int source = 1; source < sources; ++source)
          bits = bits ^ from.load(index + lines * source, 1, {.reuse = shape.reuse});
        loaded.push_back(bits);
      }
      for (int i = 0; i < shape.lines_in_flight; ++i) {
        const Value index = first + i * shape.cube_dim;
        if_(index < lines, [&] { to.store(index, loaded[i], {.reuse = shape.reuse}); });
      }
    };
    const Value tiles = (lines - 1) / (shape.cube_dim * shape.lines_in_flight) + 1;
    const Value cube = cast(u64, cube_pos()), cubes = cast(u64, cube_count());
    if (target.is_gpu()) return for_range(cube, tiles, cubes, copy_tile);
    // A CPU's prefetcher runs ahead on a contiguous chunk.
    for_range(tiles * cube / cubes, tiles * (cube + 1) / cubes, constant(u64, 1), copy_tile);
  });
}

}  // namespace

StreamingCopy::StreamingCopy(Device& device, const StreamingShape& shape, int sources)
    : device_(&device),
      shape_(shape),
      sources_(sources),
      program_(device.load(copy_kernel(device.info().target, shape, sources))) {}

void StreamingCopy::run(void* data, std::size_t bytes) const {
  const auto line = static_cast<std::size_t>(device_->info().target.line_bytes);
  std::size_t part = bytes / (sources_ + 1);
  part -= part % (part < part_alignment ? line : part_alignment);
  const std::size_t lines = part / line;
  const std::size_t tile = static_cast<std::size_t>(shape_.cube_dim) * shape_.lines_in_flight;
  const std::size_t most_cubes = shape_.cubes_per_multiprocessor > 0
                                     ? shape_.cubes_per_multiprocessor * device_->info().multiprocessors
                                     : max_cubes / shape_.cube_dim;
  const std::array arguments{Argument::buffer(data, part * sources_),
                             Argument::buffer(static_cast<std::byte*>(data) + part * sources_, part),
                             Argument::scalar(lines)};
  program_->launch(static_cast<std::uint32_t>(std::min((lines + tile - 1) / tile, most_cubes)), arguments);
}

}  // namespace cubefold::bench

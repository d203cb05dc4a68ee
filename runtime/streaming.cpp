#include <cubefold/ir/dsl.h>
#include <cubefold/runtime/scratch.h>
#include <cubefold/runtime/streaming.h>

#include <algorithm>
#include <array>

namespace cubefold {
namespace {

/// Where a unit reads: at each position from `first` to `end`, several lines that lie `spacing` apart.
struct Walk {
  Value first;
  Value end;
  Value step;
  Value spacing;
};

/// Neighbouring units read neighbouring lines, which a GPU merges into few requests.
Walk interleaved_walk(const StreamingShape& shape, const Value& lines) {
  const int tile = shape.cube_dim * shape.lines_in_flight;
  return {.first = cast(u64, cube_pos()) * tile + cast(u64, unit_pos()),
          .end = lines,
          .step = cast(u64, cube_count()) * tile,
          .spacing = constant(u64, shape.cube_dim)};
}

/// Each load follows a contiguous chunk of its own, which a CPU's prefetcher can run ahead on.
Walk chunked_walk(const StreamingShape& shape, const Value& lines) {
  const Value chunks = cast(u64, cube_count()) * shape.lines_in_flight;
  const Value chunk = (lines + chunks - 1) / chunks;
  const Value first = cast(u64, cube_pos()) * shape.lines_in_flight * chunk;
  return {.first = first, .end = first + chunk, .step = constant(u64, 1), .spacing = chunk};
}

Kernel streaming_kernel(const Target& target, const StreamingShape& shape) {
  return trace("stream", CubeDim{shape.cube_dim}, [&] {
    const Type line = u32.line(target.line_bytes / u32.bytes());
    const Buffer data = input("data", line);
    const Value lines = scalar("lines", u64);
    const Buffer markers_seen = buffer("markers_seen", u32);

    const Walk walk = target.is_gpu() ? interleaved_walk(shape, lines) : chunked_walk(shape, lines);
    const Variable seen(constant(line, 0));
    for_range(walk.first, walk.end, walk.step, [&](const Value& position) {
      Value bits = seen.get();
      for (int i = 0; i < shape.lines_in_flight; ++i) {
        // Reading the last line again costs less than a tail, whose loads would wait for these.
        const Value index = min(position + walk.spacing * i, lines - 1);
        bits = bits | data.load(index, 1, {.reuse = shape.reuse});
      }
      seen.set(bits);
    });

    const Value bits = seen.get();
    Value word = lane(bits, 0);
    for (int i = 1; i < line.lanes; ++i) word = word | lane(bits, i);
    if_(word == StreamingRead::marker, [&] { markers_seen.atomic_add(0, 1); });
  });
}

std::size_t filler_bytes(const DeviceInfo& device) {
  if (device.target.backend == Backend::Interpreter) return 1024;  // it has no cache
  // Caches do not evict in strict order, so it takes several times their size. A small virtual machine may
  // report the cache of its whole host.
  return std::max(std::size_t{256} << 20, std::min(4 * device.cache_bytes, device.memory_bytes / 8));
}

}  // namespace

std::vector<StreamingShape> streaming_shapes(const DeviceInfo& device) {
  if (!device.target.is_gpu()) {
    return {{1, 4, Reuse::Normal, 4}, {1, 1, Reuse::Normal, 4}, {1, 8, Reuse::Normal, 1}};
  }
  if (device.target.backend == Backend::Interpreter) {
    return {{64, 4, Reuse::Normal, 0}, {64, 2, Reuse::Streaming, 1}};
  }
  const auto resident = [&](int cube_dim) { return std::max(1, device.units_per_multiprocessor / cube_dim); };
  std::vector<StreamingShape> shapes;
  for (const Reuse reuse : {Reuse::Normal, Reuse::Streaming}) {
    shapes.insert(shapes.end(), {{256, 4, reuse, 0},
                                 {256, 1, reuse, 0},
                                 {512, 2, reuse, 0},
                                 {256, 8, reuse, 0},
                                 {512, 4, reuse, 2},
                                 {512, 4, reuse, resident(512)},
                                 {1024, 4, reuse, resident(1024)}});
  }
  return shapes;
}

StreamingRead::StreamingRead(Device& device, const StreamingShape& shape, Stream stream)
    : device_(&device),
      shape_(shape),
      program_(device.load(streaming_kernel(device.info().target, shape))),
      markers_seen_(allocate_for_a_while(device, stream, sizeof(std::uint32_t))) {
  device.fill(markers_seen_.get(), 0, sizeof(std::uint32_t), stream);
  device.wait(stream);
}

void StreamingRead::run(const void* data, std::size_t bytes, Stream stream) const {
  const std::size_t lines = bytes / device_->info().target.line_bytes;
  const std::size_t tile = static_cast<std::size_t>(shape_.cube_dim) * shape_.lines_in_flight;
  const std::size_t most_cubes = shape_.cubes_per_multiprocessor > 0
                                     ? shape_.cubes_per_multiprocessor * device_->info().multiprocessors
                                     : max_cubes / shape_.cube_dim;
  const std::size_t cubes = std::min((lines + tile - 1) / tile, most_cubes);
  const std::array arguments{Argument::buffer(data, bytes), Argument::scalar(lines),
                             Argument::buffer(markers_seen_.get(), sizeof(std::uint32_t))};
  program_->launch(static_cast<std::uint32_t>(cubes), arguments, stream);
}

std::uint32_t StreamingRead::markers_seen(Stream stream) const {
  std::uint32_t count = 0;
  device_->download(&count, markers_seen_.get(), sizeof count, stream);
  return count;
}

CacheEmptier::CacheEmptier(Device& device, std::size_t most_bytes, Stream stream)
    : read_(device, streaming_shapes(device.info()).front(), stream),
      bytes_(std::min(filler_bytes(device.info()), most_bytes)),
      filler_(allocate_for_a_while(device, stream, bytes_)) {
  // Pages that were never written may all be one page.
  device.fill(filler_.get(), 1, bytes_, stream);
  device.wait(stream);
}

double cold_time(Device& device, const CacheEmptier& emptier, const std::function<void()>& call,
                 std::size_t calls) {
  std::vector<double> times =
      device.time(calls, [&](std::size_t) { emptier.run(); }, [&](std::size_t) { call(); });
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace cubefold

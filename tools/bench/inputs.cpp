#include "bench/inputs.h"

#include "bench/random.h"
#include "io/functions.h"

#include <algorithm>
#include <vector>

namespace cubefold::bench {
namespace {

/// The pattern runs along the last axis that the case names, or else through the whole storage.
Data pattern_of(const Case& benchmark) {
  const View& view = benchmark.input;
  Data data{benchmark.pattern, 1, view.storage};
  const Axes axes = axes_of(benchmark).value_or(Axes{});
  if (axes.empty()) return data;
  const Extents& strides = view.spec.strides;
  data.stride = std::max<std::int64_t>(strides[(axes.back() + std::ssize(strides)) % std::ssize(strides)], 1);
  for (const std::int64_t stride : strides) {
    if (stride > data.stride) data.period = std::min(data.period, stride);
  }
  return data;
}

}  // namespace

Inputs::Inputs(Device& device, std::span<const Case> cases) : device_(device) {
  for (const Case& each : cases) {
    const std::vector<View> views = data_of(each);
    for (std::size_t i = 0; i < views.size(); ++i) {
      std::size_t& bytes = array_for(each, views[i].spec.type, i).bytes;
      bytes = std::max<std::size_t>(bytes, views[i].storage * views[i].spec.type.bytes());
    }
  }
}

Inputs::Array& Inputs::array_for(const Case& benchmark, Type type, std::size_t input) {
  return input == 0 && benchmark.pattern != Pattern::Random ? patterned_ : random_[{type, input}];
}

void Inputs::add_targets(const Case& benchmark, std::int64_t count, Addresses& addresses) {
  const Extents& shape = benchmark.input.spec.shape;
  const std::int64_t classes =
      shape[io::function_axes(benchmark.operation, shape.size(), axes_of(benchmark))[0]];
  host_targets_.resize(count);
  for (std::int64_t i = 0; i < count; ++i)
    host_targets_[i] = static_cast<std::int64_t>(random_bits(i) % std::max<std::int64_t>(classes, 1));
  targets_ = Memory(device_, std::span(host_targets_).size_bytes());
  device_.upload(targets_.data(), host_targets_.data(), targets_.bytes());
  addresses.host.push_back(host_targets_.data());
  addresses.device.push_back(targets_.data());
}

void Inputs::add_keys(const Spread& spread, std::int64_t count, Addresses& addresses) {
  host_keys_ = make_keys(spread, count);
  keys_ = Memory(device_, std::span(host_keys_).size_bytes());
  device_.upload(keys_.data(), host_keys_.data(), keys_.bytes());
  addresses.host.push_back(host_keys_.data());
  addresses.device.push_back(keys_.data());
}

Inputs::Addresses Inputs::find(const Case& benchmark) {
  Addresses addresses;
  for (const View& view : data_of(benchmark)) {
    const Type type = view.spec.type;
    const std::size_t input = addresses.host.size();
    if (input == 1 && has_targets(benchmark)) {
      add_targets(benchmark, view.storage, addresses);
      continue;
    }
    Array& array = array_for(benchmark, type, input);
    const auto fill = [&](std::int64_t count, const Data& data) {
      generate(type, count, array.host.get(), input, data);
      device_.upload(array.device.data(), array.host.get(), count * type.bytes());
    };
    const bool is_new = array.device.data() == nullptr;
    if (is_new) {
      array.host = std::make_unique_for_overwrite<std::byte[]>(array.bytes);
      array.device = Memory(device_, array.bytes);
    }
    if (&array == &patterned_) {
      fill(view.storage, pattern_of(benchmark));
    } else if (is_new) {
      fill(static_cast<std::int64_t>(array.bytes) / type.bytes(), {});
    }
    const std::int64_t offset = view.offset * type.bytes();
    addresses.host.push_back(array.host.get() + offset);
    addresses.device.push_back(static_cast<const std::byte*>(array.device.data()) + offset);
  }
  if (benchmark.keys) add_keys(*benchmark.keys, inputs_of(benchmark).back().storage, addresses);
  if (benchmark.gathered) add_keys({.size = benchmark.input.spec.shape[0]}, *benchmark.gathered, addresses);
  if (const auto& offsets = benchmark.offsets) {
    offsets_ = Memory(device_, std::span(*offsets).size_bytes());
    device_.upload(offsets_.data(), offsets->data(), offsets_.bytes());
    addresses.host.push_back(offsets->data());
    addresses.device.push_back(offsets_.data());
  }
  return addresses;
}

bool has_own_inputs(const Case& benchmark) {
  return benchmark.offsets || benchmark.keys || has_targets(benchmark) ||
         benchmark.pattern != Pattern::Random;
}

}  // namespace cubefold::bench

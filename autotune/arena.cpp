#include <cubefold/autotune/arena.h>
#include <cubefold/runtime/log.h>
#include <cubefold/runtime/scratch.h>

#include <algorithm>
#include <bit>
#include <utility>

namespace cubefold {
namespace {

/// How many of the elements behind one output are unusual, on average.
constexpr std::int64_t rare_per_output = 4;

std::size_t padded(std::size_t bytes) { return (bytes + 255) / 256 * 256; }
std::size_t bytes_of(const Contest::Array& array) { return array.count * array.type.bytes(); }
void* address(const Argument& array) { return std::bit_cast<void*>(array.bits); }
Argument word(const Argument& words, std::size_t i) { return {words.bits + 8 * i, 8}; }

}  // namespace

Arena::Arena(Device& device, const Contest& contest, Stream stream)
    : device_(device), contest_(contest), stream_(stream), compared_(contest.outputs) {
  for (Contest::Array& output : compared_) {
    if (contest.wants_same_bits && output.type.is_float()) output.type = unsigned_twin(output.type);
  }
  const auto lay_out = [&](std::uintptr_t start) {
    std::uintptr_t next = start;
    const auto take = [&](std::size_t bytes) {
      return Argument{std::exchange(next, next + padded(bytes)), bytes};
    };
    arrays_ = {{}, {}, take(contest.workspace_bytes)};
    for (const Contest::Array& input : contest.inputs) arrays_.inputs.push_back(take(bytes_of(input)));
    expected_ = arrays_;
    for (const Contest::Array& output : contest.outputs) {
      arrays_.outputs.push_back(take(bytes_of(output)));
      expected_.outputs.push_back(take(bytes_of(output)));
    }
    largest_ = take(8 * contest.outputs.size());
    differences_ = take(8 * contest.candidates.size());
    return next - start;
  };
  memory_ = allocate_for_a_while(device, stream, lay_out(0));
  lay_out(reinterpret_cast<std::uintptr_t>(memory_.get()));
}

Arena::~Arena() {
  try {
    device_.wait(stream_);  // a contest that was cut short may have left work queued
  } catch (const Error& error) {
    log_text(error.what());
  }
}

std::vector<std::function<void()>> Arena::compile_tasks() {
  for (const Contest::Array& input : contest_.inputs) {
    if (!input.set) programs_[{random_kernel, input.type}];
  }
  for (const Contest::Array& output : compared_) {
    programs_[{compare_kernel, output.type}];
    if (output.type.is_float()) programs_[{magnitude_kernel, output.type}];
  }
  std::vector<std::function<void()>> tasks;
  for (auto& entry : programs_) {
    tasks.emplace_back([this, &entry] {
      const auto [generate, type] = entry.first;
      entry.second = device_.load(generate(device_.info().target, type));
    });
  }
  return tasks;
}

void Arena::launch(Generator generator, const Contest::Array& array,
                   std::initializer_list<Argument> arguments) {
  const DeviceInfo& info = device_.info();
  const std::size_t wanted = array.count / (std::size_t{16} * helper_cube_dim(info.target)) + 1;
  const auto cubes = static_cast<std::uint32_t>(std::min(wanted, std::size_t{8} * info.multiprocessors));
  programs_.at({generator, array.type})->launch(cubes, arguments, stream_);
}

void Arena::set_inputs(Data data) {
  const std::uint64_t rarity =
      (rare_per_output << 32) / std::max(contest_.elements_per_output, 2 * rare_per_output);
  for (std::size_t i = 0; i < contest_.inputs.size(); ++i) {
    const Contest::Array& input = contest_.inputs[i];
    if (input.set) {
      input.set(arrays_.inputs[i], stream_);
      continue;
    }
    const Argument whole{arrays_.inputs[i].bits, padded(bytes_of(input))};
    launch(random_kernel, input,
           {whole, Argument::scalar(whole.bytes), Argument::scalar(i + 1),
            Argument::scalar(static_cast<std::uint64_t>(data)), Argument::scalar(rarity)});
  }
}

void Arena::spoil(const Arrays& arrays) {
  // As floats these bytes are NaN, which adds nothing to an array's largest magnitude where it has gaps.
  for (const Argument& output : arrays.outputs) device_.fill(address(output), 0xFF, output.bytes, stream_);
  device_.fill(address(arrays.workspace), 0xFF, arrays.workspace.bytes, stream_);
}

void Arena::expect(const std::function<void(const Arrays&)>& baseline) {
  for (const Argument& words : {largest_, differences_})
    device_.fill(address(words), 0, words.bytes, stream_);
  spoil(expected_);
  baseline(expected_);
  for (std::size_t i = 0; i < compared_.size(); ++i) {
    const Contest::Array& output = compared_[i];
    if (output.type.is_float())
      launch(magnitude_kernel, output,
             {expected_.outputs[i], Argument::scalar(output.count), word(largest_, i)});
  }
}

void Arena::compare(std::size_t candidate) {
  for (std::size_t i = 0; i < compared_.size(); ++i) {
    const Contest::Array& output = compared_[i];
    launch(compare_kernel, output,
           {expected_.outputs[i], arrays_.outputs[i], Argument::scalar(output.count), word(largest_, i),
            Argument::scalar(encode(f64, contest_.tolerance)), word(differences_, candidate)});
  }
}

std::vector<std::uint64_t> Arena::differences() {
  std::vector<std::uint64_t> counts(contest_.candidates.size());
  device_.download(counts.data(), address(differences_), differences_.bytes, stream_);
  return counts;
}

}  // namespace cubefold

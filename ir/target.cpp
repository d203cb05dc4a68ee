#include <cubefold/ir/fail.h>
#include <cubefold/ir/target.h>

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace cubefold {

Target parse_target(std::string_view name) {
  // CUDA's limit on statically declared shared memory. The simulator keeps to it too.
  constexpr std::size_t gpu_shared_bytes = std::size_t{48} * 1024;
  if (name == "cpu") return {Backend::Host, "cpu", 1, 64, gpu_shared_bytes, false, true};
  if (name == "sim") return {Backend::Interpreter, "sim", 32, 16, gpu_shared_bytes, true};
  if (name == "sim:64") return {Backend::Interpreter, "sim:64", 64, 16, gpu_shared_bytes, true};
  if (name.starts_with("sm_")) {
    int version = 0;
    const char* end = name.data() + name.size();
    if (const auto parsed = std::from_chars(name.data() + 3, end, version);
        parsed.ec == std::errc{} && parsed.ptr == end) {
      if (version < 70) unsupported("target {} is too old: cubefold needs sm_70 or later", name);
      return {Backend::Ptx, fmt::format("sm_{}", version), 32, 16, gpu_shared_bytes, true};
    }
  }
  if (std::ranges::count(amd_targets, name) > 0) {
    // CDNA has planes of 64, and RDNA of 32. A release between cubes may write a whole L2 cache back.
    return {Backend::Amdgpu,
            std::string(name),
            name.starts_with("gfx9") ? 64 : 32,
            16,
            std::size_t{64} * 1024,
            true,
            true,
            true};
  }
  if (name.starts_with("gfx"))
    unsupported("cubefold does not compile for {}: its AMD targets are {}", name,
                fmt::join(amd_targets, ", "));
  invalid("unknown target '{}': use sm_70 or later, {}, or cpu", name, fmt::join(amd_targets, ", "));
}

void check_supported(const Kernel& kernel, const Target& target) {
  if (const std::size_t bytes = array_bytes(kernel, Op::Shared); bytes > target.shared_bytes) {
    unsupported("kernel '{}' declares {} bytes of shared memory, and {} has {}", kernel.name, bytes,
                target.name, target.shared_bytes);
  }
  for (const Node& node : kernel.nodes) {
    if (is_plane_collective(node.op) && kernel.cube_dim % target.plane_dim != 0) {
      unsupported("kernel '{}' uses {} in cubes of {} units: on {} make that a multiple of {}", kernel.name,
                  info(node.op).name, kernel.cube_dim, target.name, target.plane_dim);
    }
    if (node.op == Op::CubeBarrier && kernel.cube_dim > 1 && !target.is_gpu()) {
      unsupported(
          "kernel '{}' has a barrier in cubes of {} units, which cpu runs in turn: use the sim device",
          kernel.name, kernel.cube_dim);
    }
    if (node.op == Op::AtomicAdd && node.type.is_float() && !target.float_atomics) {
      unsupported("kernel '{}' adds {} atomically, which {} cannot do", kernel.name, node.type, target.name);
    }
  }
}

}  // namespace cubefold

// Keeps compiled kernels on disk, and shows them in $CUBEFOLD_DUMP_DIR. Internal.
#pragma once

#include <cubefold/codegen/compile.h>
#include <cubefold/runtime/device.h>
#include <cubefold/runtime/store.h>

namespace cubefold {

/// A hash of the sources that turn IR into binaries, made by the build.
const char* lowering_version();

/// All that a binary depends on besides its kernel: the target, and the versions of what compiles for it.
std::string toolchain(const DeviceInfo& device);

/// What loaded kernels carry: their source lines if $CUBEFOLD_LINE_INFO is 1 when this is first called.
Notes loaded_notes();
/// The kernel's hash. With line information, it is that of the kernel and its source lines.
std::string program_hash(const Kernel& kernel);

/// One kernel's place in the cache. It refers to its arguments.
class BinaryCache {
 public:
  BinaryCache(const DeviceInfo& device, const Kernel& kernel, const std::string& kernel_hash);

  std::optional<std::string> find() const;
  void keep(const std::string& binary) const;

 private:
  void dump(const std::string& binary) const;

  const Target& target_;
  const Kernel& kernel_;
  const std::string& kernel_hash_;
  Store store_;
  std::string name_;
};

}  // namespace cubefold

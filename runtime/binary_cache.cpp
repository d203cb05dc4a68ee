#include <cubefold/codegen/compile.h>
#include <cubefold/ir/text.h>
#include <cubefold/runtime/binary_cache.h>
#include <cubefold/runtime/environment.h>
#include <cubefold/runtime/log.h>

#include <fstream>

namespace cubefold {

std::string toolchain(const DeviceInfo& device) {
  const bool is_host = device.target.backend == Backend::Host;
  return fmt::format("{}; {}; {}; {}; {}", device.target.name, device.driver, compiler_version(),
                     lowering_version(), is_host ? host_processor() + host_features() : "");
}

Notes loaded_notes() {
  static const Notes notes = [] {
    const std::string wanted = environment("CUBEFOLD_LINE_INFO");
    if (!wanted.empty() && wanted != "0" && wanted != "1")
      invalid("CUBEFOLD_LINE_INFO is '{}': use 0 or 1", wanted);
    return wanted == "1" ? Notes::Lines : Notes::None;
  }();
  return notes;
}

std::string program_hash(const Kernel& kernel) {
  if (loaded_notes() == Notes::None) return hash(kernel);
  std::string text = to_text(kernel);
  for (const Origin& origin : kernel.origins)
    text += fmt::format("{}:{}\n", origin.where.file_name(), origin.where.line());
  return hash(text);
}

BinaryCache::BinaryCache(const DeviceInfo& device, const Kernel& kernel, const std::string& kernel_hash)
    : target_(device.target),
      kernel_(kernel),
      kernel_hash_(kernel_hash),
      store_(Store::from_environment()),
      name_(Store::name_of(kernel_hash + toolchain(device), Store::kernel)) {
  if (target_.backend == Backend::Interpreter) store_.mode = Store::Mode::Off;
}

std::optional<std::string> BinaryCache::find() const {
  std::optional<std::string> binary = store_.read(name_);
  if (binary) {
    log_line("found '{}' ({}) on disk", kernel_.name, kernel_hash_);
    dump(*binary);
  }
  return binary;
}

void BinaryCache::keep(const std::string& binary) const {
  store_.write(name_, binary);
  dump(binary);
}

void BinaryCache::dump(const std::string& binary) const {
  const std::filesystem::path folder = environment("CUBEFOLD_DUMP_DIR");
  if (folder.empty()) return;
  std::error_code shows_below;
  std::filesystem::create_directories(folder, shows_below);
  const auto save = [&](const char* ending, const std::string& bytes) {
    const std::filesystem::path path =
        folder / fmt::format("{}-{}.{}.{}", symbol_name(kernel_), kernel_hash_, target_.name, ending);
    if (!(std::ofstream(path, std::ios::binary) << bytes << std::flush))
      log_line("could not write {}", path.string());
  };
  save("ir", to_text(kernel_));
  if (target_.backend == Backend::Interpreter) return;
  save("ll", compile(kernel_, target_, Stage::Llvm, loaded_notes()));
  save("s", compile(kernel_, target_, Stage::Assembly, loaded_notes()));
  save("o", binary);
}

}  // namespace cubefold

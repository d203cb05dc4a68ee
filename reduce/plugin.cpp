#include <cubefold/ir/fail.h>
#include <cubefold/reduce/plugin.h>

#include <dlfcn.h>

#include <mutex>
#include <set>

namespace cubefold {

void load_plugin(const std::string& path) {
  static std::recursive_mutex mutex;  // one plug-in may load another
  static std::set<void*> loaded;
  const std::scoped_lock lock(mutex);

  // Without a slash, dlopen would search the system's folders and not this one.
  void* const library = dlopen((path.starts_with('/') ? path : "./" + path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) invalid("cannot load the plug-in '{}': {}", path, dlerror());
  const auto entry = reinterpret_cast<decltype(&cubefold_plugin)>(dlsym(library, "cubefold_plugin"));
  if (entry == nullptr)
    invalid("'{}' is not a plug-in: it must define extern \"C\" void cubefold_plugin()", path);
  if (!loaded.insert(library).second) return;
  try {
    entry();
  } catch (const std::exception& exception) {
    loaded.erase(library);
    invalid("the plug-in '{}' failed: {}", path, exception.what());
  }
}

}  // namespace cubefold

// Takes workspaces and the tuner's tensors from the allocator of an array library.
//
// That allocator needs the GIL, and cubefold calls it while it holds locks of its own. So no thread may wait
// for those locks while it holds the GIL. Calls let go of the GIL first, and ForkGuard sees to fork().
#pragma once

#include "library.h"

namespace cubefold::python {

/// Sets the host's allocator to the library's, for memory in that place.
void borrow_memory(Host& host, const Library& library, dlpack::Place place);

/// While one lasts, os.fork() waits without the GIL. Otherwise it would wait for cubefold's locks with the
/// GIL, which their holder may need to allocate or to look for Ctrl-C. Make it with the GIL released.
class ForkGuard {
 public:
  /// Registers with os.fork(). Call it once.
  static void install();

  ForkGuard();
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
  ~ForkGuard();
};

}  // namespace cubefold::python

// The floating-point mode that kernels are written for. Internal.
#pragma once

#ifdef __x86_64__
#include <xmmintrin.h>
#else
#include <cfenv>
#endif

namespace cubefold {

/// While it lasts, the thread rounds to nearest, keeps denormals and traps on nothing, as a GPU does. A host
/// may have set otherwise, on some threads and not others, even by loading a library built with fast math.
class DefaultFloatMode {
 public:
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

#ifdef __x86_64__
  // Setting the mode may take as long as a small reduction, so it is read first.
  DefaultFloatMode() {
    if (differs()) _mm_setcsr(_MM_MASK_MASK);
  }
  ~DefaultFloatMode() {
    if (differs()) _mm_setcsr(hosts_);
  }

 private:
  bool differs() const { return (hosts_ & ~_MM_EXCEPT_MASK) != _MM_MASK_MASK; }
  unsigned hosts_ = _mm_getcsr();
#else
  DefaultFloatMode() {
    fegetmode(&hosts_);
    fesetmode(FE_DFL_MODE);
  }
  ~DefaultFloatMode() { fesetmode(&hosts_); }

 private:
  femode_t hosts_;
#endif
};

}  // namespace cubefold

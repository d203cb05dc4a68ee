// Nothing of the library's is destroyed when the process ends. Other threads may be compiling then, and the
// host's own destructors may yet reduce, and both need LLVM's static objects.

/// The linker sends here what would register the destructor of a static object: see CMakeLists.txt.
extern "C" int __wrap___cxa_atexit(void (* /*destroy*/)(void*), void* /*object*/, void* /*library*/) {
  return 0;
}

// Links host objects into this process with ORC.
#include <cubefold/codegen/compile.h>
#include <cubefold/codegen/dialect.h>
#include <cubefold/ir/fail.h>

#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/Support/MemoryBuffer.h>

#include <atomic>

namespace cubefold {
namespace {

void check(llvm::Error error) {
  if (error) fail(ErrorCode::Device, "could not load host code: {}", llvm::toString(std::move(error)));
}

template <class T>
T checked(llvm::Expected<T> result) {
  check(result.takeError());
  return std::forward<T>(*result);
}

llvm::orc::LLJIT& jit() {
  static const std::unique_ptr<llvm::orc::LLJIT> instance = [] {
    codegen::host_machine();
    auto made =
        checked(llvm::orc::LLJITBuilder().setPlatformSetUp(llvm::orc::setUpInactivePlatform).create());
    made->getExecutionSession().setErrorReporter(llvm::consumeError);  // a failed look-up reports it too
    return made;
  }();
  return *instance;
}

}  // namespace

/// A namespace of its own for each object, since kernels may share a name.
struct HostCode::Library {
  Library() : symbols(checked(jit().createJITDylib(std::to_string(++count)))) {}
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library() { llvm::consumeError(symbols.getExecutionSession().removeJITDylib(symbols)); }

  static inline std::atomic<std::uint64_t> count{0};
  llvm::orc::JITDylib& symbols;
};

HostCode::HostCode(const std::string& object, const std::string& symbol)
    : library_(std::make_unique<Library>()) {
  check(jit().addObjectFile(library_->symbols, llvm::MemoryBuffer::getMemBufferCopy(object)));
  entry_ = checked(jit().lookup(library_->symbols, symbol)).toPtr<decltype(entry_)>();
}

HostCode::~HostCode() = default;

}  // namespace cubefold

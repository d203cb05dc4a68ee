#include <cubefold/codegen/compile.h>
#include <cubefold/codegen/dialect.h>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/TargetSelect.h>

#include <mutex>

namespace cubefold::codegen {

void start_llvm() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
    llvm::InitializeAllAsmParsers();
  });
}

std::string identifier(std::string_view name) {
  std::string word;
  for (const char c : name.substr(0, 100)) word += llvm::isAlnum(c) ? c : '_';
  return word;
}

std::vector<llvm::Value*> open_gpu_entry(Builder& builder, llvm::Module& module, const Kernel& kernel,
                                         llvm::CallingConv::ID convention) {
  constexpr unsigned global_space = 1;  // NVPTX and AMDGPU number it alike
  std::vector<llvm::Type*> types;
  for (const Node& node : std::span(kernel.nodes).first(kernel.parameters.size())) {
    const Type held = node.type.is_bool() ? u8 : node.type;
    types.push_back(node.op == Op::Scalar ? value_type(builder.getContext(), held)
                                          : builder.getPtrTy(global_space));
  }
  auto* entry = llvm::Function::Create(llvm::FunctionType::get(builder.getVoidTy(), types, false),
                                       llvm::Function::ExternalLinkage, symbol_name(kernel), module);
  entry->setCallingConv(convention);
  entry->setConvergent();
  builder.SetInsertPoint(llvm::BasicBlock::Create(builder.getContext(), "entry", entry));
  std::vector<llvm::Value*> values;
  for (llvm::Argument& argument : entry->args()) {
    const Node& node = kernel.nodes[argument.getArgNo()];
    const bool is_flag = node.op == Op::Scalar && node.type.is_bool();
    values.push_back(is_flag ? builder.CreateIsNotNull(&argument) : &argument);
  }
  return values;
}

llvm::AtomicOrdering llvm_ordering(Order order) {
  using enum llvm::AtomicOrdering;
  return std::array{Monotonic, Acquire, Release, AcquireRelease}.at(static_cast<std::size_t>(order));
}

llvm::Value* Dialect::load_global(Builder& builder, llvm::Type* type, llvm::Value* address, Access access,
                                  bool read_only) {
  llvm::LoadInst* load = builder.CreateAlignedLoad(type, address, llvm::Align(access.alignment));
  if (read_only)
    load->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(builder.getContext(), {}));
  return load;
}

llvm::Value* Dialect::atomic(Builder& builder, const Node& node, llvm::Value* address, llvm::Value* value) {
  using Rmw = llvm::AtomicRMWInst;
  Rmw::BinOp operation = Rmw::Xchg;
  if (node.op == Op::AtomicAdd) operation = node.type.is_float() ? Rmw::FAdd : Rmw::Add;
  if (node.op == Op::AtomicMin) operation = node.type.is_signed() ? Rmw::Min : Rmw::UMin;
  if (node.op == Op::AtomicMax) operation = node.type.is_signed() ? Rmw::Max : Rmw::UMax;
  const auto ordering = node.as<Ordering>();
  return builder.CreateAtomicRMW(operation, address, value, {}, llvm_ordering(ordering.order),
                                 builder.getContext().getOrInsertSyncScopeID(scope_name(ordering.scope)));
}

}  // namespace cubefold::codegen

// The processor that we run on. The entry function loops over a range of cubes, and over the units of each.
#include <cubefold/codegen/compile.h>
#include <cubefold/codegen/dialect.h>
#include <cubefold/codegen/lanes.h>

#include <llvm/IR/Module.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/SubtargetFeature.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>

#include <cmath>
#include <map>
#include <numbers>

namespace cubefold {
namespace codegen {
namespace {

/// A counted loop that runs at least once.
class Counter {
 public:
  Counter() = default;
  Counter(Builder& b, llvm::Value* first, llvm::Value* last, const char* name) : last_(last) {
    llvm::BasicBlock* before = b.GetInsertBlock();
    llvm::BasicBlock* body = llvm::BasicBlock::Create(b.getContext(), name, before->getParent());
    b.CreateBr(body);
    b.SetInsertPoint(body);
    value_ = b.CreatePHI(b.getInt32Ty(), 2);
    value_->addIncoming(first, before);
  }

  llvm::Value* value() const { return value_; }

  void close(Builder& b) const {
    llvm::Value* next = b.CreateNUWAdd(value_, b.getInt32(1));
    value_->addIncoming(next, b.GetInsertBlock());
    llvm::BasicBlock* after =
        llvm::BasicBlock::Create(b.getContext(), "done", b.GetInsertBlock()->getParent());
    b.CreateCondBr(b.CreateICmpULT(next, last_), value_->getParent(), after);
    b.SetInsertPoint(after);
  }

 private:
  llvm::PHINode* value_ = nullptr;
  llvm::Value* last_ = nullptr;
};

class Host final : public Dialect {
 public:
  using Dialect::Dialect;

  Machine machine() const override { return host_machine(); }

  const char* passes() const override {
    return "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(loop-rotate,licm),"
           "instcombine<no-verify-fixpoint>,simplifycfg)";
  }

  /// The signature is that of HostCode::run.
  std::vector<llvm::Value*> open(Builder& b, llvm::Module& module, const Kernel& kernel) override {
    llvm::Type* word = b.getInt32Ty();
    auto* entry = llvm::Function::Create(
        llvm::FunctionType::get(b.getVoidTy(), {b.getPtrTy(), word, word, word}, false),
        llvm::Function::ExternalLinkage, symbol_name(kernel), module);
    entry->setDoesNotThrow();
    // A line is as wide as the author made it, whatever LLVM prefers for its own vectorising.
    entry->addFnAttr("min-legal-vector-width", "512");
    entry->addFnAttr("probe-stack", "inline-asm");
    b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "entry", entry));

    std::vector<llvm::Value*> values;
    for (const Node& node : std::span(kernel.nodes).first(kernel.parameters.size())) {
      llvm::Value* slot =
          b.CreateConstGEP1_64(b.getInt8Ty(), entry->getArg(0), values.size() * sizeof(Argument));
      if (node.op != Op::Scalar) {
        values.push_back(b.CreateLoad(b.getPtrTy(), slot));
        continue;
      }
      llvm::Value* bits =
          b.CreateTrunc(b.CreateLoad(b.getInt64Ty(), slot), b.getIntNTy(node.type.element_bits()));
      values.push_back(node.type.is_bool() ? b.CreateIsNotNull(bits)
                                           : b.CreateBitCast(bits, value_type(b.getContext(), node.type)));
    }
    cube_count_ = entry->getArg(3);
    cubes_ = Counter(b, entry->getArg(1), entry->getArg(2), "cube");
    if (kernel.cube_dim > 1) units_ = Counter(b, b.getInt32(0), b.getInt32(kernel.cube_dim), "unit");
    return values;
  }

  void close(Builder& b) override {
    if (units_.value() != nullptr) units_.close(b);
    cubes_.close(b);
    b.CreateRetVoid();
  }

  llvm::Value* position(Builder& b, Op op) override {
    if (op == Op::UnitPos) return units_.value() != nullptr ? units_.value() : b.getInt32(0);
    return op == Op::CubePos ? cubes_.value() : cube_count_;
  }

  /// 2^n times a series for 2^r, with n the nearest integer. Powers below 2^-126 come out as 0.
  llvm::Value* fast_exp2(Builder& b, llvm::Value* x) override {
    llvm::Type* real = x->getType();
    llvm::Type* whole = line_of(b.getInt32Ty(), lane_count(x));
    const auto number = [&](double value) { return llvm::ConstantFP::get(real, value); };
    llvm::Value* clamped = b.CreateSelect(b.CreateFCmpOGT(x, number(128)), number(128), x);
    // Adding 1.5 * 2^23 rounds to an integer, which then stands in the low bits.
    llvm::Value* shifted = b.CreateFAdd(clamped, number(0x1.8p23));
    llvm::Value* r = b.CreateFSub(clamped, b.CreateFSub(shifted, number(0x1.8p23)));
    const auto term = [&](int k) { return number(std::pow(std::numbers::ln2, k) / std::tgamma(k + 1)); };
    llvm::Value* series = term(6);
    for (int k = 5; k >= 0; --k)
      series = b.CreateIntrinsic(llvm::Intrinsic::fmuladd, {real}, {series, r, term(k)});
    llvm::Value* power =
        b.CreateAdd(b.CreateBitCast(series, whole), b.CreateShl(b.CreateBitCast(shifted, whole), 23));
    llvm::Value* result =
        b.CreateSelect(b.CreateFCmpOGE(x, number(-126)), b.CreateBitCast(power, real), number(0));
    return b.CreateSelect(b.CreateFCmpUNO(x, x), x, result);
  }

  /// For reading, into every level of the data cache.
  void prefetch(Builder& b, llvm::Value* address) override {
    b.CreateIntrinsic(llvm::Intrinsic::prefetch, {address->getType()},
                      {address, b.getInt32(0), b.getInt32(3), b.getInt32(1)});
  }

  /// A cube's units run in turn, so what is atomic only among them needs no locked instruction.
  llvm::Value* atomic(Builder& b, const Node& node, llvm::Value* address, llvm::Value* value) override {
    auto* locked = llvm::cast<llvm::AtomicRMWInst>(Dialect::atomic(b, node, address, value));
    if (node.as<Ordering>().scope == Scope::Device) return locked;
    llvm::Value* before = b.CreateLoad(value->getType(), address);
    b.CreateStore(llvm::buildAtomicRMWValue(locked->getOperation(), b, before, value), address);
    locked->eraseFromParent();
    return before;
  }

  /// x86's own conversion to bf16 flushes denormals, and its 16-bit comparisons are rare.
  bool has_native(Element /*half*/) const override { return false; }

 private:
  Counter cubes_;
  Counter units_;
  llvm::Value* cube_count_ = nullptr;
};

}  // namespace

const Machine& host_machine() {
  static const Machine machine = [] {
    start_llvm();
    std::map<std::string, bool> sorted;
    for (const auto& feature : llvm::sys::getHostCPUFeatures())
      sorted.emplace(feature.first(), feature.second);
    llvm::SubtargetFeatures features;
    for (const auto& [name, present] : sorted) features.AddFeature(name, present);
    return Machine{llvm::sys::getProcessTriple(), llvm::sys::getHostCPUName().str(), features.getString()};
  }();
  return machine;
}

std::unique_ptr<Dialect> host_dialect(const Target& target) { return std::make_unique<Host>(target); }

}  // namespace codegen

std::string host_processor() { return codegen::host_machine().processor; }
std::string host_features() { return codegen::host_machine().features; }

}  // namespace cubefold

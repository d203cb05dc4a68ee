// A loop in LLVM's IR.
#pragma once

#include <cubefold/codegen/dialect.h>

namespace cubefold::codegen {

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

}  // namespace cubefold::codegen

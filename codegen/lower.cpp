// Walks a kernel's nodes once, and emits LLVM IR for each.
#include <cubefold/codegen/arithmetic.h>
#include <cubefold/codegen/dialect.h>
#include <cubefold/codegen/lanes.h>
#include <cubefold/codegen/line_info.h>
#include <cubefold/codegen/transfers.h>

#include <llvm/IR/Module.h>

#include <map>
#include <ranges>

namespace cubefold::codegen {
namespace {

/// NVPTX and AMDGPU number it alike.
constexpr unsigned gpu_shared_space = 3;

class Lowering {
 public:
  Lowering(const Kernel& kernel, Dialect& dialect, llvm::Module& module)
      : kernel_(kernel),
        dialect_(dialect),
        module_(module),
        b_(module.getContext()),
        arithmetic_(b_, dialect) {}

  void run(bool with_lines) {
    values_ = dialect_.open(b_, module_, kernel_);
    for (std::size_t i = 0; i < values_.size(); ++i) values_[i]->setName(identifier(kernel_.parameters[i]));
    std::vector<llvm::DebugLoc> locations;
    if (with_lines) locations = locations_of(kernel_, dialect_.target(), *b_.GetInsertBlock()->getParent());
    for (std::size_t i = values_.size(); i < kernel_.nodes.size(); ++i) {
      if (i < locations.size()) b_.SetCurrentDebugLocation(locations[i]);
      values_.push_back(lower(kernel_.nodes[i]));
    }
    dialect_.close(b_);
  }

 private:
  /// An open if or loop.
  struct Region {
    llvm::BasicBlock* repeat;     // a loop's start, or null
    llvm::BasicBlock* otherwise;  // an if's other way, until it is entered
    llvm::BasicBlock* after;
  };

  llvm::Value* lower(const Node& node) {
    llvm::SmallVector<llvm::Value*> x;
    for (const NodeId operand : node.operands) x.push_back(values_[operand]);
    switch (info(node.op).form) {
      case Form::Declaration: return declare(node);
      case Form::Position:
        return node.op == Op::PlaneDim ? b_.getInt32(plane_dim()) : dialect_.position(b_, node.op);
      case Form::Lanewise:
      case Form::Comparison: return arithmetic_.apply(node.op, operand(node, 0).type, x);
      case Form::Select: return arithmetic_.select(node.type, x[0], x[1], x[2]);
      case Form::Cast: return arithmetic_.cast(operand(node, 0).type, node.type, x[0]);
      case Form::Bitcast: return b_.CreateBitCast(x[0], type_of(node.type));
      case Form::Splat: return splat(b_, x[0], node.type.lanes);
      case Form::Slice:
        return slice(b_, x[0], static_cast<int>(node.as<LaneRange>().first), node.type.lanes,
                     static_cast<int>(node.as<LaneRange>().step));
      case Form::Concat: return concat(b_, x);
      case Form::Get: return get(node.operands[0]);
      case Form::Set: set(node.operands[0], x[1]); return nullptr;
      case Form::Load: return load(b_, dialect_, place(node, 2), node.type);
      case Form::Store: store(b_, dialect_, place(node, 3), operand(node, 2).type, x[2]); return nullptr;
      case Form::Prefetch: dialect_.prefetch(b_, address(node)); return nullptr;
      case Form::Atomic: return atomic(node, x);
      case Form::Shuffle: return shuffle(node.op, x[0], x[1]);
      case Form::Ballot: return dialect_.ballot(b_, x[0]);
      case Form::PlaneFold: return plane_fold(node, x[0]);
      case Form::Statement: statement(node.op, x); return nullptr;
    }
    return nullptr;
  }

  llvm::Value* declare(const Node& node) {
    if (node.op == Op::Constant) {
      const unsigned bits = type_of(node.type)->getScalarSizeInBits();
      llvm::Value* element = b_.CreateBitCast(b_.getIntN(bits, node.immediate), type_of(node.type.scalar()));
      return splat(b_, element, node.type.lanes);
    }
    llvm::BasicBlock& entry = b_.GetInsertBlock()->getParent()->getEntryBlock();
    Builder top(&entry, entry.begin());
    if (node.op == Op::Variable) {
      const Type part = part_of(node.type);
      std::vector<llvm::AllocaInst*>& parts = variables_[static_cast<NodeId>(values_.size())];
      for (int i = 0; i < node.type.lanes; i += part.lanes) parts.push_back(top.CreateAlloca(type_of(part)));
      return nullptr;
    }

    llvm::Type* bytes = llvm::ArrayType::get(b_.getInt8Ty(), node.immediate * node.type.bytes());
    if (node.op == Op::Shared && dialect_.target().is_gpu()) {
      // The module owns it.
      auto* array =
          new llvm::GlobalVariable(module_, bytes, false, llvm::GlobalValue::InternalLinkage,
                                   llvm::UndefValue::get(bytes), "shared" + llvm::Twine(values_.size()),
                                   nullptr, llvm::GlobalValue::NotThreadLocal, gpu_shared_space);
      array->setAlignment(llvm::Align(array_alignment));
      return array;
    }
    llvm::AllocaInst* array = top.CreateAlloca(bytes);
    array->setAlignment(llvm::Align(array_alignment));
    return array;
  }

  /// A variable is kept in equal parts. On the CPU their lanes are a power of two, since LLVM takes any other
  /// line apart lane by lane to carry it around a loop.
  Type part_of(Type type) const {
    return dialect_.target().is_gpu() ? type : type.line(type.lanes & -type.lanes);
  }

  llvm::Value* get(NodeId variable) {
    std::vector<llvm::Value*> parts;
    for (llvm::AllocaInst* part : variables_[variable])
      parts.push_back(b_.CreateLoad(part->getAllocatedType(), part));
    return concat(b_, parts);
  }

  void set(NodeId variable, llvm::Value* value) {
    const std::vector<llvm::AllocaInst*>& parts = variables_[variable];
    const int count = static_cast<int>(parts.size());
    const int lanes = lane_count(value) / count;
    for (int i = 0; i < count; ++i)
      b_.CreateStore(count == 1 ? value : slice(b_, value, i * lanes, lanes), parts[i]);
  }

  llvm::Value* address(const Node& node) {
    llvm::Value* memory = values_[node.operands[0]];
    llvm::Type* index_type = module_.getDataLayout().getIndexType(memory->getType());
    llvm::Type* item = llvm::ArrayType::get(b_.getInt8Ty(), operand(node, 0).type.bytes());
    const auto advanced = [&](llvm::Value* from, NodeId index, bool is_signed) {
      return b_.CreateGEP(item, from, b_.CreateIntCast(values_[index], index_type, is_signed));
    };
    // A constant term can go into the instruction. The rest of a small array's index then fits a signed word.
    const Node& index = operand(node, 1);
    if (operand(node, 0).op == Op::Shared && index.op == Op::Add && index.type == u32 &&
        operand(index, 1).op == Op::Constant && operand(index, 1).immediate <= max_array_bytes) {
      return advanced(advanced(memory, index.operands[0], true), index.operands[1], true);
    }
    return advanced(memory, node.operands[1], index.type.is_signed());
  }

  Place place(const Node& node, std::size_t count_at) {
    llvm::Value* count = node.operands.size() > count_at ? values_[node.operands[count_at]] : nullptr;
    return {operand(node, 0).op, address(node), node.as<Access>(), count};
  }

  llvm::Value* atomic(const Node& node, llvm::ArrayRef<llvm::Value*> x) {
    if (node.op != Op::AtomicCompareExchange) return dialect_.atomic(b_, node, address(node), x[2]);
    const auto ordering = node.as<Ordering>();
    const llvm::AtomicOrdering success = llvm_ordering(ordering.order);
    const auto scope = b_.getContext().getOrInsertSyncScopeID(dialect_.scope_name(ordering.scope));
    const auto failure = llvm::AtomicCmpXchgInst::getStrongestFailureOrdering(success);
    return b_.CreateExtractValue(
        b_.CreateAtomicCmpXchg(address(node), x[2], x[3], {}, success, failure, scope), 0);
  }

  llvm::Value* shuffle(Op op, llvm::Value* value, llvm::Value* position) {
    if (plane_dim() == 1) return value;
    llvm::Value* within = b_.CreateAnd(position, plane_dim() - 1);
    return each_word(b_, value, [&](llvm::Value* word) { return dialect_.shuffle(b_, op, word, within); });
  }

  llvm::Value* plane_fold(const Node& node, llvm::Value* word) {
    if (llvm::Value* folded = dialect_.plane_fold(b_, node, word)) return folded;
    const Op combine = node.op == Op::PlaneAdd ? Op::Add : (node.op == Op::PlaneMin ? Op::Min : Op::Max);
    for (int distance = 1; distance < plane_dim(); distance *= 2) {
      word =
          arithmetic_.apply(combine, node.type, {word, shuffle(Op::ShuffleXor, word, b_.getInt32(distance))});
    }
    return word;
  }

  void statement(Op op, llvm::ArrayRef<llvm::Value*> x) {
    switch (op) {
      case Op::If:
        regions_.push_back({nullptr, block("else"), block("end_if")});
        return branch(x[0], regions_.back().otherwise, true);
      case Op::Else:
        b_.CreateBr(regions_.back().after);
        return b_.SetInsertPoint(std::exchange(regions_.back().otherwise, nullptr));
      case Op::Loop:
        regions_.push_back({block("loop"), nullptr, block("end_loop")});
        return go_on_in(regions_.back().repeat);
      case Op::BreakIf: {
        const auto is_loop = [](const Region& region) { return region.repeat != nullptr; };
        return branch(x[0], std::find_if(regions_.rbegin(), regions_.rend(), is_loop)->after, false);
      }
      case Op::End: return end_region();
      default: return dialect_.barrier(b_, op);
    }
  }

  /// Goes on in a new block if `condition` is `stay`, and else jumps `away`.
  void branch(llvm::Value* condition, llvm::BasicBlock* away, bool stay) {
    llvm::BasicBlock* next = block("then");
    b_.CreateCondBr(condition, stay ? next : away, stay ? away : next);
    b_.SetInsertPoint(next);
  }

  void end_region() {
    const Region region = regions_.back();
    regions_.pop_back();
    if (region.otherwise != nullptr) Builder(region.otherwise).CreateBr(region.after);
    b_.CreateBr(region.repeat != nullptr ? region.repeat : region.after);
    b_.SetInsertPoint(region.after);
  }

  void go_on_in(llvm::BasicBlock* next) {
    b_.CreateBr(next);
    b_.SetInsertPoint(next);
  }

  llvm::BasicBlock* block(const char* name) {
    return llvm::BasicBlock::Create(b_.getContext(), name, b_.GetInsertBlock()->getParent());
  }
  const Node& operand(const Node& node, std::size_t i) const { return kernel_.nodes[node.operands[i]]; }
  llvm::Type* type_of(Type type) { return value_type(b_.getContext(), type); }
  int plane_dim() const { return dialect_.target().plane_dim; }

  const Kernel& kernel_;
  Dialect& dialect_;
  llvm::Module& module_;
  Builder b_;
  Arithmetic arithmetic_;
  std::vector<llvm::Value*> values_;  // by node
  std::map<NodeId, std::vector<llvm::AllocaInst*>> variables_;
  std::vector<Region> regions_;
};

}  // namespace

void lower(const Kernel& kernel, Dialect& dialect, llvm::Module& module, bool with_lines) {
  Lowering(kernel, dialect, module).run(with_lines);
}

}  // namespace cubefold::codegen

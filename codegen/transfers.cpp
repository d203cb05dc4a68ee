#include <cubefold/codegen/counter.h>
#include <cubefold/codegen/lanes.h>
#include <cubefold/codegen/transfers.h>

#include <algorithm>
#include <bit>
#include <functional>

namespace cubefold::codegen {
namespace {

/// Emits both ways of a branch, and gives the value of the one taken, if they have values.
llvm::Value* branch(Builder& b, llvm::Value* condition, const std::function<llvm::Value*()>& yes,
                    const std::function<llvm::Value*()>& no) {
  const auto block = [&] {
    return llvm::BasicBlock::Create(b.getContext(), "", b.GetInsertBlock()->getParent());
  };
  const std::array ways{std::pair(block(), &yes), std::pair(block(), &no)};
  llvm::BasicBlock* after = block();
  b.CreateCondBr(condition, ways[0].first, ways[1].first);
  std::vector<std::pair<llvm::Value*, llvm::BasicBlock*>> results;
  for (const auto& [start, emit] : ways) {
    b.SetInsertPoint(start);
    llvm::Value* result = (*emit)();
    results.emplace_back(result, b.GetInsertBlock());
    b.CreateBr(after);
  }
  b.SetInsertPoint(after);
  if (results[0].first == nullptr) return nullptr;
  llvm::PHINode* merged = b.CreatePHI(results[0].first->getType(), 2);
  for (const auto& [result, from] : results) merged->addIncoming(result, from);
  return merged;
}

/// One load or store of lanes that are whole bytes.
class Transfer {
 public:
  Transfer(Builder& builder, Dialect& dialect, const Place& place, Type type)
      : b_(builder),
        dialect_(dialect),
        place_(place),
        type_(type),
        element_(value_type(builder.getContext(), type.scalar())) {}

  llvm::Value* load() {
    if (place_.count == nullptr) return load_whole();
    llvm::Value* zero = llvm::Constant::getNullValue(line_of(element_, type_.lanes));
    if (has_masks(type_.element_bytes()))
      return b_.CreateMaskedLoad(zero->getType(), place_.address, alignment(), mask(), zero);
    if (has_masks(4)) return load_words();
    const auto load_part = [&] {
      return branch(b_, b_.CreateIsNull(place_.count), [&] { return zero; }, [&] { return load_lanes(); });
    };
    // Lanes that are not aligned as a line go one by one anyway.
    if (alignment().value() == static_cast<unsigned>(type_.element_bytes())) return load_part();
    return branch(b_, touches(type_.lanes - 1), [&] { return load_whole(); }, load_part);
  }

  void store(llvm::Value* value) {
    if (place_.count == nullptr) {
      store_whole(value);
    } else if (has_masks(type_.element_bytes())) {
      b_.CreateMaskedStore(value, place_.address, alignment(), mask());
    } else {
      branch(
          b_, touches(type_.lanes - 1), [&] { return store_whole(value); },
          [&] { return has_masks(4) ? store_in_loop(value) : store_lanes(value); });
    }
  }

 private:
  bool has_masks(int bytes) const { return dialect_.masks_lanes_of(bytes) && type_.lanes > 1; }
  llvm::Align alignment() const { return llvm::Align(place_.access.alignment); }
  llvm::Value* address_of(llvm::Value* lane) { return b_.CreateGEP(element_, place_.address, lane); }

  llvm::Value* count() {
    llvm::Value* wide = b_.CreateZExt(place_.count, b_.getInt64Ty());
    return b_.CreateTrunc(b_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, wide, b_.getInt64(type_.lanes)),
                          b_.getInt32Ty());
  }
  llvm::Value* touches(int lane) { return b_.CreateICmpUGT(count(), b_.getInt32(lane)); }
  llvm::Value* mask() {
    llvm::Value* counts = splat(b_, b_.CreateTrunc(count(), b_.getInt16Ty()), type_.lanes);
    return b_.CreateICmpULT(b_.CreateStepVector(counts->getType()), counts);
  }

  /// Calls visit(first lane, lanes, alignment) for each hardware access. The host's code generator cuts its
  /// own.
  void each_access(const std::function<void(int, int, std::uint32_t)>& visit) {
    if (!dialect_.target().is_gpu()) return visit(0, type_.lanes, place_.access.alignment);
    const auto widest = std::min<std::uint32_t>(place_.access.alignment, dialect_.target().line_bytes);
    for (int first = 0; first < type_.lanes;) {
      const auto bytes =
          std::min(widest, std::bit_floor<std::uint32_t>((type_.lanes - first) * type_.element_bytes()));
      const int lanes = static_cast<int>(bytes) / type_.element_bytes();
      visit(first, lanes, bytes);
      first += lanes;
    }
  }

  llvm::Value* load_once(llvm::Type* type, llvm::Value* lane, std::uint32_t alignment) {
    if (place_.memory == Op::Shared || place_.memory == Op::Private) {
      return b_.CreateAlignedLoad(type, address_of(lane), llvm::Align(alignment));
    }
    return dialect_.load_global(b_, type, address_of(lane), {alignment, place_.access.reuse},
                                place_.memory == Op::Input);
  }

  llvm::Value* load_whole() {
    std::vector<llvm::Value*> parts;
    each_access([&](int first, int lanes, std::uint32_t alignment) {
      parts.push_back(load_once(line_of(element_, lanes), b_.getInt32(first), alignment));
    });
    return concat(b_, parts);
  }

  /// Lanes past the count read the last one again, so that no branch stands between the loads.
  llvm::Value* load_lanes() {
    llvm::Value* last = b_.CreateSub(count(), b_.getInt32(1));
    std::vector<llvm::Value*> lanes;
    for (int i = 0; i < type_.lanes; ++i) {
      llvm::Value* lane = b_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, last, b_.getInt32(i));
      llvm::Value* loaded = load_once(element_, lane, type_.element_bytes());
      lanes.push_back(b_.CreateSelect(touches(i), loaded, llvm::Constant::getNullValue(element_)));
    }
    return concat(b_, lanes);
  }

  /// Narrow lanes as whole words under a mask, and then the last word's few.
  llvm::Value* load_words() {
    const int per_word = 4 / type_.element_bytes();
    const int words = std::max((type_.lanes + per_word - 1) / per_word, 2);  // a line, for the mask
    llvm::Type* line = line_of(b_.getInt32Ty(), words);
    llvm::Value* whole = b_.CreateUDiv(count(), b_.getInt32(per_word));
    llvm::Value* first = b_.CreateMul(whole, b_.getInt32(per_word));
    const auto last_word = [&] {
      llvm::Value* word = b_.getInt32(0);
      for (int i = 1; i < per_word; ++i) {  // a lane that is read twice goes to the same place
        llvm::Value* lane =
            b_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, b_.CreateAdd(first, b_.getInt32(i - 1)),
                                     b_.CreateSub(count(), b_.getInt32(1)));
        llvm::Value* loaded =
            b_.CreateZExt(load_once(element_, lane, type_.element_bytes()), word->getType());
        llvm::Value* shift = b_.CreateMul(b_.CreateSub(lane, first), b_.getInt32(type_.element_bits()));
        word = b_.CreateOr(word, b_.CreateShl(loaded, shift));
      }
      return word;
    };
    llvm::Value* rest =
        branch(b_, b_.CreateICmpULT(first, count()), last_word, [&] { return b_.getInt32(0); });
    llvm::Value* numbers = b_.CreateStepVector(line);
    llvm::Value* wholes = splat(b_, whole, words);
    llvm::Value* others = b_.CreateSelect(b_.CreateICmpEQ(numbers, wholes), splat(b_, rest, words),
                                          llvm::Constant::getNullValue(line));
    llvm::Value* loaded =
        b_.CreateMaskedLoad(line, place_.address, alignment(), b_.CreateICmpULT(numbers, wholes), others);
    return slice(b_, b_.CreateBitCast(loaded, line_of(element_, words * per_word)), 0, type_.lanes);
  }

  llvm::Value* store_whole(llvm::Value* value) {
    each_access([&](int first, int lanes, std::uint32_t alignment) {
      llvm::Value* part = slice(b_, value, first, lanes);
      llvm::Value* address = address_of(b_.getInt32(first));
      const bool streams = place_.memory == Op::Buffer && place_.access.reuse == Reuse::Streaming;
      if (!streams || !dialect_.store_streaming(b_, part, address))
        b_.CreateAlignedStore(part, address, llvm::Align(alignment));
    });
    return nullptr;
  }

  llvm::Value* store_lanes(llvm::Value* value) {
    for (int i = 0; i + 1 < type_.lanes; ++i) {
      const auto store_lane = [&]() -> llvm::Value* {
        b_.CreateStore(slice(b_, value, i, 1), address_of(b_.getInt32(i)));
        return nullptr;
      };
      branch(b_, touches(i), store_lane, []() -> llvm::Value* { return nullptr; });
    }
    return nullptr;
  }

  llvm::Value* store_in_loop(llvm::Value* value) {
    const auto store_each = [&]() -> llvm::Value* {
      const Counter lane(b_, b_.getInt32(0), count(), "lanes");
      b_.CreateStore(b_.CreateExtractElement(value, lane.value()), address_of(lane.value()));
      lane.close(b_);
      return nullptr;
    };
    return branch(b_, touches(0), store_each, []() -> llvm::Value* { return nullptr; });
  }

  Builder& b_;
  Dialect& dialect_;
  const Place& place_;
  Type type_;
  llvm::Type* element_;
};

}  // namespace

llvm::Value* load(Builder& builder, Dialect& dialect, const Place& place, Type type) {
  if (type.is_bool()) return builder.CreateIsNotNull(load(builder, dialect, place, u8.line(type.lanes)));
  return Transfer(builder, dialect, place, type).load();
}

void store(Builder& builder, Dialect& dialect, const Place& place, Type type, llvm::Value* value) {
  if (type.is_bool()) {
    type = u8.line(type.lanes);
    value = builder.CreateZExt(value, value_type(builder.getContext(), type));
  }
  Transfer(builder, dialect, place, type).store(value);
}

}  // namespace cubefold::codegen

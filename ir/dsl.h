// The DSL: run C++ once, get a kernel. Plain `if` and `for` are comptime; device control flow takes lambdas.
//
//   Kernel scale(Type type, int line_size) {
//     return trace("scale", CubeDim{256}, [&] {
//       const Buffer data = buffer("data", type.line(line_size));
//       const Value lines = scalar("lines", u32);
//       for_range(absolute_pos(), lines, unit_count(), [&](Value i) { data.store(i, data.load(i) * 2); });
//     });
//   }
#pragma once

#include <cubefold/ir/error.h>
#include <cubefold/ir/math.h>
#include <cubefold/ir/value.h>

#include <functional>
#include <string>

namespace cubefold {

struct CubeDim {
  int units;
  int resident = 1;  ///< As Kernel::resident_cubes.
};

/// Runs `body` and gives the kernel that it describes, which every unit of every cube executes.
Kernel trace(std::string name, CubeDim cube, const std::function<void()>& body,
             Where where = Where::current());

// Positions, all u32.
Value unit_pos();        ///< In the cube.
Value cube_pos();        ///< In the launch.
Value cube_count();      ///< Cubes in the launch.
int cube_dim();          ///< Units in a cube, known at comptime.
Value absolute_pos();    ///< The unit's position in the launch.
Value unit_count();      ///< Units in the launch.
Value plane_dim();       ///< Units in a plane: 32 or 64 on a GPU, 1 on the CPU.
Value plane_pos();       ///< The plane's position in the cube.
Value unit_pos_plane();  ///< The unit's position in the plane.

/// A mutable value of the unit's own: the way to carry a result out of a device if or around a loop.
class Variable {
 public:
  explicit Variable(const Value& initial, Where where = Where::current());
  Value get(Where where = Where::current()) const;
  void set(const Operand& value) const;
  Type type() const { return slot_.type(); }

 private:
  Value slot_;
};

/// How several items move at once.
struct Transfer {
  /// A power of two that divides the address, in bytes. With 0, that of one item.
  int alignment = 0;
  /// If given, an unsigned scalar: only this many lanes are touched, and the others load as 0.
  Value count = {};
  Reuse reuse = Reuse::Normal;
};

/// Global, shared or private memory: an array of items, which are scalars or lines. An item is taken to be
/// aligned to its size, up to 16 bytes.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(const Value& declaration) : memory_(declaration) {}
  Type type() const { return memory_.type(); }

  Value load(const Operand& index) const;
  /// `items` consecutive items as one line.
  Value load(const Operand& index, int items, const Transfer& transfer = {}) const;
  /// One item, or a line of several.
  void store(const Operand& index, const Operand& value, const Transfer& transfer = {}) const;

  /// Starts an item of global memory on its way to the caches, where the target can. On a GPU the
  /// item must exist, and the CPU ignores one that does not.
  void prefetch(const Operand& index) const;

  // Each gives the value that was there before.
  Value atomic_add(const Operand& index, const Operand& value, Ordering ordering = {}) const;
  Value atomic_min(const Operand& index, const Operand& value, Ordering ordering = {}) const;
  Value atomic_max(const Operand& index, const Operand& value, Ordering ordering = {}) const;
  Value atomic_exchange(const Operand& index, const Operand& value, Ordering ordering = {}) const;
  Value atomic_compare_exchange(const Operand& index, const Operand& expected, const Operand& value,
                                Ordering ordering = {}) const;

 private:
  Value memory_;
};

// Parameters. A launch gives their arguments in the order of these calls.
Value scalar(std::string name, Type type, Where where = Where::current());
/// Global memory that nothing writes while the kernel runs, which lets a GPU use its read-only path.
Buffer input(std::string name, Type item, Where where = Where::current());
Buffer buffer(std::string name, Type item, Where where = Where::current());

Buffer shared_array(Type item, int length, Where where = Where::current());
Buffer private_array(Type item, int length, Where where = Where::current());

// Control flow
using Body = std::function<void()>;
void if_(const Value& condition, const Body& then, Where where = Where::current());
void if_else(const Value& condition, const Body& then, const Body& otherwise, Where where = Where::current());
/// Repeats `body` until a break_if in it holds.
void loop(const Body& body, Where where = Where::current());
void break_if(const Value& condition, Where where = Where::current());
/// Calls `body` with begin, begin + step, ... while below `end`. The step is positive, and may not wrap the
/// counter. The counter has the type of the first Value among the three, or u32.
void for_range(const Operand& begin, const Operand& end, const Operand& step,
               const std::function<void(Value)>& body);

// Collectives, which all units of the cube or plane must reach together.
void cube_barrier(Where where = Where::current());
void plane_barrier(Where where = Where::current());
/// The value of the unit at `source` in the plane.
Value shuffle(const Value& value, const Operand& source);
/// The value of the unit whose position in the plane differs in the bits of `mask`.
Value shuffle_xor(const Value& value, const Operand& mask);
/// A u64 with a bit for each unit of the plane whose condition holds.
Value ballot(const Value& condition, Where where = Where::current());
/// Over the plane, lane by lane; all its units get the result.
Value plane_sum(const Value& value, Where where = Where::current());
Value plane_min(const Value& value, Where where = Where::current());
Value plane_max(const Value& value, Where where = Where::current());

}  // namespace cubefold

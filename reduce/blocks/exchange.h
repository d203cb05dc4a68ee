// Lets cubes pass what they have stored to later cubes of the same launch. Internal.
//
// Each cube takes a ticket, which tells it what to do. It may wait only for what cubes with earlier tickets
// publish. Those are running or done, so nothing deadlocks, however few cubes the device runs at once. The
// counters are u32, and start at 0. Every unit of the cube calls each function.
#pragma once

#include <cubefold/ir/dsl.h>

namespace cubefold {

/// 0 for the first cube that asks, then 1, and so on.
Value take_ticket(const Buffer& counters, const Operand& counter);
/// Counts this cube in, after all that its units have stored.
void publish(const Buffer& counters, const Value& counter);
/// Waits until so many cubes have published, and then sees what they stored.
void await(const Buffer& counters, const Value& counter, const Value& cubes);

// The same where each of up to 32 cubes has a bit of the counter.

/// Sets this cube's bit, and gives all that are now set. It then sees what their cubes stored.
Value publish_bit(const Buffer& counters, const Value& counter, const Value& bit);
/// Waits for some bits in each of `count` counters, and then sees what their cubes stored.
void await_bits(const Buffer& counters, int count,
                const std::function<std::pair<Value, Value>(const Value& which)>& counter_and_bits);

}  // namespace cubefold

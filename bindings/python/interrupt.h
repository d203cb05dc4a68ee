// Ctrl-C during a tuning. A handler may call cubefold or fork, so it runs once the tuning has let go of its
// locks.
#pragma once

#include "gil.h"

namespace cubefold::python {

struct Interrupted {};

/// Only the main thread handles signals, so no other waits for the GIL here.
inline void throw_if_interrupted() {
  if (gettid() == getpid() && with_gil(PyOS_InterruptOccurred) != 0) throw Interrupted();
}

/// Runs `action`, and again whenever it was interrupted and Python's handler raised nothing.
template <class Action>
void handling_interrupts(const Action& action) {
  while (true) {
    try {
      return action();
    } catch (const Interrupted&) {
      PyErr_SetInterrupt();  // asking for it cleared it
    }
    if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
  }
}

}  // namespace cubefold::python

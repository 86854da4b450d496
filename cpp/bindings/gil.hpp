// Giving up the GIL in a way that survives the end of the program.
#pragma once

#include <pybind11/pybind11.h>

#include "runtime/function_ref.hpp"

namespace cancor::python {

/// Runs code that takes the GIL or calls Python. Once the interpreter is shutting down, Python ends
/// a daemon thread there by unwinding its stack, which C++ cannot allow. This parks it instead, as
/// Python itself does from 3.14 on.
void park_at_exit(FunctionRef<void()> action);

class WithoutGil {
 public:
  WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

  /// Runs an action with the GIL, whether or not this thread has given it up.
  static void interlude(FunctionRef<void()> action);
};

}  // namespace cancor::python

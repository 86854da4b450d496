#include "gil.hpp"

#include <chrono>
#include <thread>

namespace cancor::python {
namespace {

thread_local PyThreadState* saved_state = nullptr;

struct Parking {
  bool armed = true;
  ~Parking() {
    while (armed) std::this_thread::sleep_for(std::chrono::hours(1));
  }
};

}  // namespace

// Inlined into a destructor, its clean-up could be compiled to a call of terminate.
PYBIND11_NOINLINE void park_at_exit(FunctionRef<void()> action) {
  Parking parking;
  try {
    action();
  } catch (const std::exception&) {
    parking.armed = false;
    throw;
  }
  parking.armed = false;
}

WithoutGil::WithoutGil() { saved_state = PyEval_SaveThread(); }

WithoutGil::~WithoutGil() {
  park_at_exit([] { PyEval_RestoreThread(std::exchange(saved_state, nullptr)); });
}

void WithoutGil::interlude(FunctionRef<void()> action) {
  if (saved_state == nullptr) return park_at_exit(action);
  park_at_exit([] { PyEval_RestoreThread(std::exchange(saved_state, nullptr)); });
  try {
    park_at_exit(action);
  } catch (const std::exception&) {
    saved_state = PyEval_SaveThread();
    throw;
  }
  saved_state = PyEval_SaveThread();
}

}  // namespace cancor::python

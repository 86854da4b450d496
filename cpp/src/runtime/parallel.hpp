// Threads and cancellation. Results never depend on which thread runs a task.
#pragma once

#include <atomic>
#include <chrono>

#include "cancor/options.hpp"
#include "runtime/function_ref.hpp"

namespace cancor {

/// One public call: its thread budget, its monitor and its progress.
class Call {
 public:
  explicit Call(const Execution& execution);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  int threads();
  /// Runs the monitor if it is due. Only the thread that made the call may do so.
  void poll();
  void advance(Index steps) { done_.fetch_add(steps, std::memory_order_relaxed); }

 private:
  Execution execution_;
  Call* outer_;
  std::chrono::steady_clock::time_point next_poll_;
  std::atomic<Index> done_{0};
};

using Task = FunctionRef<void(Index)>;

/// Floating-point operations, or their equal in time, below which waking a thread does not pay.
inline constexpr double parallel_threshold = 4e6;

void run_in_parallel(Index count, Task task);

/// Runs task(0) ... task(count - 1), which cost `work` operations together. Inside another
/// parallel loop it runs inline. Of several exceptions, that of the lowest index is thrown.
template <class Function>
void parallel_for(Index count, double work, const Function& task) {
  if (work >= parallel_threshold && count > 1) return run_in_parallel(count, task);
  for (Index i = 0; i < count; ++i) task(i);
}

/// As `parallel_for`, for tasks that can use threads themselves: a few large ones run in turn.
void parallel_over_problems(Index count, double work, Task task);

/// Throws if the job has been cancelled. Long loops call it at least every 0.1 s.
void checkpoint();

}  // namespace cancor

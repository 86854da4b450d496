#include "runtime/parallel.hpp"

#include <algorithm>
#include <array>
#include <cfenv>
#include <condition_variable>
#include <exception>
#include <limits>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "cancor/runtime.hpp"

#ifndef _WIN32
#include <pthread.h>
#endif
#if defined(__x86_64__) || defined(_M_X64)
#include <emmintrin.h>
#endif

namespace cancor {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto poll_interval = std::chrono::milliseconds(100);
constexpr auto spin_time = std::chrono::microseconds(200);
constexpr int most_threads = 256;
constexpr Index no_failure = std::numeric_limits<Index>::max();

/// Unwinds a task whose result is no longer wanted.
struct Cancelled : std::exception {};

/// One parallel loop. Each thread starts on its own range, for the sake of its cache, then steals.
class Loop {
 public:
  Loop(Index count, int threads, Task task) : task_(task), threads_(threads) {
    for (int t = 0; t < threads; ++t) {
      cursors_[t].next.store(count * t / threads, std::memory_order_relaxed);
      cursors_[t].end = count * (t + 1) / threads;
    }
  }

  void work(int thread);
  int threads() const { return threads_; }
  bool obsolete(Index task) const { return task > failed_.load(std::memory_order_relaxed); }

  /// Records the current exception. Index -1 cancels every task.
  void fail(Index task) {
    const std::lock_guard lock(mutex_);
    if (task >= failed_) return;
    failed_ = task;
    failure_ = std::current_exception();
  }

  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  struct alignas(64) Cursor {
    std::atomic<Index> next;
    Index end;
  };

  Task task_;
  int threads_;
  std::atomic<Index> failed_{no_failure};
  std::mutex mutex_;
  std::exception_ptr failure_;
  std::array<Cursor, most_threads> cursors_;
};

struct ThreadState {
  Call* call = nullptr;  // Null on the pool's threads.
  Loop* loop = nullptr;
  Index task = 0;
};
thread_local ThreadState current;

void Loop::work(int thread) {
  ThreadState& state = current;
  state.loop = this;
  for (int step = 0; step < threads_; ++step) {
    Cursor& cursor = cursors_[(thread + step) % threads_];
    while ((state.task = cursor.next.fetch_add(1, std::memory_order_relaxed)) < cursor.end) {
      try {
        checkpoint();
        task_(state.task);
      } catch (const Cancelled&) {
        break;
      } catch (...) {
        fail(state.task);
      }
    }
  }
  state.loop = nullptr;
}

/// Waits briefly without sleeping; says whether `ready` came true.
template <class Condition>
bool spin_until(const Condition& ready) {
  const auto deadline = Clock::now() + spin_time;
  for (int round = 0; round < 16 || Clock::now() < deadline; ++round) {
    for (int i = 0; i < 16; ++i) {
      if (ready()) return true;
#if defined(__x86_64__) || defined(_M_X64)
      _mm_pause();
#endif
    }
    if (round >= 16) std::this_thread::yield();
  }
  return false;
}

/// Serves one caller at a time; others work alone meanwhile, so threads never multiply.
class Pool {
 public:
  void run(Loop& loop) {
    if (busy_.exchange(true, std::memory_order_acquire)) return loop.work(0);
    grow(loop.threads() - 1);
    helpers_wanted_ = loop.threads() - 1;
    loop_ = &loop;
    ++generation_;
    if (sleepers_ > 0) notify(wake_);
    loop.work(0);
    loop_ = nullptr;
    const auto finished = [this] { return inside_ == 0; };
    if (!spin_until(finished)) {
      waiting_ = true;
      while (!wait_briefly(finished)) {
        try {
          if (current.call != nullptr && !loop.obsolete(0)) current.call->poll();
        } catch (...) {
          loop.fail(-1);
        }
      }
      waiting_ = false;
    }
    busy_.store(false, std::memory_order_release);
  }

  /// Ends the threads, unless they are at work. They start again when they are next needed.
  void rest() noexcept {
    if (busy_.exchange(true, std::memory_order_acquire)) return;
    resting_ = true;
    notify(wake_);
    for (std::thread& helper : helpers_) helper.join();
    helpers_.clear();
    resting_ = false;
    busy_.store(false, std::memory_order_release);
  }

 private:
  template <class Condition>
  bool wait_briefly(const Condition& ready) {
    std::unique_lock lock(mutex_);
    return left_.wait_for(lock, poll_interval, ready);
  }

  void notify(std::condition_variable& condition) {
    const std::lock_guard lock(mutex_);
    condition.notify_all();
  }

  void grow(int helpers) noexcept {
    try {
      for (auto next = static_cast<int>(helpers_.size()) + 1; next <= helpers; ++next) {
        // Only under POSIX does a thread inherit the precision and rounding of its arithmetic.
        std::fenv_t arithmetic;
        std::fegetenv(&arithmetic);
        helpers_.emplace_back([this, next, arithmetic] {
          std::fesetenv(&arithmetic);
          serve(next);
        });
      }
    } catch (const std::exception&) {
      return;  // The threads that exist steal the ranges of those that could not start.
    }
  }

  void serve(int thread) {
    for (unsigned seen = 0;;) {
      const auto called = [&] {
        return resting_ || (generation_ != seen && thread <= helpers_wanted_);
      };
      if (!spin_until(called)) {
        std::unique_lock lock(mutex_);
        ++sleepers_;
        wake_.wait(lock, called);
        --sleepers_;
      }
      if (resting_) return;
      seen = generation_;
      ++inside_;  // Before reading loop_: the caller then cannot leave while it is in use.
      Loop* loop = loop_;
      if (loop != nullptr && thread < loop->threads()) loop->work(thread);
      if (--inside_ == 0 && waiting_) notify(left_);
    }
  }

  std::atomic<bool> busy_{false};
  std::atomic<bool> waiting_{false};
  std::atomic<Loop*> loop_{nullptr};
  std::atomic<unsigned> generation_{0};
  std::atomic<int> helpers_wanted_{0};
  std::atomic<int> inside_{0};
  std::atomic<int> sleepers_{0};
  std::atomic<bool> resting_{false};
  std::vector<std::thread> helpers_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::condition_variable left_;
};

// Never destroyed, since its threads outlive main. It rests before a fork, of which Python would
// otherwise warn. If it is at work, the child may hold its locks, so that builds a new one.
alignas(Pool) std::array<std::byte, sizeof(Pool)> pool_storage;
Pool* const pool = []() noexcept {
#ifndef _WIN32
  pthread_atfork([] { std::launder(reinterpret_cast<Pool*>(pool_storage.data()))->rest(); },
                 nullptr, [] { new (pool_storage.data()) Pool; });
#endif
  return new (pool_storage.data()) Pool;
}();

int threads_at_hand() {
  return current.call == nullptr || current.loop != nullptr ? 1 : current.call->threads();
}

void run_in_turn(Index count, Task task) {
  for (Index i = 0; i < count; ++i) {
    checkpoint();
    task(i);
  }
}

}  // namespace

Call::Call(const Execution& execution) : execution_(execution), outer_(current.call) {
  current.call = this;
}

Call::~Call() { current.call = outer_; }

int Call::threads() {
  if (execution_.threads <= 0) execution_.threads = default_threads();
  return std::min(execution_.threads, most_threads);
}

void Call::poll() {
  if (execution_.monitor == nullptr) return;
  const auto now = Clock::now();
  if (now < next_poll_) return;
  const bool first = next_poll_ == Clock::time_point{};
  next_poll_ = now + poll_interval;
  if (!first) execution_.monitor(execution_.context, done_.load(std::memory_order_relaxed));
}

void checkpoint() {
  const ThreadState& state = current;
  if (state.loop != nullptr && state.loop->obsolete(state.task)) throw Cancelled{};
  if (state.call == nullptr) return;
  try {
    state.call->poll();
  } catch (...) {
    if (state.loop == nullptr) throw;
    state.loop->fail(-1);
    throw Cancelled{};
  }
}

void run_in_parallel(Index count, Task task) {
  const int threads = static_cast<int>(std::min<Index>(count, threads_at_hand()));
  if (threads <= 1) return run_in_turn(count, task);
  Loop loop(count, threads, task);
  pool->run(loop);
  loop.rethrow();
}

void parallel_over_problems(Index count, double work, Task task) {
  const bool large = work > 50 * parallel_threshold * static_cast<double>(count);
  if (large && count < Index{4} * threads_at_hand() && count % threads_at_hand() != 0) {
    return run_in_turn(count, task);
  }
  parallel_for(count, work, task);
}

}  // namespace cancor

#pragma once

#include <cstdint>

#include "cancor/table.hpp"

namespace cancor {

enum class Solver : std::uint8_t { automatic, eigh, geneig, svd };

/// The ridge penalty of one side.
struct Ridge {
  double value = 0;        ///< In [0, inf].
  bool shrinkage = false;  ///< Estimate `value` from the data (Schäfer and Strimmer).
  bool scale = true;       ///< Penalise standardised columns, not the data's units.
};

struct Execution {
  int threads = 0;  ///< 0 means `default_threads()`.
  /// Called on the calling thread about every 0.1 s of a long job, with the number of folds or
  /// resamples done. An exception from it cancels the job and reaches the caller.
  void (*monitor)(void* context, Index done) = nullptr;
  void* context = nullptr;
};

struct Options {
  Index components = 0;  ///< 0 means min(p, q, n - 1).
  Ridge x{};
  Ridge y{};
  Solver solver = Solver::automatic;
  bool drop_missing = false;       ///< Leave out rows that hold NaN.
  bool mark_failures = false;      ///< A failed problem becomes NaN instead of throwing.
  bool correlations_only = false;  ///< A record holds the correlations and nothing else.
  Execution execution{};
};

}  // namespace cancor

#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "cancor/table.hpp"

namespace cancor {

inline constexpr double default_tolerance = 1e-10;

enum class Solver : std::uint8_t { automatic, eigh, geneig, svd };

/// The ridge penalty of one side.
struct Ridge {
  double value = 0;        ///< In [0, inf].
  bool shrinkage = false;  ///< Estimate `value` from the data (Schäfer and Strimmer).
  bool scale = true;       ///< Penalise standardised columns, not the data's units.
};

enum class Kernel : std::uint8_t { none, rbf, poly, linear };

/// What is made of one side's columns. Zero, or an empty list, leaves each out.
struct Features {
  std::vector<Index> lags{};  ///< Row t holds the rows t - lag, for each in turn.
  double pca = 0;             ///< A count of principal components, or under 1 a share of variance.
  double sparsity = 0;        ///< |w|_1 is at most this times the root of the count of columns.
  double keep = 0;            ///< The count of weights that are not zero.
  Kernel kernel = Kernel::none;
  double gamma = 0;  ///< 0 means the inverse of the median squared distance between landmarks.
  int degree = 2;
  Index landmarks = 1000;
  std::vector<Index> landmark_rows{};  ///< If given, in place of that many random ones.
};

/// One of several sets of columns.
struct Set {
  Index cols = 0;
  Ridge ridge{};
  Features features{};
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
  bool fill_missing = false;  ///< Put the training rows' mean in place of NaN.
  std::array<Features, 2> features{};
  Index window =
      0;  ///< If positive, a last batch axis has a problem for so many rows, every `step`.
  Index step = 1;
  /// For X, Y and any further sets, in place of the ridges and features above. A record then holds
  /// all but the first as its Y.
  std::vector<Set> sets{};
  /// Correlations are within this plus 100 eps kappa; at most 1e-2. One under the default needs
  /// ridge CCA of rows in memory.
  double tolerance = default_tolerance;
};

}  // namespace cancor

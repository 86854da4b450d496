// Tuning, held-out scores, permutation tests and the bootstrap. Each takes one problem.
// A seed gives the same result on any number of threads.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "cancor/fit.hpp"

namespace cancor {

struct Split {
  std::span<const Index> train;
  std::span<const Index> test;
};

enum class Setting : std::uint8_t { reg, pca, sparsity, keep };

struct Resampling {
  std::uint64_t seed = 0;  ///< For permutations and resamples.
  std::uint64_t fold_seed = 0;
  /// Rows that stay together in folds and resamples, or the blocks of a permutation test.
  Labels groups{};
  Index folds = 5;                  ///< 0 leaves out one row, or one group, at a time.
  std::span<const Split> splits{};  ///< If given, these are the folds.
  Index resamples = 1000;
  bool tune_penalties = false;  ///< Choose the penalties by `tune`, inside each fold or resample.
  /// If positive, the rows are a series in which rows this far apart are about independent. Folds
  /// are then contiguous, permutations are shifts, and resamples are made of stretches of rows.
  Index memory = 0;
  Labels whole_groups{};                  ///< Rows that a permutation test moves together.
  std::span<const Index> permutations{};  ///< (count, n): if given, the only orders tested.
  bool roy = false;                       ///< Test the largest correlation, not Wilks' lambda.
  Setting over = Setting::reg;            ///< What `tune_penalties` chooses,
  std::array<bool, 2> tuned_sides{true, true};  ///< and for which sides.
};

/// The `memory` of a plan: 0 unless both sides are serially dependent, or are known to be. Each
/// label of the plan's `groups` is a series of its own.
CANCOR_API Index serial_memory(const Data& data, const Options& options, const Resampling& plan,
                               bool known_series = false);

struct Tuning {
  std::array<std::vector<double>, 2> grid;
  std::vector<double> scores;  ///< (grid[0], grid[1]); NaN where degenerate.
  std::array<double, 2> best;
};

/// Tunes the plan's `over`. An empty list of the grid is filled with values that suit that side.
/// If `tied`, both sides take each value of the first list in turn.
CANCOR_API Tuning tune(const Data& data, const Options& options, const Resampling& plan,
                       std::array<std::vector<double>, 2> grid = {}, bool tied = false);

struct CrossValidation {
  std::vector<double> correlations;       ///< (k)
  std::vector<double> fold_correlations;  ///< (folds, k); NaN for a fold of under 5 rows.
  std::vector<double> fold_regs;          ///< (folds, sides or sets)
  /// (n, k) for each side, or for each set in it: a row's scores in the first fold that holds it
  /// out, else NaN. Every fold's signs agree with the first's.
  std::array<std::vector<double>, 2> scores;
  bool pooled = false;
};

CANCOR_API CrossValidation cross_validate(const Data& data, const Options& options,
                                          const Resampling& plan);

struct PermutationTest {
  std::vector<double> statistics;         ///< (k); NaN for a step that was not tested.
  std::vector<double> pvalues;            ///< (k), family-wise.
  std::vector<double> null_statistics;    ///< (resamples, k)
  std::vector<double> null_correlations;  ///< (resamples): the first penalised correlation.
};

CANCOR_API PermutationTest permutation_test(const Data& data, const Options& options,
                                            const Resampling& plan);

struct Bootstrap {
  /// Each lists X's weights (p, k), X's loadings, Y's weights (q, k) and Y's loadings.
  std::vector<double> low;
  std::vector<double> high;
  std::vector<double> standard_error;
  std::vector<double> selected;          ///< The share of resamples in which it was not 0.
  std::vector<double> oob_correlations;  ///< (resamples, k); NaN for a degenerate resample.
  /// (k): whether those show a link. Without one a pair has no sign, and its intervals hold both.
  std::vector<bool> linked;
  Index degenerate = 0;
};

/// Resamples are matched to `fitted`, the record of `data` under the same options.
CANCOR_API Bootstrap bootstrap(const Data& data, const Options& options, const Resampling& plan,
                               const double* fitted, double confidence_level);

}  // namespace cancor

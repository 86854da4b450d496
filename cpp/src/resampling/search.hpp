// A grid of settings, and its search over folds.
#pragma once

#include "resampling/held_out.hpp"
#include "resampling/training.hpp"

namespace cancor {

/// The values to try for X and for Y. A cell is a pair of them, in row-major order.
struct Grid : std::array<std::vector<double>, 2> {
  Setting over = Setting::reg;
  bool tied = false;  ///< Both sides, or all sets, take each value of the first list in turn.

  Index cells() const { return std::ssize(front()) * (tied ? 1 : std::ssize(back())); }
  std::array<double, 2> values(Index cell) const {
    if (tied) return {front()[cell], front()[cell]};
    return {front()[cell / back().size()], back()[cell % back().size()]};
  }
  Options applied(Options options, Index cell) const;
};

struct Search {
  struct Fold {
    const Training& training;
    Index number;
    const TestRows& test;
    HeldOut& held_out;
    Index k;
    bool* degenerate;  ///< For each cell.

    CentredData open(Arena& arena) const { return training.open(arena, number); }
    /// Takes the sums of the pairs of some cells, cell after cell.
    void record(Index first, Index cells, const PairedSums& sums) const {
      held_out.record(number, sums, first * k, cells * k);
    }
    /// Records the score of what `fit` writes for each cell's options.
    void fit_each_cell(const Grid& grid, const Options& options, const Layout& layout,
                       FunctionRef<void(const Options&, const Layout&, double* record)> fit) const;
  };

  const Observations& sample;
  const Folds& folds;
  const Training& training;
  Index k;
  Call* progress;

  /// The mean held-out correlation of each cell, given a function that scores one fold.
  std::vector<double> scores(const Grid& grid, FunctionRef<void(Arena&, const Fold&)> score) const;
};

/// The axes of a problem's sides, for a grid of penalties.
Decomposition decompose_for(const Grid& grid, Arena& arena, CentredData& problem,
                            const Options& options);

/// The options with the setting that `tune`, by default, picks within some rows of an outer plan.
Options with_tuned_penalties(const Observations& sample, const Options& options,
                             const Resampling& outer);
/// Its held-out score.
double best_tuned_score(const Observations& sample, const Options& options,
                        const Resampling& outer);

}  // namespace cancor

#pragma once

#include <vector>

#include "scoring/paired_sums.hpp"

namespace cancor {

/// Rows that a fit has not seen.
struct TestRows {
  /// A series has few independent stretches, so the fitted effects of confounds err, and both
  /// scores would share that error. Its correlations are partial ones, where there are rows enough.
  TestRows(Arena& arena, const Observations& held_out, bool of_series, bool of_few_groups = false);

  PairedSums score(Arena& arena, const double* record, const Layout& layout,
                   const ScoreSink* sink = nullptr) const {
    return score_sample(arena, record, layout, sample, rows, confounds, sink);
  }

  Observations sample;
  Rows rows;
  Matrix<double> confounds;  ///< Their basis on these rows, or nothing.
  bool few_groups;
};

/// Held-out correlations of several pairs of scores, fold by fold.
class HeldOut {
 public:
  HeldOut(Index folds, Index pairs) : pairs_(pairs), sizes_(folds), values_(folds * pairs) {}

  void describe(Index fold, const TestRows& test);
  /// Takes `count` pairs, from `first` on.
  void record(Index fold, const PairedSums& sums, Index first, Index count);
  bool pooled() const;
  double in_fold(Index fold, Index pair) const;
  double overall(Index pair) const;

 private:
  struct Value {
    double correlation;
    std::array<double, 3> products;
  };
  struct Size {
    bool few_rows;
    bool few_groups;
  };
  Index pairs_;
  std::vector<Size> sizes_;
  std::vector<Value> values_;
};

}  // namespace cancor

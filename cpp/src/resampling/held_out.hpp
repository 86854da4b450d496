#pragma once

#include <vector>

#include "scoring/paired_sums.hpp"

namespace cancor {

/// The basis of the confounds on held-out rows of a series, if there are rows enough. A series has
/// few independent stretches, so the fitted effects err, and both scores would share that error.
Matrix<double> held_out_confounds(Arena& arena, const Sample& test);

/// Held-out correlations of several pairs of scores, fold by fold.
class HeldOut {
 public:
  HeldOut(Index folds, Index pairs) : pairs_(pairs), sizes_(folds), values_(folds * pairs) {}

  void record(Index fold, Index rows, bool few_groups, const PairedSums& sums);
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

// The correlations of paired scores on new rows.
#pragma once

#include "cancor/layout.hpp"
#include "scoring/row_map.hpp"

namespace cancor {

/// Weighted sums of two sets of scores, a column for each pair.
class PairedSums {
 public:
  using Source = FunctionRef<void(int side, Index first_row, const Matrix<double>& scores)>;

  /// `cols` is the number of input columns behind each row of scores, a measure of the work.
  /// Correlations are partial ones given `basis`, whose columns are centred and orthonormal. With
  /// several `links` between sets, the source has a run of columns for each, and results are over
  /// all.
  PairedSums(Arena& arena, const Rows& rows, Index count_per_link, Index cols, Source source,
             const Matrix<double>& basis = {}, Index links = 1);

  /// Pearson's: 0 for a pair whose scores are all zero, NaN where either is otherwise constant.
  double correlation(Index pair) const;
  /// The sums of u u, v v and u v, not centred.
  std::array<double, 3> products(Index pair) const;

 private:
  double correlation_in(Index pair) const;
  std::array<double, 3> products_in(Index pair) const;

  enum Row : std::uint8_t { u, v, uu, vv, uv, row_count };
  Matrix<double> origin_;  // The heaviest row's scores; the sums are of differences from them.
  Matrix<double> sums_;    // Those rows, then basis' u and basis' v.
  Index pairs_;
  double mass_;
  double unit_;
};

using ScoreSink = FunctionRef<void(int side, Index first_row, const Matrix<double>& scores)>;

/// The paired sums of a record's scores on some rows of a sample. `sink` sees the scores.
PairedSums score_sample(Arena& arena, const double* record, const Layout& layout,
                        const Observations& sample, const Rows& rows,
                        const Matrix<double>& basis = {}, const ScoreSink* sink = nullptr);

inline double correlation_from(double uu, double vv, double uv) {
  return uu <= 0 || vv <= 0 ? 0 : std::clamp(uv / sqrt(uu) / sqrt(vv), -1.0, 1.0);
}

}  // namespace cancor

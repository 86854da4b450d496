// The models that work on the unit columns of two or more sets.
#pragma once

#include "resampling/estimator.hpp"

namespace cancor {

/// A w = lambda M w, with A the correlations between sets and M the penalised ones within them.
class MultiViewCca final : public Estimator {
 public:
  void solve(Arena& arena, CentredData& problem, const Options& options, const Layout& layout,
             double* record) const override;
};

/// The greatest sum of w_i' R_ij w_j, given w_i' M_i w_i <= 1 and a bound on each |w_i|_1.
class SparseCca final : public Estimator {
 public:
  void solve(Arena& arena, CentredData& problem, const Options& options, const Layout& layout,
             double* record) const override;
  Extras extras(const Options& /*options*/) const override {
    return {.cross_loadings = true, .sparse = true};
  }
  /// A fold's columns, and its starting points, serve the whole grid.
  std::vector<double> score_grid(const Grid& grid, const Search& search,
                                 const Options& options) const override;
};

}  // namespace cancor

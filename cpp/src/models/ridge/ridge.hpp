// Ridge CCA, with the short cuts that its closed form allows.
#pragma once

#include "resampling/estimator.hpp"

namespace cancor {

class RidgeCca final : public Estimator {
 public:
  void solve(Arena& arena, Problem& problem, const Options& options, const Layout& layout,
             double* record) const override {
    cancor::solve(arena, problem, options, layout, record);
  }
  Extras extras(const Options& /*options*/) const override { return {}; }
  bool solves_from_sums(const Options& /*options*/) const override { return true; }
  /// One decomposition of each side in each fold serves the whole grid.
  std::vector<double> score_grid(const Grid& grid, const Search& search,
                                 const Options& options) const override;
  /// The sides are whitened once, so an order costs one product.
  Matrix<double> test_steps(Arena& arena, const Design& design, const Options& options,
                            Index steps) const override;
};

}  // namespace cancor

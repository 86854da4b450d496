// Ridge CCA, with the short cuts that its closed form allows.
#pragma once

#include "resampling/estimator.hpp"

namespace cancor {

/// With any shrinkage estimated.
std::array<double, 2> penalties_of(CentredData& problem, const Options& options);

/// For a problem whose columns are taken as they are, and for one with a kernel's features.
void solve_linear(Arena& arena, CentredData& problem, const Options& options, const Layout& layout,
                  double* record);
void solve_with_kernels(Arena& arena, CentredData& problem, const Options& options,
                        const Layout& layout, double* record);

class RidgeCca final : public Estimator {
 public:
  void solve(Arena& arena, CentredData& problem, const Options& options, const Layout& layout,
             double* record) const override;
  Extras extras(const Options& options) const override;
  bool solves_from_sums(const Options& options) const override;
  /// One decomposition of each side in each fold serves the whole grid.
  std::vector<double> score_grid(const Grid& grid, const Search& search,
                                 const Options& options) const override;
  /// The sides are whitened once, so an order costs one product.
  Matrix<double> test_steps(Arena& arena, const Design& design, const Options& options,
                            Index steps) const override;
};

}  // namespace cancor

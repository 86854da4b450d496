// The statistics of the stepwise permutation test: -ln of Wilks' lambda after each pair.
#pragma once

#include "fitting/one_view.hpp"

namespace cancor {

/// Both sides' whitened scores, with the tested pairs as their first columns.
struct Variates {
  std::array<Matrix<double>, 2> scores;
  Index steps;
  /// Turns a singular value of their product into a penalised correlation; 0 if none is wanted.
  double to_correlation;
};

Variates variates_of(Arena& arena, const std::array<PrincipalScores, 2>& sides,
                     const std::array<double, 2>& regs, Index steps);

/// For each order of Y's rows, writes a row of `results`: the statistic of each step, then the
/// first penalised correlation. Takes up to `orders_at_once` orders.
void test_orders(const Variates& variates, std::span<const Index* const> orders,
                 const Matrix<double>& results);

/// The same for one step, from the product of whitened scores, with no more columns than rows.
void test_product(const Matrix<double>& c, double to_correlation, double* out);

Index orders_at_once(const Variates& variates);

}  // namespace cancor

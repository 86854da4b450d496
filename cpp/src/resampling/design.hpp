// The orders of rows that a permutation test may try, and the table of their statistics.
#pragma once

#include "resampling/pairings.hpp"
#include "resampling/units.hpp"
#include "runtime/parallel.hpp"

namespace cancor {

struct Design {
  Observations sample;        ///< Already centred within `blocks`, if there are any.
  std::span<const Set> sets;  ///< If Y holds several, each takes an order of its own.
  const Resampling& plan;
  const SamplingUnits* blocks;
  const Pairings* pairings;  ///< Null where single rows are shuffled.
  Call& call;
  /// Writes another first statistic for each order, where a setting is tuned.
  FunctionRef<void(const Design&, const Matrix<double>& results)> retest;

  /// A row for the observed order and for each other: the statistic of each step, NaN until it is
  /// tested, and then the first penalised correlation.
  Matrix<double> results(Arena& arena, Index steps) const;
  /// To be called after each step. Says whether the next is worth testing.
  bool goes_on(const Matrix<double>& results, Index step) const;
  /// Fills a step's column with the statistic of the rows, with Y's residuals in each order. An
  /// error in any but the observed order ends only that one: a shuffle can put every case of a rare
  /// outcome into one fold.
  void test_each_order(const Observations& rows, const Matrix<double>& results, Index step,
                       FunctionRef<double(const Observations&)> statistic) const;
};

/// The share of rows, the observed first one among them, whose statistic reaches its. One that was
/// not computed counts as reaching.
double share_reaching(const Matrix<double>& results, Index step);

}  // namespace cancor

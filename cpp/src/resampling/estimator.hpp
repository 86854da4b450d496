// A model, as batches and resampling see it. It need only turn a problem into a record: scoring,
// folds, grids, permutations and the bootstrap follow from that. The rest are short cuts.
#pragma once

#include "fitting/batch.hpp"
#include "resampling/design.hpp"
#include "resampling/search.hpp"

namespace cancor {

class Estimator {
 public:
  /// Writes the record of a problem; `UnitColumns::write_record` does that for any weights.
  virtual void solve(Arena& arena, CentredData& problem, const Options& options,
                     const Layout& layout, double* record) const = 0;

  /// The fields that its records have beyond those of ridge CCA.
  virtual Extras extras(const Options& /*options*/) const { return {.cross_loadings = true}; }
  /// Whether it is ridge CCA of sums, which lanes, banks and subtracted folds can then supply.
  virtual bool solves_from_sums(const Options& /*options*/) const { return false; }
  /// The held-out score of each cell, or NaN. By default every cell is fitted in every fold.
  virtual std::vector<double> score_grid(const Grid& grid, const Search& search,
                                         const Options& options) const;
  /// The table of `Design::results`. By default every order of the rows is fitted at every step.
  virtual Matrix<double> test_steps(Arena& arena, const Design& design, const Options& options,
                                    Index steps) const;

  /// The layout for so many pairs; 0 stands for those that the options ask for, of problems with
  /// so many rows, or else all the sample's.
  Layout layout(const Observations& sample, const Options& options, Index pairs = 0,
                Index rows = 0) const;
  void fit(const Observations& sample, const Options& options, const Layout& layout,
           double* record) const;
  void solve_all(const Batch& batch) const;

 protected:
  ~Estimator() = default;
};

/// The model that the options ask for.
const Estimator& estimator_for(const Options& options);
/// Options of the kind that a plan's tuning will give, and with room for any outcome.
Options as_tuned(const Options& options, const Resampling& plan);

}  // namespace cancor

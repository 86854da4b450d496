// Applying fitted records to new rows.
#pragma once

#include <vector>

#include "cancor/export.hpp"
#include "cancor/layout.hpp"
#include "cancor/options.hpp"
#include "cancor/table.hpp"

namespace cancor {

/// Contiguous records. Their batch axes broadcast against those of the data.
struct Records {
  const double* data = nullptr;
  Layout layout;
  std::span<const Index> batch_shape;

  const double* operator[](Index problem) const { return data + problem * layout.stride; }
};

/// Supplies the memory for a dense row-major array.
class CANCOR_API ArrayOutput {
 public:
  virtual double* allocate(std::span<const Index> batch_shape, std::span<const Index> shape) = 0;

 protected:
  ~ArrayOutput() = default;
};

/// Scores (n, k) of side 0 (X) or 1 (Y). A row with NaN throws, or with `drop_missing` scores NaN,
/// as does one that lacks a lag. The options give the fit's lags, and say whether to fill gaps.
CANCOR_API void transform(const Records& records, int side, const Tables& rows,
                          const Tables& confounds, const Options& options, ArrayOutput& output);

/// The least-squares fit of one side's columns on the scores of a side, and on any confounds.
/// The records, and their batch shape, must outlive it.
class CANCOR_API Predictor {
 public:
  /// With the other side as its `target`, it predicts that from rows of `side`. With the same
  /// side, it reconstructs that from scores.
  Predictor(const Records& records, int side, int target, const Execution& execution = {});

  /// The columns that `apply` takes.
  Index input_cols() const;
  /// Gives (n, the target's columns). NaN is treated as by `transform`.
  void apply(const Tables& rows, const Tables& confounds, const Options& options,
             ArrayOutput& output) const;

 private:
  Records records_;
  int side_;
  int target_;
  std::vector<double> coefficients_;
};

/// Correlations (k) of the paired scores of `data`.
CANCOR_API void score(const Records& records, const Data& data, const Options& options,
                      ArrayOutput& output);

/// Correlations (cols, k) of one side's columns with the other side's training scores.
CANCOR_API void cross_loadings(const Records& records, int side, ArrayOutput& output);

/// The share (k) of the variance of one side's standardised columns that each score of the side
/// `scored` adds to the earlier ones.
CANCOR_API void variance_shares(const Records& records, int side, int scored, ArrayOutput& output);

/// (5, batch, steps): Wilks' lambda, Rao's F, its two degrees of freedom, and Bartlett's chi-square
/// (on the first of those), for the tests that the correlations from each step on are zero. One
/// problem has a step for each pair within its ranks; in a batch, later steps are NaN. Throws where
/// the tests are invalid.
CANCOR_API void step_statistics(const Records& records, ArrayOutput& output);

}  // namespace cancor

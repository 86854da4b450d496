// Fitting: strided views in, records out.
#pragma once

#include <cmath>
#include <memory>
#include <vector>

#include "cancor/error.hpp"
#include "cancor/export.hpp"
#include "cancor/layout.hpp"
#include "cancor/options.hpp"
#include "cancor/table.hpp"

namespace cancor {

/// Supplies the memory for results, once their shape is known and the input has been checked.
class CANCOR_API Output {
 public:
  /// Room for `layout.stride` doubles for each problem of the batch, in row-major order.
  virtual double* allocate(std::span<const Index> batch_shape, const Layout& layout) = 0;

 protected:
  ~Output() = default;
};

/// One problem for each element of the broadcast batch.
CANCOR_API void fit(const Data& data, const Options& options, Output& output);

/// One problem for each label.
CANCOR_API void fit_groups(const Data& data, const Labels& groups, const Options& options,
                           Output& output);

/// Covariance or correlation matrices: p x p, q x q and p x q.
struct CovarianceData {
  Tables xx;
  Tables yy;
  Tables xy;
  double n_samples = NAN;
};

CANCOR_API void fit_cov(const CovarianceData& data, const Options& options, Output& output);

/// A batch of Y tables, factorised once. The tables must outlive it.
class CANCOR_API Prepared {
 public:
  Prepared(const Tables& y, const Ridge& ridge, const Execution& execution = {});

  /// As `cancor::fit`, with `data.y` and `options.y` replaced by what was prepared.
  void fit(Data data, Options options, Output& output) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace cancor

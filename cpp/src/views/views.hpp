// Puts the views that the options ask for between the caller's tables and a model.
#pragma once

#include "data/sample.hpp"
#include "views/kernel.hpp"

namespace cancor {

/// A table with its lags, for rows that have them.
Table lagged(Arena& arena, const Table& table, const Features& features);
/// The rows at the start, and at the end, that lack a lag.
std::array<Index, 2> rows_lacking_lags(const Features& features);
std::array<Index, 2> rows_lacking_lags(const Options& options);

/// Adds the views that need no fitting: further sets of columns, and lags, which never cross
/// `groups`. The sample has all its rows, and loses those that lack a lag.
Observations with_fixed_views(Arena& arena, Observations sample, std::span<const Table> further,
                              const Options& options, const Labels& groups = {});

/// Fits the other views, means for gaps and then kernels, to some rows. They serve all the rows.
Observations with_fitted_views(Arena& arena, Observations sample, const Rows& rows,
                               std::array<const KernelFeatures*, 2>* kernels = nullptr);

inline bool has_kernel(const Options& options) {
  return options.features[0].kernel != Kernel::none || options.features[1].kernel != Kernel::none;
}
inline bool has_lags(const Options& options) {
  return !options.features[0].lags.empty() || !options.features[1].lags.empty();
}
inline bool fills_gaps(const Observations& sample) {
  return sample.unfitted != nullptr && sample.unfitted->fill_missing;
}

}  // namespace cancor

// Windows that move along the rows, from running sums.
#pragma once

#include "fitting/batch.hpp"

namespace cancor {

/// The rows of window `number`. `all` lists every row that may be in one.
inline Observations window_of(Observations all, Index number, const Options& options) {
  all.rows = {options.window, all.rows.index + number * options.step};
  return all;
}

/// Whether windows of such a sample overlap enough, and need nothing but their sums.
bool running_sums_pay(const Observations& sample, const Options& options);

/// Solves a batch of `count` windows for each series.
void solve_windows(const Batch& batch, Index count,
                   FunctionRef<Observations(Arena&, Index series)> series_of);

}  // namespace cancor

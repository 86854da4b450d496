// The products of one series of rows with another, at many lags.
#pragma once

#include "linalg/matrix.hpp"

namespace cancor {

struct RowSource {
  Index cols;
  FunctionRef<void(Index first_row, const Matrix<double>& rows)> load;
};

/// For each lag under `span`, a block (a.cols, b.cols): the sum of a(t)' b(t - lag) over the rows t
/// of runs [first, second).
Matrix<double> correlate_lags(Arena& arena, std::span<const std::pair<Index, Index>> runs,
                              const RowSource& a, const RowSource& b, Index span);

}  // namespace cancor

// Long sums on many threads, with the same bits as on one.
#pragma once

#include "linalg/matrix.hpp"

namespace cancor {

/// The rows that a pass handles at once.
inline constexpr Index block_rows = 128;

using RowsTask = FunctionRef<void(Index first_row, Index count, const Matrix<double>& sums)>;

/// Adds to `sums` whatever `task` adds for each block of rows, in an order fixed by the shape.
/// Returns the most blocks that went into one running sum.
Index sum_over_rows(const Matrix<double>& sums, Index rows, double work, RowsTask task,
                    Index height = block_rows);

}  // namespace cancor

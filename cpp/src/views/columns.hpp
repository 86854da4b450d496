// Views that fill and join the columns of tables.
#pragma once

#include "data/reader.hpp"
#include "data/view.hpp"

namespace cancor {

/// The table with `means` in place of NaN.
Table filled(Arena& arena, const Table& table, const double* means);
/// The weighted mean of the values that each column has; 0 if it has none.
const double* means_of_present(Arena& arena, const Table& table, const Rows& rows);

/// Tables of equal rows, side by side.
Table joined(Arena& arena, const Table& first, std::span<const Table> rest);

}  // namespace cancor

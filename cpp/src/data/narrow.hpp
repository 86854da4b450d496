// Sums of products for sides that fit in one register each: they stay there while rows are read.
#pragma once

#include <optional>

#include "data/reader.hpp"
#include "linalg/basis.hpp"

namespace cancor {

/// As `gram`, for two readers side by side; the second may be null. No answer for other sides.
std::optional<Gram> narrow_gram(Arena& arena, const Reader& first, const Reader* second,
                                const Bases& bases);

/// Adds to `squares` the weighted sum over the rows of (row map - centres)^2, for a map of very few
/// columns. Returns false for other sides and maps.
bool narrow_squares(const Reader& reader, const Matrix<double>& map, const double* centres,
                    const Matrix<double>& squares);

}  // namespace cancor

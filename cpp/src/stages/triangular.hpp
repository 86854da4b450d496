// Whitening by a triangular factor of the rows: as accurate as their SVD, when the rank is full.
#pragma once

#include <optional>

#include "stages/whiten.hpp"

namespace cancor {

struct Triangular {
  Side<double> side;
  Matrix<double> map;  ///< to_weights', which is upper triangular.
};

/// From an upper triangular R with R'R = Z'Z. No answer unless every column that varies is
/// clearly independent of the others.
std::optional<Triangular> whiten_triangular(Arena& arena, const Matrix<double>& upper,
                                            const Columns<double>& columns, double reg,
                                            bool scaled);

}  // namespace cancor

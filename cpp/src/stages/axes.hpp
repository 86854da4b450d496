// Whitening by principal axes: finds the rank, and one decomposition serves every penalty.
#pragma once

#include <optional>

#include "stages/whiten.hpp"

namespace cancor {

/// Z diag(ratio) = U diag(values) V', less the directions that are noise.
struct Axes {
  Columns<double> columns;
  double* values = nullptr;
  Matrix<double> to_weights;   ///< Z to_weights' = U diag(values)
  Matrix<double> to_loadings;  ///< U' Z
  Matrix<double> basis;        ///< U, where it is known.
  bool scaled = true;
  const Reader* row_space = nullptr;  ///< As in `Side`.

  Index rank() const { return to_weights.rows; }
};

/// From any matrix F with F'F = Z'Z; `basis` is then in the coordinates of F's rows.
Axes axes_of_factor(Arena& arena, const Matrix<double>& factor, const Columns<double>& columns);

/// From Z'Z. Eigenvalues under 1/limit of the largest must prove to be noise on the rows of
/// `reader`, or there is no answer. Without a reader they are judged as they stand.
std::optional<Axes> axes_of_correlations(Arena& arena, const Matrix<double>& correlations,
                                         const Columns<double>& columns, const Reader* reader,
                                         double limit);

/// The same space, with axes that are orthogonal in the data's units, for `scale=False`.
Axes in_data_units(Arena& arena, const Axes& axes);

/// The map M with Z M' = U.
Matrix<double> to_basis(Arena& arena, const Axes& axes);

/// The padded vector d for which U diag(d) holds the whitened scores under a penalty.
double* shrink_factors(Arena& arena, const Axes& axes, double reg);

Side<double> whiten(Arena& arena, const Axes& axes, double reg);

}  // namespace cancor

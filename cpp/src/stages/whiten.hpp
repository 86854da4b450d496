// Whitening by Cholesky factors: the cheap route, with the guards that say when it is enough.
#pragma once

#include "stages/penalty.hpp"

namespace cancor {

/// A side in coordinates where its penalised covariance is the identity. A unit vector u of them
/// has weights to_weights' u and, before normalising, loadings to_loadings' u, for columns of Z.
template <class T>
struct Side {
  Columns<T> columns;
  Matrix<T> to_weights;
  Matrix<T> to_loadings;
  T rank;
  T reg;
  bool scaled = true;
  bool triangular = false;  ///< Whether to_weights is lower triangular.
  /// Where the side came from covariances: the largest |weights|^2 / variance that they resolve.
  T limit = infinity;
  /// Set for a wide side, whose maps lead to combinations of its rows, still to be applied to Z.
  const Reader* row_space = nullptr;
  /// For a wide side that is ill-conditioned: M, with M'M the pseudo-inverse of its rows' products.
  Matrix<double> refinement{};
};

/// Limits on the squared condition number, which is what magnifies a covariance's rounding error.
inline constexpr double accurate_limit = 5e4;      ///< Keeps errors under 1e-10.
inline constexpr double named_solver_limit = 5e8;  ///< Keeps errors under 1e-6.
inline constexpr double full_rank_limit = 1e11;    ///< Still proves that the rank is full.

template <class T>
struct Whitened {
  Side<T> side;
  /// Orthonormal or zero rows that were taken to be null. The caller must confirm that they are.
  Matrix<T> null_directions;
  MaskOf<T> doubtful;
};

template <class T>
Whitened<T> whiten(Arena& arena, const Matrix<T>& correlations, const Columns<T>& columns, T reg,
                   bool scaled, T limit);

/// x_map between' y_map', starting with whichever product leaves less to do.
template <class T>
Matrix<T> whitened_cross(Arena& arena, const Matrix<T>& between, const Matrix<T>& x_map,
                         Part x_shape, const Matrix<T>& y_map, Part y_shape) {
  const auto k = matrix<T>(arena, x_map.rows, y_map.rows);
  const Scratch scratch(arena);
  const auto cost = [](const Matrix<T>& first, const Matrix<T>& second) {
    return work_of(first.rows, second.cols, first.cols + second.rows);
  };
  if (cost(x_map, y_map) < cost(y_map, x_map)) {
    multiply(k, product(scratch, x_map, transposed_copy(scratch, between), {.left = x_shape}),
             transposed_copy(scratch, y_map),
             {.right = y_shape == Part::lower ? Part::upper : y_shape});
  } else {
    multiply(k, x_map,
             transposed_copy(scratch, product(scratch, y_map, between, {.left = y_shape})),
             {.left = x_shape});
  }
  return k;
}

/// The factor by which inverse' inverse magnifies errors, given its trace. For many columns that
/// is nearer the geometric mean of the trace and the largest eigenvalue, which is then estimated.
double magnification(const Matrix<double>& inverse, double trace, double limit);

}  // namespace cancor

// A whitened side: what the pairs are found from.
#pragma once

#include "whitening/factors.hpp"
#include "whitening/penalty.hpp"

namespace cancor {

/// A side in coordinates where its penalised covariance is the identity. A unit vector u of them
/// has weights to_weights' u and, before normalising, loadings to_loadings' u, for columns of Z.
template <class T>
struct WhitenedView {
  Columns<T> columns;
  Matrix<T> to_weights;
  Matrix<T> to_loadings;
  T rank;
  T reg;
  bool scaled = true;
  bool triangular = false;  ///< Whether to_weights is lower triangular.
  /// Whether to_loadings is Z'Z, which takes the weights and not u.
  bool loadings_from_weights = false;
  ErrorBound<T> error{};
  T noise_share = 0.0;             ///< Of a score's variance, at most.
  const Reader* reader = nullptr;  ///< Its rows, if they can be read again.
  /// Whether the maps lead to combinations of those rows, still to be applied to Z.
  bool wide = false;
  /// For a wide side that is ill-conditioned: M, with M'M the pseudo-inverse of its rows' products.
  Matrix<double> refinement{};
};

/// The map from u to the loadings, whichever way the side holds it.
inline Matrix<double> loadings_map(Arena& arena, const WhitenedView<double>& side) {
  if (!side.loadings_from_weights) return side.to_loadings;
  return product(arena, side.to_weights, side.to_loadings, {.left = Part::lower});
}

template <class T>
struct ViewWhitening {
  WhitenedView<T> side;
  Matrix<T> map;  ///< The whitened scores are U map', for the columns U that were summed.
  MaskOf<T> doubtful = false;  ///< Whether the rank could not be shown.
};

/// The ladder's first rung: by a Cholesky factor of the penalised correlations.
template <class T>
ViewWhitening<T> whiten(Arena& arena, const SideGram<T>& gram, T reg, bool scaled,
                        RankEvidences evidences, double tolerance);

/// From the factors, which under a penalty must be triangular.
ViewWhitening<double> whiten(Arena& arena, const Factors<double>& factors,
                             const Columns<double>& columns, double reg, bool scaled);

/// K = x.map between' y.map', starting with whichever product leaves less to do.
template <class T>
Matrix<T> whitened_cross(Arena& arena, const Matrix<T>& between, const ViewWhitening<T>& x,
                         const ViewWhitening<T>& y);

}  // namespace cancor

// A side as an orthonormal basis Q of the directions that are not noise, and its coordinates in it.
#pragma once

#include "whitening/accuracy.hpp"
#include "whitening/rank.hpp"

namespace cancor {

/// Each matrix has a row for each column of Q. Some of those may be zero.
template <class T>
struct Factors {
  Matrix<T> to_loadings;  ///< F = Q'Z
  Matrix<T> to_weights;   ///< Q = Z to_weights', with no part along a null direction.
  Matrix<T> map;          ///< Q = U map', for the columns U that were summed.
  Matrix<T> nulls;        ///< Orthonormal or zero rows; those of constant columns may be absent.
  T rank;
  bool triangular = false;  ///< Whether F is upper triangular, and the other two lower.
  ErrorBound<T> error{};
  T noise_share = 0.0;         ///< Of a score's variance, at most.
  MaskOf<T> doubtful = false;  ///< Whether the rank could not be shown. The rest is then void.
};

/// What the factors are wanted for.
template <class T>
struct Purpose {
  RankEvidences evidences;
  double tolerance;
  MaskOf<T> penalised = false;
  bool rank_only = false;  ///< Only `rank` and `nulls` will be read.
};

/// From a side's products, by Cholesky. One problem also turns to pivoting, and then to the SVD.
template <class T>
Factors<T> factorise(Arena& arena, const SideGram<T>& gram, const Purpose<T>& purpose);

/// Whether the products show every column that varies to be independent, at half the cost.
template <class T>
MaskOf<T> has_full_rank(const SideGram<T>& gram);

/// From an upper triangular R with Z = U R for orthonormal U: by its inverse if the rank is clearly
/// full, else by the SVD.
Factors<double> factorise_triangle(Arena& arena, const Matrix<double>& upper,
                                   const Columns<double>& columns, const Purpose<double>& purpose);

}  // namespace cancor

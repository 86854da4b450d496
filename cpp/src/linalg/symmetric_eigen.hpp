#pragma once

#include "linalg/tridiagonal.hpp"

namespace cancor {

template <class T>
struct Eigenpairs {
  T* values;          ///< In descending order.
  Matrix<T> vectors;  ///< As columns.
};

/// The largest `value_count` eigenvalues and `vector_count` <= `value_count` eigenvectors of a
/// positive semidefinite matrix, given by its Packs on and below the diagonal. Destroys `a`.
/// The method is direct, so no eigenvalue can be missed; errors are a few eps times the largest.
template <class T>
Eigenpairs<T> symmetric_eigen(Arena& arena, const Matrix<T>& a, Index value_count,
                              Index vector_count);

/// The same from the matrix's tridiagonal form, which stays as it is.
Eigenpairs<double> symmetric_eigen(Arena& arena, Tridiagonal<double> form, Index value_count,
                                   Index vector_count);

}  // namespace cancor

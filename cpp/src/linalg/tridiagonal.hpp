// Householder reduction of a symmetric matrix: a = Q T Q'.
#pragma once

#include "linalg/matrix.hpp"

namespace cancor {

template <class T>
struct Tridiagonal {
  Index size;
  T* diagonal;
  T* coupling;           ///< Entry i joins i and i + 1.
  Matrix<T> reflectors;  ///< Row i holds u, of length i, for H_i = I - u u'. Q = H_n-1 ... H_2.

  /// Gershgorin's bound on the size of the eigenvalues.
  T spectral_bound() const {
    T bound = 0.0;
    for (Index i = 0; i < size; ++i) {
      bound =
          max(bound, (i == 0 ? 0.0 : abs(coupling[i - 1])) + abs(diagonal[i]) + abs(coupling[i]));
    }
    return bound;
  }
};

/// Reads the Packs of `a` on and below the diagonal, and overwrites it with the reflectors.
template <class T>
Tridiagonal<T> tridiagonalise(Arena& arena, const Matrix<T>& a);

/// vectors = Q vectors, or with `back` Q' vectors.
template <class T>
void apply_reflectors(const Tridiagonal<T>& form, const Matrix<T>& vectors, bool back = false);

/// x = (T - value I)^-1 x, by elimination with row exchanges. `u` has three rows of room.
void solve_shifted(const Tridiagonal<double>& form, double value, double smallest_pivot,
                   const Matrix<double>& u, double* x);

/// Row i of the result is (a - shifts[i] I)^-1 times row i of `rows`.
Matrix<double> resolve_shifted(Arena& arena, const Tridiagonal<double>& form, const double* shifts,
                               const Matrix<double>& rows);

}  // namespace cancor

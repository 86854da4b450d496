#pragma once

#include "data/reader.hpp"

namespace cancor {

/// An orthonormal basis of the complement of the mean, the confounds and any further directions, in
/// which residuals can be exchanged (Huh and Jhun, 2001). It is Theil's (1965), whose coordinates
/// stay as near as they can to single rows, so blocks keep their meaning. With only the mean to
/// remove, which no shuffle moves, it changes nothing.
class Complement {
 public:
  /// `directions` has one in each row.
  Complement(Arena& arena, const Reader& reader, const Matrix<double>& directions = {});

  /// The rows that lend their places to the coordinates, as positions in the reader's selection.
  const Selection& kept() const { return kept_; }
  /// Centred values (n, cols) -> the coordinates (kept, cols) of their residuals.
  Matrix<double> reduce(Arena& arena, const Matrix<double>& values) const;
  Matrix<double> restore(Arena& arena, const Matrix<double>& coordinates) const;

 private:
  Matrix<double> removed_;  // Orthonormal. Its dropped rows are U diag(d) V', and its kept rows B.
  Selection kept_;
  Selection dropped_;
  Matrix<double> u_;
  Matrix<double> turned_;  // B V
  Matrix<double> damped_;  // B V diag(1 / (1 + d))
};

}  // namespace cancor

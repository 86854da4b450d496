#pragma once

#include "data/reader.hpp"

namespace cancor {

/// An orthonormal basis of the complement of the confounds and the mean, in which residuals can be
/// exchanged (Huh and Jhun, 2001). It is Theil's (1965), whose coordinates stay as near as they
/// can to single rows, so blocks keep their meaning. Without confounds it changes nothing.
class Complement {
 public:
  Complement(Arena& arena, const Reader& reader);

  /// The rows that lend their places to the coordinates, as positions in the reader's selection.
  const Selection& kept() const { return kept_; }
  /// Residuals (n, cols) -> coordinates (kept, cols).
  Matrix<double> reduce(Arena& arena, const Matrix<double>& residuals) const;
  Matrix<double> restore(Arena& arena, const Matrix<double>& coordinates) const;

 private:
  // With the confounds' basis split into dropped rows U diag(d) V' and kept rows B:
  Selection kept_;
  Selection dropped_;
  Matrix<double> u_;
  Matrix<double> turned_;  // B V
  Matrix<double> damped_;  // B V diag(1 / (1 + d))
};

Matrix<double> take_rows(Arena& arena, const Matrix<double>& from, const Selection& rows);

}  // namespace cancor

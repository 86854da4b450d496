#pragma once

#include "data/reader.hpp"
#include "resampling/units.hpp"

namespace cancor {

/// An orthonormal basis of the complement of the mean, the confounds and any further directions, in
/// which residuals can be exchanged (Huh and Jhun, 2001). It is Theil's (1965), whose coordinates
/// stay as near as they can to single rows, so blocks keep their meaning. With only the mean to
/// remove, which no shuffle moves, it changes nothing. The means of blocks are removed first, by
/// Helmert's contrasts, which keep within their block.
class Complement {
 public:
  /// `directions` has one in each row.
  Complement(Arena& arena, const Reader& reader, const SamplingUnits* blocks,
             const Matrix<double>& directions = {});

  /// The rows that lend their places to the coordinates, as positions in the reader's selection.
  const Selection& kept() const { return places_; }
  /// Whether the coordinates are contrasts, whose signs are arbitrary too.
  bool contrasts() const { return blocks_ != nullptr; }
  /// Centred values (n, cols) -> the coordinates (kept, cols) of their residuals.
  Matrix<double> reduce(Arena& arena, const Matrix<double>& rows) const;
  Matrix<double> restore(Arena& arena, const Matrix<double>& coordinates) const;

 private:
  Matrix<double> to_contrasts(Arena& arena, const Matrix<double>& values) const;
  Matrix<double> from_contrasts(Arena& arena, const Matrix<double>& contrasts) const;

  const SamplingUnits* blocks_;
  Index* earlier_ = nullptr;  // For each row, the count of rows before it in its block.
  Selection contrasted_;      // The rows that have any.
  Selection places_;
  Matrix<double> removed_;  // Orthonormal. Its dropped rows are U diag(d) V', and its kept rows B.
  Selection kept_;
  Selection dropped_;
  Matrix<double> u_;
  Matrix<double> turned_;  // B V
  Matrix<double> damped_;  // B V diag(1 / (1 + d))
};

}  // namespace cancor

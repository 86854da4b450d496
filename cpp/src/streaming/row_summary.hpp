// Summaries of some rows, and how two of them join.
#pragma once

#include "linalg/matrix.hpp"

namespace cancor {

/// Some rows, with X and Y side by side and each padded to whole Packs.
struct RowSummary {
  double mass = 0;
  Matrix<double> mean;    ///< Two rows: the mean, and what rounding has left of it.
  Matrix<double> values;  ///< The centred scatter's lower Packs, or rows with that scatter.
};

/// Multiplies each column of the rows by a factor.
void rescale(const RowSummary& portion, const double* factors, bool is_scatter);
RowSummary rescaled(Arena& arena, const RowSummary& portion, const double* factors,
                    bool is_scatter);

/// The mean of two portions together, and the row whose square their distance adds to the scatter
/// (Chan, Golub and LeVeque).
struct Union {
  Union(Arena& arena, const RowSummary& a, const RowSummary& b);

  Matrix<double> mean;
  Matrix<double> gap;
};

/// Scales a scatter matrix to a unit diagonal, makes it whole, and returns the columns' lengths.
double* to_correlations(Arena& arena, const Matrix<double>& scatter);

/// A triangular factor with a summary's rows appended.
RowSummary extended(Arena& arena, const RowSummary& factor, const RowSummary& rows);

/// Triangular rows that have a summary's scatter.
RowSummary as_rows(Arena& arena, const RowSummary& scatter);

}  // namespace cancor

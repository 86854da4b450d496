// Summaries of some rows, and how two of them join.
#pragma once

#include "linalg/matrix.hpp"

namespace cancor {

/// Some rows, with X and Y side by side and each padded to whole Packs.
struct Portion {
  double mass = 0;
  Matrix<double> mean;    ///< Two rows: the mean, and what rounding has left of it.
  Matrix<double> values;  ///< The centred scatter's lower Packs, or rows with that scatter.
};

/// Multiplies each column of the rows by a factor.
void rescale(const Portion& portion, const double* factors, bool is_scatter);
Portion rescaled(Arena& arena, const Portion& portion, const double* factors, bool is_scatter);

/// The mean of two portions together, and the row whose square their distance adds to the scatter
/// (Chan, Golub and LeVeque).
struct Union {
  Union(Arena& arena, const Portion& a, const Portion& b);

  Matrix<double> mean;
  Matrix<double> gap;
};

/// Scales a scatter matrix to a unit diagonal, makes it whole, and returns the columns' lengths.
double* to_correlations(Arena& arena, const Matrix<double>& scatter);

/// A triangular factor with a portion's rows appended.
Portion extended(Arena& arena, const Portion& factor, const Portion& rows);

/// Triangular rows that have a portion's scatter.
Portion as_rows(Arena& arena, const Portion& scatter);

}  // namespace cancor

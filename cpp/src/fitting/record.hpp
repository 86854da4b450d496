// The record of any linear model, from its weights and the rows.
#pragma once

#include "fitting/problem.hpp"

namespace cancor {

/// Z w, (n, k), for weights (cols, k) on a side's unit columns Z.
Matrix<double> scores_of(Arena& arena, const Reader& reader, const Columns<double>& columns,
                         const Matrix<double>& weights);
/// Z' u, (cols, k), for centred scores u.
Matrix<double> loadings_of(Arena& arena, const Reader& reader, const Columns<double>& columns,
                           const Matrix<double>& scores);

/// Scales the weights, in place, to scores of variance 1 and the usual signs, and writes all that
/// follows from them. The penalised correlations are the plain ones, and the penalties 0.
void write_record(const Problem& problem, const BothColumns& columns,
                  const std::array<Matrix<double>, 2>& weights, const Layout& layout,
                  double* record);

/// A (rows, cols) field of a record.
inline auto field_of(double* record, Index offset, Index rows, Index cols) {
  return as_array(Matrix<double>{record + offset, rows, cols, cols});
}

}  // namespace cancor

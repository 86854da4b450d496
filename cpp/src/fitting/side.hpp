// One side on its own, reduced to whitened scores. Two of these meet in a single product, which
// is how wide sides, reused sides, confounds and permutations are served.
#pragma once

#include "whitening/whitener.hpp"

namespace cancor {

/// Z w, (n, k), for weights (cols, k) on a side's unit columns Z.
Matrix<double> scores_of(Arena& arena, const Reader& reader, const Columns<double>& columns,
                         const Matrix<double>& weights);
/// Z' u, (cols, k), for centred scores u.
Matrix<double> loadings_of(Arena& arena, const Reader& reader, const Columns<double>& columns,
                           const Matrix<double>& scores);

struct Examined {
  const Reader* reader;
  Covariances<double> sums;  ///< Of a side that is not wide.
  Columns<double> columns;   ///< Of a wide side, as are the products of its rows.
  Matrix<double> products;
  double reg;
  bool scaled;  ///< Whether the penalty's units are those of Z.
};

Examined examine(Arena& arena, Reader& reader, const Facts<double>& facts, const Ridge& ridge);

struct AxesOverRows {
  Axes axes;
  Matrix<double> scores;  ///< U, (n, r)
};

/// Given a `Features::pca`, only the axes that it keeps.
AxesOverRows axes_over_rows(Arena& arena, const Examined& examined, double tolerance,
                            double pca = 0);

struct Factorised {
  Side<double> side;
  Matrix<double> scores;  ///< (n, r)
};

/// Accurate for any pair.
Factorised factorise(Arena& arena, const Examined& examined, bool by_axes = false);

}  // namespace cancor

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

struct ViewProducts {
  const Reader* reader;
  Covariances<double> sums;  ///< Of a side that is not wide.
  Columns<double> columns;   ///< Of a wide side, as are the products of its rows.
  Matrix<double> products;
  double reg;
  bool scaled;  ///< Whether the penalty's units are those of Z.
};

ViewProducts view_products(Arena& arena, Reader& reader, const SampleSize<double>& sample_size,
                           const Ridge& ridge);

struct PrincipalScores {
  PrincipalAxes axes;
  Matrix<double> scores;  ///< U, (n, r)
};

/// Given a `Features::pca`, only the axes that it keeps.
PrincipalScores principal_scores(Arena& arena, const ViewProducts& examined, double tolerance,
                                 double pca = 0);

struct WhitenedScores {
  WhitenedView<double> side;
  Matrix<double> scores;  ///< (n, r)
};

/// Accurate for any pair.
WhitenedScores factorise(Arena& arena, const ViewProducts& examined, bool by_axes = false,
                         double tolerance = default_tolerance);

}  // namespace cancor

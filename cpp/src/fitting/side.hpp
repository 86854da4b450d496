// One side on its own, reduced to whitened scores. Two of these meet in a single product, which
// is how wide sides, reused sides, confounds and permutations are served.
#pragma once

#include "whitening/whitener.hpp"

namespace cancor {

inline bool is_wide(const Reader& reader) { return reader.table.cols >= reader.rows.count; }

/// The columns' facts from a pass that forms no products.
inline Columns<double> surveyed_columns(Arena& arena, Reader& reader, const Facts<double>& facts) {
  if (reader.settled && !is_wide(reader)) reader.survey();  // Confounds may have gone since it was.
  reader.settle();
  reader.verify_rounding();
  return describe(arena, reader.state, facts);
}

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

AxesOverRows axes_over_rows(Arena& arena, const Examined& examined, double tolerance);

struct Factorised {
  Side<double> side;
  Matrix<double> scores;  ///< (n, r)
};

/// Accurate for any pair.
Factorised factorise(Arena& arena, const Examined& examined, bool by_axes = false);

}  // namespace cancor

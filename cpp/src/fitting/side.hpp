// One side on its own, reduced to whitened scores. Two of these meet in a single product, which
// is how wide sides, reused sides, confounds and permutations are served.
#pragma once

#include "cancor/options.hpp"
#include "stages/axes.hpp"

namespace cancor {

inline bool is_wide(const Reader& reader) { return reader.table.cols >= reader.rows.count; }

struct Examined {
  const Reader* reader;
  Columns<double> columns;
  Matrix<double> products;  ///< Z'Z, or for a wide side the products of its rows.
  Facts<double> facts;
  double reg;
  bool scaled;  ///< Whether the penalty's units are those of Z.
};

Examined examine(Arena& arena, Reader& reader, const Facts<double>& facts, const Ridge& ridge);

/// Axes with a basis over the rows. They come from `products` if that resolves them within
/// `limit`, else from a QR of the data; a limit of 0 asks for the latter.
Axes axes_over_rows(Arena& arena, const Examined& examined, double limit);

struct Factorised {
  Side<double> side;
  Matrix<double> scores;  ///< (n, r)
};

/// `room`, which may be unpadded, is offered for the scores; they may yet come back elsewhere.
Factorised factorise(Arena& arena, const Examined& examined, Solver solver,
                     const Matrix<double>& room = {});

}  // namespace cancor

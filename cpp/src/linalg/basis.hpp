// A change of basis that makes correlated columns nearly orthogonal before they are multiplied.
#pragma once

#include "linalg/row_reduction.hpp"

namespace cancor {

/// For columns Z: U = Z from_columns, and Z = U to_columns. Both are upper triangular with a unit
/// diagonal, so column j of U is what the earlier columns leave of column j, in its units.
struct Basis {
  Matrix<double> from_columns;
  Matrix<double> to_columns;
};

/// One for each side; null where the columns are taken as they are.
using Bases = std::array<const Basis*, 2>;

inline bool any(const Bases& bases) { return bases[0] != nullptr || bases[1] != nullptr; }

/// The basis for the same columns, each multiplied by a factor. A factor of 0 unlinks its column.
const Basis* rescaled(Arena& arena, const Basis& basis, const double* factors);

/// The basis in which `products`, those of the columns of `old` if that is not null, are nearly
/// diagonal. Each of their diagonal entries is first raised by `shifts`, or by as much more as the
/// factorisation needs: directions that the products do not resolve stay short.
const Basis* decorrelating(Arena& arena, const Matrix<double>& products, const double* shifts,
                           const Basis* old);

/// For U = Z from_columns, with nearly orthogonal columns: the squares of Z's from those of U's.
double* squares_of_columns(Arena& arena, const Basis& basis, const double* squares);

/// A stream with each run of columns in its basis.
class InBasis {
 public:
  InBasis(const RowStream& columns, const Bases& bases) : columns_(columns), bases_(bases) {}

  void operator()(Index first_row, Index first_pack, const Block& out) const;
  RowStream stream() const { return {columns_.rows, columns_.runs, *this, columns_.upcoming}; }

 private:
  RowStream columns_;
  Bases bases_;
};

}  // namespace cancor

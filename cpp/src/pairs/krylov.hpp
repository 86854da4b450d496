// A few leading pairs of a K that is known only by its products: block Lanczos.
#pragma once

#include <optional>

#include "linalg/svd.hpp"

namespace cancor {

/// Rows v -> rows (K v)' for side 0, and rows u -> rows (K' u)' for side 1.
using Operator = FunctionRef<Matrix<double>(Arena&, int side, const Matrix<double>& rows)>;

/// The vectors that are multiplied at once. More than are wanted, so that no tie is missed.
inline Index krylov_block(Index count) { return round_up(count + 1, 4); }

/// The first `count` values and vectors, as rows, of a K of that shape. No answer unless their
/// residuals prove them within `most_steps` products with K and K'.
std::optional<Svd> leading_pairs(Arena& arena, Operator apply, std::array<Index, 2> shape,
                                 Index count, Index most_steps);

}  // namespace cancor

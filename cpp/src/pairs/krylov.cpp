// The start is random, so every pair has a part in it, and a larger one grows faster than those
// that have converged: none can hide behind columns that are orthogonal by design.
#include "pairs/krylov.hpp"

#include "linalg/random.hpp"
#include "linalg/symmetric_eigen.hpp"
#include "whitening/accuracy.hpp"
#include "whitening/rank.hpp"

namespace cancor {

std::optional<Svd> leading_pairs(Arena& arena, Operator apply, std::array<Index, 2> shape,
                                 Index count, Index most_steps) {
  const Index block = krylov_block(count);
  const Index steps = std::min(most_steps, shape[1] / block / 2);
  const auto basis = matrix(arena, steps * block, shape[1]);    // V, orthonormal.
  const auto images = matrix(arena, basis.rows, shape[0]);      // K V
  const auto returns = matrix(arena, basis.rows, shape[1]);     // K'K V
  const auto projected = zeros(arena, basis.rows, basis.rows);  // V'K'K V
  const Svd out{matrix(arena, count, shape[0]), zero_vector(arena, count),
                matrix(arena, count, shape[1])};
  const auto next = random_matrix(arena, block, shape[1]);
  for (Index size = block; size <= basis.rows; size += block) {
    const Scratch scratch(arena);
    const auto newest = [&](const Matrix<double>& m) { return m.middle_rows(size - block, block); };
    for (int pass = 0; pass < 2; ++pass) {
      project_out(next, basis.top(size - block));
      copy(svd(scratch, next).right, next);
    }
    copy(next, newest(basis));
    copy(apply(scratch, 0, next), newest(images));
    copy(apply(scratch, 1, newest(images)), newest(returns));
    multiply(newest(projected).left(size), newest(returns),
             transposed_copy(scratch, basis.top(size)));

    const auto square = copied(scratch, projected.block(0, 0, size, size));
    mirror_lower(square);
    const auto [squares, mixtures] = symmetric_eigen(scratch, square, block, block);
    const auto vectors = cross_product(scratch, mixtures, basis.top(size));
    multiply(next, transposed(mixtures), returns.top(size));
    bool converged = true;
    for (Index i = 0; i < block; ++i) {
      add_row(next, i, -squares[i], vectors, i);
      const double allowed = pair_tolerance * sqrt(squares[0]) * sqrt(squares[i]);
      if (i < count) converged &= sqrt(dot(next.row(i), next.row(i), next.cols)) < allowed;
    }
    if (!converged) continue;
    copy(vectors.top(count), out.right);
    multiply(out.left, transposed(mixtures), images.top(size));
    for (Index i = 0; i < count; ++i) {
      out.values[i] = sqrt(dot(out.left.row(i), out.left.row(i), shape[0]));
      scale_row(out.left, i, 1 / out.values[i]);
    }
    return out;
  }
  return std::nullopt;
}

}  // namespace cancor

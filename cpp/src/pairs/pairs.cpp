#include "pairs/pairs.hpp"

#include "linalg/svd.hpp"
#include "linalg/symmetric_eigen.hpp"

namespace cancor {
namespace {

/// Turns the squares into values, and says whether the wanted ones can be trusted.
///
/// Eigenvalues of K'K err by e times the largest. With s relative to the largest value, that moves
/// a value by e / (2 s), and the cosine of two columns of K V by e / (s_i s_j).
template <class T>
MaskOf<T> take_roots(T* values, Index value_count, Index count, T rank, double e, T tolerance,
                     bool with_vectors) {
  MaskOf<T> doubtful = !(values[0] > 1e-60);
  T before = infinity;
  for (Index i = 0; i < value_count; ++i) {
    const auto within_rank = rank > static_cast<double>(i);
    const T value = select(within_rank, min(before, sqrt(max(values[i], 0.0))), 0.0);
    values[i] = value;
    if (i > 0 && i < count) {
      auto small = e * values[0] > 2.0 * tolerance * value;
      if (with_vectors)
        small = small || e * values[0] * values[0] > scores_allowance * tolerance * value * before;
      doubtful = doubtful || (within_rank && small);
    }
    before = value;
  }
  return doubtful;
}

/// Every pair of a K that is not wider than tall, however small its value. `right` holds all the
/// eigenvectors V of K'K and `images` K V, or fewer, which are then of no use.
Pairs<double> by_full_svd(Arena& arena, const Matrix<double>& k, const Matrix<double>& right,
                          const Matrix<double>& images, Index count, Index rank, Wanted wanted,
                          double allowed) {
  const double tolerance = scores_allowance * allowed * 4 * epsilon / eigenvalue_rounding(k.cols);
  Svd parts{};
  if (right.cols == k.cols) {
    parts = {transposed_copy(arena, right), zero_vector(arena, k.cols),
             transposed_copy(arena, images)};
    finish_svd(parts, tolerance);
  } else {
    parts = svd(arena, transposed_copy(arena, k), tolerance);
  }
  std::fill(parts.values + std::min(rank, k.cols), parts.values + k.cols, 0.0);
  if (wanted == Wanted::values) return {parts.values, {}, false};
  const Index live = std::min(count, rank);
  const Index nonzero = std::find(parts.values, parts.values + live, 0.0) - parts.values;
  if (nonzero < live) complete_rows(parts.right.top(live), nonzero);
  return {parts.values,
          {transposed_copy(arena, parts.right.top(count)),
           transposed_copy(arena, parts.left.top(count))},
          parts.values[live - 1] <= 1e-6 * max(parts.values[0], 1e-3)};
}

/// From the eigenvectors V of K'K, for a K that is not wider than tall; values are lengths of K V.
template <class T>
Pairs<T> through_square(Arena& arena, const Matrix<T>& k, Index count, T rank, Wanted wanted,
                        T tolerance) {
  const bool with_vectors = wanted != Wanted::values;
  const Index value_count = wanted == Wanted::vectors_and_spectrum ? k.cols : count;
  const auto square = cross_product(arena, k, k, {.result = Part::lower});
  const auto eigen = symmetric_eigen(arena, square, value_count, with_vectors ? count : 0);
  Pairs<T> out{eigen.values, {Matrix<T>{}, eigen.vectors}, false};
  T* scales = zero_vector<T>(arena, count);
  if (with_vectors) {
    out.vectors[0] = product(arena, k, eigen.vectors);
    column_dots(out.vectors[0], out.vectors[0], scales);
    std::copy_n(scales, count, out.values);
  }
  out.doubtful = take_roots(out.values, value_count, count, rank, eigenvalue_rounding(k.cols),
                            tolerance, with_vectors);
  if constexpr (!in_lanes<T>) {
    if (out.doubtful) {
      return by_full_svd(arena, k, eigen.vectors, out.vectors[0], count, static_cast<Index>(rank),
                         wanted, tolerance);
    }
  }
  for_each_entry<T>(out.vectors[0].cols, [](auto& scale) { scale = inverse_root(scale); }, scales);
  scale_columns(out.vectors[0], scales);
  return out;
}

}  // namespace

template <class T>
Pairs<T> leading_pairs(Arena& arena, const Matrix<T>& k, Index count, T rank, Wanted wanted,
                       T tolerance) {
  const bool wide = k.cols > k.rows;
  Pairs<T> out =
      through_square(arena, wide ? transposed_copy(arena, k) : k, count, rank, wanted, tolerance);
  if (wide) std::swap(out.vectors[0], out.vectors[1]);
  return out;
}

template Pairs<double> leading_pairs(Arena&, const Matrix<double>&, Index, double, Wanted, double);
template Pairs<Lanes> leading_pairs(Arena&, const Matrix<Lanes>&, Index, Lanes, Wanted, Lanes);

}  // namespace cancor

#include "stages/pairs.hpp"

#include "linalg/product.hpp"
#include "linalg/svd.hpp"
#include "linalg/symmetric_eigen.hpp"

namespace cancor {
namespace {

/// From the eigenvectors V of K'K, for a K that is not wider than tall; values are lengths of K V.
///
/// With s relative to the largest, a value alone errs by eps / s. Two columns of K V lose their
/// orthogonality by eps / (s_i s_j). Either makes small values doubtful.
template <class T>
Pairs<T> through_square(Arena& arena, const Matrix<T>& k, Index count, T rank, Wanted wanted) {
  const bool with_vectors = wanted != Wanted::values;
  const Index value_count = wanted == Wanted::vectors_and_spectrum ? k.cols : count;
  const auto square = cross_product(arena, k, k, {.result = Part::lower});
  const auto eigen = symmetric_eigen(arena, square, value_count, with_vectors ? count : 0);
  Pairs<T> out{eigen.values, {Matrix<T>{}, eigen.vectors}, !(eigen.values[0] > 1e-60)};
  T* squares = eigen.values;
  if (with_vectors) {
    out.vectors[0] = product(arena, k, eigen.vectors);
    squares = zero_vector<T>(arena, count);
    column_dots(out.vectors[0], out.vectors[0], squares);
    std::copy_n(squares, count, out.values);
    Pack* scales = reinterpret_cast<Pack*>(squares);
    for (Index j = 0; j < out.vectors[0].packs(); ++j) scales[j] = inverse_root(scales[j]);
    scale_columns(out.vectors[0], squares);
  }
  T before = infinity;
  for (Index i = 0; i < value_count; ++i) {
    const auto within_rank = rank > static_cast<double>(i);
    const T value = select(within_rank, min(before, sqrt(max(out.values[i], 0.0))), 0.0);
    out.values[i] = value;
    if (i > 0 && i < count) {
      const T largest = out.values[0];
      const auto small =
          with_vectors ? value * before < 2e-7 * largest * largest : value < 2e-5 * largest;
      out.doubtful = out.doubtful || (within_rank && (small || value < 2e-6 * largest));
    }
    before = value;
  }
  return out;
}

Pairs<double> by_full_svd(Arena& arena, const Matrix<double>& k, Index count) {
  const Svd parts = svd(arena, k);
  return {parts.values, {parts.left.left(count), parts.right.left(count)}, false};
}

/// Keeps the large pairs and decomposes K again on the space of the small ones alone.
Pairs<double> with_small_values_recovered(Arena& arena, const Matrix<double>& k, Pairs<double> all,
                                          Index count, Index rank) {
  if (all.vectors[1].cols < k.cols) {
    all = through_square(arena, k, k.cols, static_cast<double>(rank), Wanted::vectors);
  }
  Index head = 0;
  while (head < k.cols && all.values[head] > 2e-3 * all.values[0]) ++head;
  head -= head % lanes;
  if (head == 0 || head == k.cols) return by_full_svd(arena, k, count);
  const auto large = all.vectors[0].left(head);
  const auto small = all.vectors[1].block(0, head, k.cols, k.cols - head);
  const auto images = product(arena, k, small);
  multiply(images, large, cross_product(arena, large, images), {Update::subtract});
  const Svd parts = svd(arena, images);
  const Index last = std::min(count, rank) - 1;
  if (last >= head && parts.values[last - head] < 1e-7 * all.values[0]) {
    return by_full_svd(arena, k, count);
  }
  copy(product(arena, small, parts.right), small);
  copy(parts.left, all.vectors[0].block(0, head, k.rows, small.cols));
  for (Index i = head; i < k.cols; ++i) {
    all.values[i] = min(all.values[i - 1], parts.values[i - head]);
  }
  return {all.values, {all.vectors[0].left(count), all.vectors[1].left(count)}, false};
}

}  // namespace

template <class T>
Pairs<T> leading_pairs(Arena& arena, const Matrix<T>& k, Index count, T rank, Wanted wanted) {
  const bool wide = k.cols > k.rows;
  const auto tall = wide ? transposed_copy(arena, k) : k;
  Pairs<T> out = through_square(arena, tall, count, rank, wanted);
  if constexpr (!in_lanes<T>) {
    if (out.doubtful) {
      const auto whole_rank = static_cast<Index>(rank);
      out = with_small_values_recovered(arena, tall, out, count, whole_rank);
      std::fill(out.values + std::min(whole_rank, tall.cols), out.values + tall.cols, 0.0);
      out.doubtful = wanted != Wanted::values &&
                     out.values[std::min(count, whole_rank) - 1] <= 1e-6 * max(out.values[0], 1e-3);
    }
  }
  if (wide) std::swap(out.vectors[0], out.vectors[1]);
  return out;
}

template Pairs<double> leading_pairs(Arena&, const Matrix<double>&, Index, double, Wanted);
template Pairs<Pack> leading_pairs(Arena&, const Matrix<Pack>&, Index, Pack, Wanted);

}  // namespace cancor

#include "linalg/cholesky.hpp"

#include "linalg/product.hpp"

namespace cancor {
namespace {

template <class T>
constexpr Index largest_leaf = in_lanes<T> ? 10 : 20;

template <class T>
Index first_half(Index size) {
  return round_up(size / 2 - per_pack<T> / 2, per_pack<T>);
}

/// Gaussian elimination on [a | I], row by row, which leaves [upper | inverse]. The inverse may be
/// empty.
template <class T>
void eliminate(const Matrix<T>& upper, const Matrix<T>& inverse, T threshold) {
  constexpr Index width = per_pack<T>;
  const Index packs = upper.packs();
  const Pack positions = in_lanes<T> ? Pack(0.0) : Pack::positions();
  for (Index i = 0; i < upper.rows; ++i) {
    const Index diagonal = i / width;
    const Pack here = static_cast<double>(i % width);
    Pack* u = upper.pack_row(i);
    const auto reduced = [&](const Matrix<T>& m, Index pack, Index first_row, Pack start) {
      for (Index k = first_row; k < i; ++k) start -= upper(k, i) * m.pack_row(k)[pack];
      return start;
    };
    for (Index j = diagonal; j < packs; ++j) u[j] = reduced(upper, j, 0, u[j]);
    const Pack scale = inverse_root(upper(i, i), threshold);
    for (Index j = 0; j < diagonal; ++j) u[j] = 0.0;
    u[diagonal] = select(positions >= here, u[diagonal] * scale, 0.0);
    for (Index j = diagonal + 1; j < packs; ++j) u[j] *= scale;
    if (inverse.rows == 0) continue;
    Pack* w = inverse.pack_row(i);
    for (Index j = 0; j < diagonal; ++j) w[j] = reduced(inverse, j, j * width, 0.0) * scale;
    w[diagonal] =
        reduced(inverse, diagonal, diagonal * width, indicator(positions == here)) * scale;
    for (Index j = diagonal + 1; j < packs; ++j) w[j] = 0.0;
  }
}

template <class T, int Packs>
void substitute_strip(const Matrix<T>& upper, const T* scales, const Matrix<T>& b, Index first) {
  for (Index i = 0; i < b.rows; ++i) {
    Pack* row = b.pack_row(i) + first;
    std::array<Pack, Packs> sums;
    CANCOR_UNROLL
    for (int j = 0; j < Packs; ++j) sums[j] = row[j];
    for (Index k = 0; k < i; ++k) {
      const Pack factor = upper(k, i);
      CANCOR_UNROLL
      for (int j = 0; j < Packs; ++j) sums[j] -= factor * b.pack_row(k)[first + j];
    }
    CANCOR_UNROLL
    for (int j = 0; j < Packs; ++j) row[j] = sums[j] * scales[i];
  }
}

/// b = upper^-T b, by substitution: a product with the inverse would err by kappa times as much.
/// `scales` are the reciprocals of the diagonal, or 0.
template <class T>
void substitute(const Matrix<T>& upper, const T* scales, const Matrix<T>& b) {
  const Index size = upper.rows;
  if (size <= 16) {
    Index j = 0;
    for (; j + 8 <= b.packs(); j += 8) substitute_strip<T, 8>(upper, scales, b, j);
    for (; j + 3 <= b.packs(); j += 3) substitute_strip<T, 3>(upper, scales, b, j);
    for (; j < b.packs(); ++j) substitute_strip<T, 1>(upper, scales, b, j);
    return;
  }
  const Index head = first_half<T>(size);
  const auto rest = b.middle_rows(head, size - head);
  substitute(upper.block(0, 0, head, head), scales, b.top(head));
  multiply(rest, transposed(upper.block(0, head, head, rest.rows)), b.top(head),
           {Update::subtract});
  substitute(upper.block(head, head, rest.rows, rest.rows), scales + head, rest);
}

/// Halves the matrix until it is small, so that nearly all the work is in products.
template <class T>
void factorise(const Matrix<T>& upper, const Matrix<T>& inverse, T threshold) {
  const Index size = upper.rows;
  if (size <= largest_leaf<T>) return eliminate(upper, inverse, threshold);
  const Index head = first_half<T>(size);
  const Index tail = size - head;
  const bool inverts = inverse.rows > 0;
  const auto w11 = inverts ? inverse.block(0, 0, head, head) : inverse;
  const auto w22 = inverts ? inverse.block(head, head, tail, tail) : inverse;
  const auto u11 = upper.block(0, 0, head, head);
  const auto u12 = upper.block(0, head, head, tail);
  const auto u22 = upper.block(head, head, tail, tail);
  factorise(u11, w11, threshold);
  const Scratch scratch;
  T* scales = scratch->take<T>(head);
  for (Index i = 0; i < head; ++i) scales[i] = select(u11(i, i) > 0.0, 1.0 / u11(i, i), 0.0);
  constexpr Index band = 96;
  parallel_for(ceil_div(tail, band), work_of(head, head, tail), [&](Index task) {
    substitute(u11, scales, u12.block(0, task * band, head, std::min(band, tail - task * band)));
  });
  multiply(u22, transposed(u12), u12, {.update = Update::subtract, .result = Part::upper});
  factorise(u22, w22, threshold);
  if (!inverts) return;

  // w21 = -w22 u12' w11
  const auto w21 = inverse.block(head, 0, tail, head);
  for (const auto& part :
       {w21, upper.block(head, 0, tail, head), inverse.block(0, head, head, tail)}) {
    for_each_row(part, [part](Index i) { fill_zero(part.middle_rows(i, 1)); });
  }
  multiply(w21, w22, cross_product(scratch, u12, w11, {.right = Part::lower}),
           {.update = Update::subtract, .left = Part::lower});
}

}  // namespace

template <class T>
Cholesky<T> cholesky(Arena& arena, const Matrix<T>& a, std::type_identity_t<T> threshold) {
  const Cholesky<T> factors{a, matrix<T>(arena, a.rows, a.rows)};
  factorise(factors.upper, factors.inverse, threshold);
  return factors;
}

template <class T>
void factorise_in_place(const Matrix<T>& a) {
  factorise(a, {}, T(0.0));
}

bool* independent_columns(Arena& arena, const Matrix<double>& a, double threshold) {
  bool* taken = arena.filled(a.rows, false);
  const Scratch scratch(arena);
  auto rest = copied(scratch, a);  // Its lower triangle: what the pivots so far leave of `a`.
  Index* columns = scratch->take<Index>(a.rows);
  std::iota(columns, columns + a.rows, 0);
  Index* kept = scratch->take<Index>(a.rows);
  double* pivots = zero_vector(scratch, a.rows);
  for (Index j = 0; j < a.rows; ++j) pivots[j] = a(j, j);
  for (;;) {
    const Scratch round;
    const auto panel = matrix(round, 48, rest.cols);
    for (Index i = 0; i < panel.rows; ++i) {
      const Index best = std::max_element(pivots, pivots + rest.cols) - pivots;
      if (!(pivots[best] > threshold)) return taken;
      taken[columns[best]] = true;
      for (Index j = 0; j < rest.cols; ++j)
        panel(i, j) = rest(std::max(j, best), std::min(j, best));
      multiply(panel.middle_rows(i, 1), Factor<double>(&panel(0, best), i, 1, panel.stride),
               panel.top(i), {Update::subtract});
      scale_row(panel, i, 1 / sqrt(pivots[best]));
      for (Index j = 0; j < rest.cols; ++j) pivots[j] -= panel(i, j) * panel(i, j);
      pivots[best] = -infinity;
    }
    multiply(rest, transposed(panel), panel, {.update = Update::subtract, .result = Part::lower});

    Index count = 0;
    for (Index j = 0; j < rest.cols; ++j) {
      if (pivots[j] > threshold) kept[count++] = j;
    }
    if (count == 0) return taken;
    if (5 * count > 4 * rest.cols) continue;
    for (Index i = 0; i < count; ++i) {
      for (Index j = 0; j <= i; ++j) rest(i, j) = rest(kept[i], kept[j]);
      columns[i] = columns[kept[i]];
      pivots[i] = pivots[kept[i]];
    }
    rest = rest.block(0, 0, count, count);
  }
}

Matrix<double> triangular_inverse(Arena& arena, const Matrix<double>& upper) {
  constexpr Index band = 16;
  const Index size = upper.rows;
  const auto inverse = zeros(arena, size, size);
  for (Index first = (size - 1) / band * band; first >= 0; first -= band) {
    const Index end = std::min(size, first + band);
    if (end < size) {
      multiply(inverse.block(first, end, band, size - end),
               upper.block(first, end, band, size - end),
               inverse.block(end, end, size - end, size - end),
               {.update = Update::subtract, .right = Part::upper});
    }
    for (Index i = end - 1; i >= first; --i) {
      inverse(i, i) = 1;
      const Pack scale = upper(i, i) == 0 ? 0 : 1 / upper(i, i);
      for (Index j = i / lanes; j < inverse.packs(); ++j) {
        Pack sum = inverse.pack_row(i)[j];
        for (Index k = std::min(end, (j + 1) * lanes) - 1; k > i; --k) {
          sum -= upper(i, k) * inverse.pack_row(k)[j];
        }
        inverse.pack_row(i)[j] = sum * scale;
      }
    }
  }
  return inverse;
}

template void factorise_in_place(const Matrix<double>&);
template void factorise_in_place(const Matrix<Pack>&);
template Cholesky<double> cholesky(Arena&, const Matrix<double>&, double);
template Cholesky<Pack> cholesky(Arena&, const Matrix<Pack>&, Pack);

}  // namespace cancor

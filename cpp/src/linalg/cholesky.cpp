#include "linalg/cholesky.hpp"

#include "linalg/product.hpp"

namespace cancor {
namespace {

/// Gaussian elimination on [a | I], row by row, which leaves [upper | inverse].
template <class T>
void eliminate(const Matrix<T>& upper, const Matrix<T>& inverse, T threshold) {
  constexpr Index width = per_pack<T>;
  const Index packs = upper.packs();
  const Pack positions = in_lanes<T> ? Pack(0.0) : Pack::positions();
  for (Index i = 0; i < upper.rows; ++i) {
    const Index diagonal = i / width;
    const Pack here = static_cast<double>(i % width);
    Pack* u = upper.pack_row(i);
    Pack* w = inverse.pack_row(i);
    const auto reduced = [&](const Matrix<T>& m, Index pack, Index first_row, Pack start) {
      for (Index k = first_row; k < i; ++k) start -= upper(k, i) * m.pack_row(k)[pack];
      return start;
    };
    for (Index j = diagonal; j < packs; ++j) u[j] = reduced(upper, j, 0, u[j]);
    const Pack scale = inverse_root(upper(i, i), threshold);
    for (Index j = 0; j < diagonal; ++j) {
      w[j] = reduced(inverse, j, j * width, 0.0) * scale;
      u[j] = 0.0;
    }
    w[diagonal] =
        reduced(inverse, diagonal, diagonal * width, indicator(positions == here)) * scale;
    u[diagonal] = select(positions >= here, u[diagonal] * scale, 0.0);
    for (Index j = diagonal + 1; j < packs; ++j) {
      u[j] *= scale;
      w[j] = 0.0;
    }
  }
}

/// Halves the matrix until it is small, so that nearly all the work is in products. Unless `whole`,
/// it forms only those parts of the inverse that the factor needs.
template <class T>
void factorise(const Matrix<T>& upper, const Matrix<T>& inverse, T threshold, bool whole) {
  const Index size = upper.rows;
  if (size <= (in_lanes<T> ? 10 : 20)) return eliminate(upper, inverse, threshold);
  const Index head = round_up(size / 2 - per_pack<T> / 2, per_pack<T>);
  const Index tail = size - head;
  const auto w11 = inverse.block(0, 0, head, head);
  const auto w22 = inverse.block(whole ? head : 0, whole ? head : 0, tail, tail);
  const auto u12 = upper.block(0, head, head, tail);
  const auto u22 = upper.block(head, head, tail, tail);
  factorise(upper.block(0, 0, head, head), w11, threshold, true);
  {
    const Scratch scratch;
    multiply(u12, w11, copied(scratch, u12), {.left = Part::lower});
  }
  multiply(u22, transposed(u12), u12, {.update = Update::subtract, .result = Part::upper});
  factorise(u22, w22, threshold, whole);
  if (!whole) return;

  // w21 = -w22 u12' w11
  const Scratch scratch;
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
  factorise(factors.upper, factors.inverse, threshold, true);
  return factors;
}

template <class T>
void factorise_in_place(const Matrix<T>& a) {
  const Scratch scratch;
  const Index size = std::min(a.rows, a.rows / 2 + 32);
  factorise(a, matrix<T>(scratch, size, size), T(0.0), false);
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
      for (Index j = 0; j < rest.cols; ++j) panel(i, j) = rest(std::max(j, best), std::min(j, best));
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

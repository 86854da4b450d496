// Tridiagonal QL with Wilkinson's shift (Bowdler, Martin, Reinsch and Wilkinson, 1968).
// The rotations are recorded, then applied in reverse to the wanted unit vectors only.
#include "linalg/ql.hpp"

#include <stdexcept>

#include "linalg/product.hpp"

namespace cancor {
namespace {

/// The rotations of rows (i, i + 1) for begin <= i < end, made from the last to the first.
template <class T>
struct Rotations {
  const Rotations* earlier;
  Index begin;
  Index end;
  T* cosines_and_sines;
};

/// Leaves the eigenvalues on the diagonal and returns the last sweep. Each lane takes the shift
/// of its own first unconverged block, so lanes neither wait for nor disturb one another.
template <class T>
const Rotations<T>* diagonalise(Arena& arena, const Tridiagonal<T>& form, bool record) {
  T* d = form.diagonal;
  T* e = form.coupling;
  T largest = 0.0;
  for (Index i = 0; i < form.size; ++i) largest = max(largest, abs(d[i]) + abs(e[i]));
  const T is_negligible = max((0.5 * epsilon) * largest, 1e-140);  // Whose square is in range.
  const auto deflated = [&](T value) { return select(abs(value) > is_negligible, value, 0.0); };
  for (Index i = 0; i < form.size; ++i) e[i] = deflated(e[i]);

  const Rotations<T>* last = nullptr;
  T* rotations = arena.take<T>(2 * form.size);
  Index begin = 0;
  Index end = form.size - 1;
  for (Index sweep = 0; sweep < 60 * form.size; ++sweep) {
    while (begin < end && !any(abs(e[begin]) > 0.0)) ++begin;
    while (begin < end && !any(abs(e[end - 1]) > 0.0)) --end;
    if (begin >= end) return last;

    T first = d[begin];
    T second = d[begin + 1];
    T off = e[begin];
    for (Index i = begin + 1; i < end && any(off == 0.0); ++i) {
      first = select(off == 0.0, d[i], first);
      second = select(off == 0.0, d[i + 1], second);
      off = select(off == 0.0, e[i], off);
    }
    const T half = 0.5 * (second - first);
    const T root = sqrt(half * half + off * off);
    // The shift is first + rest. Rounding that sum would stall a block of nearly equal values.
    const T rest = select(off == 0.0, 0.0, -off * off / (half + select(half < 0.0, -root, root)));

    T p = (d[end] - first) - rest;
    T c = 1.0;
    T s = 0.0;
    MaskOf<T> split_below = true;
    for (Index i = end - 1; i >= begin; --i) {
      const auto split = e[i] == 0.0;
      const T g = c * e[i];
      const T h = c * p;
      const T shifted = (d[i] - first) - rest;
      const T square = p * p + e[i] * e[i];
      // The root and the divisions overlap, which shortens the chain from one p to the next.
      const T r = sqrt(square);
      const T inverse = (1.0 / square) * r;
      e[i + 1] = deflated(s * select(split, p, r));
      s = select(split, 0.0, e[i] * inverse);
      c = select(split, 1.0, p * inverse);
      p = select(split, shifted, (p * shifted - e[i] * g) * inverse);  // c shifted - s g
      d[i + 1] =
          select(split && split_below, d[i + 1], (h + s * (c * g + s * shifted) + rest) + first);
      split_below = split;
      rotations[2 * (i - begin)] = c;
      rotations[2 * (i - begin) + 1] = s;
    }
    e[begin] = deflated(s * p);
    d[begin] = select(split_below, d[begin], (c * p + rest) + first);
    if (record) {
      last = arena.filled(1, Rotations<T>{last, begin, end, rotations});
      rotations = arena.take<T>(2 * (end - begin));
    }
  }
  throw std::runtime_error("the symmetric eigenvalue iteration did not converge");
}

template <class T, int Packs>
void rotate_strip(const Rotations<T>* sweep, const Block strip) {
  for (; sweep != nullptr; sweep = sweep->earlier) {
    const T* rotation = sweep->cosines_and_sines;
    Pack* row = &strip(sweep->begin, 0);
    std::array<Pack, Packs> carried;
    CANCOR_UNROLL
    for (int j = 0; j < Packs; ++j) carried[j] = row[j];
    for (Index left = sweep->end - sweep->begin; left > 0; --left, rotation += 2) {
      const Pack c = rotation[0];
      const Pack s = rotation[1];
      CANCOR_UNROLL
      for (int j = 0; j < Packs; ++j) {
        const Pack next = row[strip.row_step + j];
        row[j] = c * carried[j] + s * next;
        const Pack kept = c * next;
        carried[j] = kept - s * carried[j];
      }
      row += strip.row_step;
    }
    CANCOR_UNROLL
    for (int j = 0; j < Packs; ++j) row[j] = carried[j];
  }
}

template <class T>
void rotate(const Rotations<T>* last, const Matrix<T>& vectors) {
  constexpr Index width = 4;
  constexpr std::array strips{&rotate_strip<T, 1>, &rotate_strip<T, 2>, &rotate_strip<T, 3>,
                              &rotate_strip<T, 4>};
  for (Index first = 0; first < vectors.packs(); first += width) {
    const Index packs = std::min(width, vectors.packs() - first);
    strips[packs - 1](last, Block(vectors).columns(first, packs));
  }
}

}  // namespace

template <class T>
void solve_by_ql(Arena& arena, const Tridiagonal<T>& form, Index value_count,
                 const Eigenpairs<T>& out) {
  const Rotations<T>* last = diagonalise(arena, form, out.vectors.cols > 0);
  const T* d = form.diagonal;
  // Sorting by counting needs no branch, and so works in lanes.
  for (Index c = 0; c < value_count; ++c) out.values[c] = 0.0;
  for (Index i = 0; i < form.size; ++i) {
    T place = 0.0;
    if constexpr (in_lanes<T>) {
      for (Index k = 0; k < form.size; ++k) place += indicator(k < i ? d[k] >= d[i] : d[k] > d[i]);
      for (Index c = 0; c < value_count; ++c) {
        const Mask here = place == static_cast<double>(c);
        out.values[c] = select(here, d[i], out.values[c]);
        if (c < out.vectors.cols) out.vectors(i, c) = indicator(here);
      }
    } else {
      Index c = 0;
      for (Index k = 0; k < i; ++k) c += d[k] >= d[i];
      for (Index k = i + 1; k < form.size; ++k) c += d[k] > d[i];
      fill_zero(out.vectors.middle_rows(i, 1));
      if (c < value_count) out.values[c] = d[i];
      if (c < out.vectors.cols) out.vectors(i, c) = 1.0;
    }
  }
  rotate(last, out.vectors);
}

template void solve_by_ql(Arena&, const Tridiagonal<double>&, Index, const Eigenpairs<double>&);
template void solve_by_ql(Arena&, const Tridiagonal<Pack>&, Index, const Eigenpairs<Pack>&);

}  // namespace cancor

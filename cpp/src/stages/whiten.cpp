#include "stages/whiten.hpp"

#include <random>

#include "linalg/cholesky.hpp"

namespace cancor {
namespace {

/// Below this share of its variance left, a column may be a combination of those before it.
constexpr double smallest_pivot = 1e-10;

/// For each skipped column that is not constant, the combination in which it seems to cancel.
template <class T>
Matrix<T> null_directions(Arena& arena, const Cholesky<T>& factors, const Columns<T>& columns) {
  const auto dependent = [&](Index j) {
    return factors.upper(j, j) == 0.0 && columns.gain[j] > 0.0;
  };
  Index count = 0;
  for (Index j = 0; j < columns.size(); ++j) count += any(dependent(j));
  if (count == 0) return {};
  const auto nulls = zeros<T>(arena, count, columns.size());
  for (Index j = 0, next = 0; j < columns.size(); ++j) {
    if (!any(dependent(j))) continue;
    nulls(next, j) = 1.0;
    multiply(nulls.middle_rows(next, 1),
             Factor<T>(&factors.upper(0, j), j, 1, factors.upper.stride), factors.inverse.top(j),
             {Update::subtract});
    const T* direction = nulls.row(next);
    for (Index k = 0; k < next; ++k) {
      add_row(nulls, next, -dot(direction, nulls.row(k), nulls.cols), nulls, k);
    }
    scale_row(nulls, next,
              select(dependent(j), inverse_root(dot(direction, direction, nulls.cols)), 0.0));
    ++next;
  }
  return nulls;
}

template <class T>
MaskOf<T> well_conditioned(const Matrix<T>& inverse, const T* diagonal, const Columns<T>& columns,
                           T limit) {
  T plain = 0.0;
  T trace = 0.0;
  for (Index j = 0; j < columns.size(); ++j) {
    plain += diagonal[j];
    trace += diagonal[j] * columns.cancellation(j);
  }
  if constexpr (!in_lanes<T>) {
    if (trace > limit) trace *= magnification(inverse, plain, limit) / plain;
  }
  return trace <= limit;
}

template <class T>
T pivot_count(const Matrix<T>& upper) {
  T count = 0.0;
  for (Index j = 0; j < upper.rows; ++j) count += indicator(upper(j, j) > 0.0);
  return count;
}

}  // namespace

double magnification(const Matrix<double>& inverse, double trace, double limit) {
  const Index size = inverse.cols;
  if (size < 32 || trace <= limit || !(trace < limit * sqrt(static_cast<double>(size)))) {
    return trace;
  }
  // Power iteration from eight starts. It approaches from below, hence the margin of four.
  const Scratch scratch;
  const auto vectors = matrix(scratch, size, 8);
  std::minstd_rand generator;  // NOLINT(bugprone-random-generator-seed): results must repeat.
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j < vectors.cols; ++j) {
      vectors(i, j) = static_cast<double>(generator()) * 0x1p-30 - 1;
    }
  }
  const auto images = matrix(scratch, size, vectors.cols);
  const auto squares = matrix(scratch, 2, vectors.cols);
  for (int step = 0; step < 5; ++step) {
    multiply(images, inverse, vectors, {.left = Part::lower});
    multiply(vectors, transposed(inverse), images, {.left = Part::upper});
  }
  column_dots(images, images, squares.row(0));
  column_dots(vectors, vectors, squares.row(1));
  double largest = 0;
  for (Index j = 0; j < vectors.cols; ++j) largest = max(largest, squares(1, j) / squares(0, j));
  return sqrt(trace * min(trace, 4 * largest));
}

template <class T>
Whitened<T> whiten(Arena& arena, const Matrix<T>& correlations, const Columns<T>& columns, T reg,
                   bool scaled, T limit) {
  const Index size = columns.size();
  const auto plain = cholesky(arena, copied(arena, correlations), smallest_pivot);
  T* diagonal = zero_vector<T>(arena, size);
  column_dots(plain.inverse, plain.inverse, diagonal);
  const auto nulls = null_directions(arena, plain, columns);
  Whitened<T> out{{columns, plain.inverse, plain.upper, pivot_count(plain.upper), reg, scaled,
                   nulls.rows == 0, limit},
                  nulls,
                  !clear_of_noise(columns, diagonal, full_rank_limit)};

  if (!any(reg > 0.0)) {
    out.doubtful = out.doubtful || !well_conditioned(plain.inverse, diagonal, columns, limit);
    if (nulls.rows > 0) {  // Weights of least norm have no part along a null direction.
      const Scratch scratch(arena);
      multiply(plain.inverse, product(scratch, plain.inverse, transposed_copy(scratch, nulls)),
               nulls, {Update::subtract});
    }
    return out;
  }

  const auto penalty = penalty_of(reg, scaled, columns.std, size);
  const auto penalised = copied(arena, correlations);
  T varying = 0.0;
  for (Index j = 0; j < size; ++j) {
    scale_row(penalised, j, penalty.keep);
    penalised(j, j) += penalty.on_column(columns.std[j]);
    varying += indicator(columns.gain[j] > 0.0);
  }
  // The solution avoids null directions anyway; filling them keeps a tiny ridge well-conditioned.
  if (scaled && nulls.rows > 0) multiply(penalised, transposed(nulls), nulls, {Update::add});
  const auto factors = cholesky(arena, penalised, smallest_pivot);
  column_dots(factors.inverse, factors.inverse, diagonal);
  out.doubtful = out.doubtful || pivot_count(factors.upper) < varying ||
                 !well_conditioned(factors.inverse, diagonal, columns, limit);
  out.side.to_weights = factors.inverse;
  out.side.to_loadings = plain.upper;
  multiply(out.side.to_loadings, factors.inverse, correlations, {.left = Part::lower});
  out.side.triangular = true;
  return out;
}

template Whitened<double> whiten(Arena&, const Matrix<double>&, const Columns<double>&, double,
                                 bool, double);
template Whitened<Pack> whiten(Arena&, const Matrix<Pack>&, const Columns<Pack>&, Pack, bool, Pack);

}  // namespace cancor

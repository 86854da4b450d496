// Row-major matrix views over arena memory, and moves between single and lane form.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>

#include "linalg/pack.hpp"
#include "runtime/arena.hpp"
#include "runtime/parallel.hpp"

namespace cancor {

/// Rows are padded to whole Packs, so kernels read and write no partial ones. Padding starts as
/// zero and stays finite. Blocks must therefore begin at a multiple of `lanes` columns, and a
/// block that is written to must end at one, or at the last column.
template <class T>
struct Matrix {
  T* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index stride = 0;

  T* row(Index i) const { return data + i * stride; }
  T& operator()(Index i, Index j) const { return data[i * stride + j]; }
  Index packs() const { return ceil_div(cols, per_pack<T>); }
  Pack* pack_row(Index i) const { return reinterpret_cast<Pack*>(row(i)); }

  Matrix block(Index i, Index j, Index height, Index width) const {
    return {data + i * stride + j, height, width, stride};
  }
  Matrix top(Index height) const { return block(0, 0, height, cols); }
  Matrix left(Index width) const { return block(0, 0, rows, width); }
  Matrix middle_rows(Index first, Index height) const { return block(first, 0, height, cols); }
};

/// A matrix, or a vector as a row, for Eigen's expressions. They never see the padding.
using RowVector = Eigen::Array<double, 1, Eigen::Dynamic>;
using RowMajorArray = Eigen::Array<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

inline Eigen::Map<RowMajorArray, Eigen::Unaligned, Eigen::OuterStride<>> as_array(
    const Matrix<double>& m) {
  return {m.data, m.rows, m.cols, Eigen::OuterStride<>(m.stride)};
}
inline Eigen::Map<RowVector> as_vector(double* values, Index size) { return {values, size}; }
inline Eigen::Map<const RowVector> as_vector(const double* values, Index size) {
  return {values, size};
}

/// A (rows, cols) field of a record.
inline auto field_of(double* record, Index offset, Index rows, Index cols) {
  return as_array({record + offset, rows, cols, cols});
}

inline RowVector inverse_or_zero(const RowVector& values) {
  return (values > 0).select(values.inverse(), 0.0);
}

/// Applies a formula to each entry of padded vectors, of one problem or of one in each lane.
template <class T, class Formula, class... Numbers>
CANCOR_INLINE void for_each_entry(Index size, const Formula& formula, Numbers*... vectors) {
  for (Index j = 0; j < ceil_div(size, per_pack<T>); ++j) {
    formula(reinterpret_cast<std::conditional_t<std::is_const_v<Numbers>, const Pack, Pack>*>(
        vectors)[j]...);
  }
}

/// Runs task(i) for each row of a light pass over a matrix; on every thread if it is large, and
/// then it can be cancelled half way.
template <class T, class Function>
CANCOR_INLINE void for_each_row(const Matrix<T>& m, const Function& task) {
  constexpr Index share = 1 << 15;  // Values in one task.
  if (in_lanes<T> || m.rows * m.cols < 4 * share) {
    for (Index i = 0; i < m.rows; ++i) task(i);
    return;
  }
  const Index height = ceil_div(share, m.cols);
  run_in_parallel(ceil_div(m.rows, height), [task, height, rows = m.rows](Index band) {
    for (Index i = band * height; i < std::min(rows, (band + 1) * height); ++i) task(i);
  });
}

template <class T>
void fill_zero(const Matrix<T>& m) {
  for (Index i = 0; i < m.rows; ++i) std::fill_n(m.pack_row(i), m.packs(), Pack(0.0));
}

/// Uninitialised but for its padding.
template <class T = double>
Matrix<T> matrix(Arena& arena, Index rows, Index cols) {
  Index packs = ceil_div(cols, per_pack<T>);
  if (packs >= 16) packs |= 1;  // An odd stride spreads a column over the cache's sets.
  if (work_of(rows, packs) > 1e17) throw std::bad_alloc();
  const Matrix<T> m{reinterpret_cast<T*>(arena.take<Pack>(rows * packs)), rows, cols,
                    packs * per_pack<T>};
  if (cols % per_pack<T> != 0) {
    for_each_row(m, [m](Index i) { m.pack_row(i)[m.packs() - 1] = 0.0; });
  }
  return m;
}

template <class T = double>
Matrix<T> zeros(Arena& arena, Index rows, Index cols) {
  const auto m = matrix<T>(arena, rows, cols);
  for_each_row(m, [m](Index i) { fill_zero(m.middle_rows(i, 1)); });
  return m;
}

inline Matrix<double> identity(Arena& arena, Index size) {
  const auto m = zeros(arena, size, size);
  for (Index j = 0; j < size; ++j) m(j, j) = 1;
  return m;
}

/// A padded vector of zeros.
template <class T = double>
T* zero_vector(Arena& arena, Index size) {
  return zeros<T>(arena, 1, size).data;
}

template <class T>
void copy(const Matrix<T>& from, const Matrix<T>& to) {
  const Index packs = from.packs();
  for (Index i = 0; i < from.rows; ++i) {
    for (Index j = 0; j < packs; ++j) to.pack_row(i)[j] = from.pack_row(i)[j];
  }
}

template <class T>
Matrix<T> copied(Arena& arena, const Matrix<T>& from) {
  const auto to = matrix<T>(arena, from.rows, from.cols);
  for_each_row(to, [from, to](Index i) { copy(from.middle_rows(i, 1), to.middle_rows(i, 1)); });
  return to;
}

/// m(i, j) *= factors[j], for a padded vector of factors.
template <class T>
void scale_columns(const Matrix<T>& m, const T* factors) {
  const Pack* packs = reinterpret_cast<const Pack*>(factors);
  for (Index i = 0; i < m.rows; ++i) {
    for (Index j = 0; j < m.packs(); ++j) m.pack_row(i)[j] *= packs[j];
  }
}

template <class T>
void scale_row(const Matrix<T>& m, Index i, T factor) {
  for (Index j = 0; j < m.packs(); ++j) m.pack_row(i)[j] *= factor;
}

/// to += factor * from, for one row of each.
template <class T>
void add_row(const Matrix<T>& to, Index i, T factor, const Matrix<T>& from, Index k) {
  for (Index j = 0; j < to.packs(); ++j) to.pack_row(i)[j] += factor * from.pack_row(k)[j];
}

/// A plane rotation of rows i and k.
inline void rotate_rows(const Matrix<double>& m, Index i, Index k, double cosine, double sine) {
  for (Index j = 0; j < m.packs(); ++j) {
    const Pack first = m.pack_row(i)[j];
    const Pack second = m.pack_row(k)[j];
    m.pack_row(i)[j] = cosine * first - sine * second;
    m.pack_row(k)[j] = sine * first + cosine * second;
  }
}

/// The sum over the columns of a Pack: across the lanes for one problem, within them for many.
template <class T>
CANCOR_INLINE T sum_of_columns(Pack sums) {
  if constexpr (in_lanes<T>) {
    return sums;
  } else {
    return sum_of_lanes(sums);
  }
}

/// The inner product of two padded vectors, at least one of them with zero padding.
template <class T>
CANCOR_INLINE T dot(const T* a, const T* b, Index size) {
  Pack sum = 0.0;
  for (Index j = 0; j < ceil_div(size, per_pack<T>); ++j) {
    sum += reinterpret_cast<const Pack*>(a)[j] * reinterpret_cast<const Pack*>(b)[j];
  }
  return sum_of_columns<T>(sum);
}

inline double sum_of_squares(const Matrix<double>& m) {
  const Scratch scratch;
  double* squares = scratch->take<double>(m.rows);
  for_each_row(m, [m, squares](Index i) { squares[i] = dot(m.row(i), m.row(i), m.cols); });
  return std::accumulate(squares, squares + m.rows, 0.0);
}

/// out[j] = sum over i of a(i, j) b(i, j).
template <class T>
void column_dots(const Matrix<T>& a, const Matrix<T>& b, T* out) {
  Pack* sums = reinterpret_cast<Pack*>(out);
  const Index packs = a.packs();
  for (Index first = 0; first < std::max<Index>(a.rows, 1); first += 32) {
    const Index end = std::min(a.rows, first + 32);
    for (Index j = 0; j < packs; ++j) {
      Pack sum = first == 0 ? Pack(0.0) : sums[j];
      for (Index i = first; i < end; ++i) sum += a.pack_row(i)[j] * b.pack_row(i)[j];
      sums[j] = sum;
    }
  }
}

template <class T>
void transpose(const Matrix<T>& from, const Matrix<T>& to);

template <class T>
Matrix<T> transposed_copy(Arena& arena, const Matrix<T>& from) {
  const auto to = matrix<T>(arena, from.cols, from.rows);
  transpose(from, to);
  return to;
}

/// Completes a symmetric matrix of which the Packs on and below the diagonal are set.
template <class T>
void mirror_lower(const Matrix<T>& m);

/// One matrix for each lane. They may be unpadded, and may be the same.
using LaneSources = std::array<Matrix<double>, lanes>;

Matrix<Pack> gather(Arena& arena, const LaneSources& sources);

/// A copy of the matrix of one problem.
template <class T>
Matrix<double> matrix_in_lane(Arena& arena, const Matrix<T>& m, Index which) {
  const auto out = matrix(arena, m.rows, m.cols);
  for (Index i = 0; i < m.rows; ++i) {
    for (Index j = 0; j < m.cols; ++j) out(i, j) = lane(m(i, j), which);
  }
  return out;
}

/// Writes the first `size` values of lane l to targets[l], unless that is null.
void scatter(const Pack* values, Index size, const std::array<double*, lanes>& targets);

/// Copies between a padded matrix and one that may be unpadded and unaligned.
inline void copy_exactly(const Matrix<double>& from, const Matrix<double>& to) {
  for (Index i = 0; i < from.rows; ++i) {
    for (Index j = 0; j < from.cols; j += lanes) {
      const Index count = std::min(lanes, from.cols - j);
      Pack::load_first<double>(&from(i, j), count).store_first(&to(i, j), count);
    }
  }
}

/// A padded copy of dense row-major values.
inline Matrix<double> padded(Arena& arena, const double* values, Index rows, Index cols) {
  const auto out = matrix(arena, rows, cols);
  const Matrix<double> from{const_cast<double*>(values), rows, cols, cols};
  for_each_row(out, [&](Index i) { copy_exactly(from.middle_rows(i, 1), out.middle_rows(i, 1)); });
  return out;
}

}  // namespace cancor

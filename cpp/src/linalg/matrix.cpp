#include "linalg/matrix.hpp"

#include "runtime/parallel.hpp"

namespace cancor {
namespace {

/// Transposes the square of `from` whose corner is (i, j) into the square (j, i) of `to`.
template <class T>
CANCOR_INLINE void transpose_square(const Matrix<T>& from, const Matrix<T>& to, Index i, Index j) {
  if constexpr (in_lanes<T>) {
    to(j, i) = from(i, j);
  } else {
    Square square;
    CANCOR_UNROLL
    for (Index r = 0; r < lanes; ++r) {
      square.set(r, i + r < from.rows ? Pack::load(&from(i + r, j)) : Pack(0.0));
    }
    square.transpose();
    CANCOR_UNROLL
    for (Index r = 0; r < lanes; ++r) {
      if (j + r < from.cols) square[r].store(&to(j + r, i));
    }
  }
}

constexpr Index transposed_rows = 32;  // Rows that are transposed together.

}  // namespace

template <class T>
void transpose(const Matrix<T>& from, const Matrix<T>& to) {
  parallel_for(ceil_div(from.rows, transposed_rows), work_of(20, from.rows, from.cols),
               [&](Index task) {
                 const Index end = std::min(from.rows, (task + 1) * transposed_rows);
                 for (Index j = 0; j < from.cols; j += per_pack<T>) {
                   for (Index i = task * transposed_rows; i < end; i += per_pack<T>)
                     transpose_square(from, to, i, j);
                 }
               });
}

template <class T>
void mirror_lower(const Matrix<T>& m) {
  parallel_for(ceil_div(m.rows, transposed_rows), work_of(10, m.rows, m.rows), [&](Index task) {
    for (Index i = task * transposed_rows; i < std::min(m.rows, (task + 1) * transposed_rows);
         i += per_pack<T>) {
      for (Index j = 0; j < i; j += per_pack<T>) transpose_square(m, m, i, j);
    }
  });
}

Matrix<Pack> gather(Arena& arena, const LaneSources& sources) {
  const auto out = matrix<Pack>(arena, sources[0].rows, sources[0].cols);
  for (Index j = 0; j < out.cols; j += lanes) {
    const Index count = std::min(lanes, out.cols - j);
    for (Index i = 0; i < out.rows; ++i) {
      Square square;
      CANCOR_UNROLL
      for (Index l = 0; l < lanes; ++l) {
        square.set(l, Pack::load_first<double>(&sources[l](i, j), count));
      }
      square.transpose();
      CANCOR_UNROLL
      for (Index c = 0; c < lanes; ++c) {
        if (c < count) out(i, j + c) = square[c];
      }
    }
  }
  return out;
}

void scatter(const Pack* values, Index size, const std::array<double*, lanes>& targets) {
  for (Index j = 0; j < size; j += lanes) {
    const Index width = std::min(lanes, size - j);
    Square square;
    CANCOR_UNROLL
    for (Index c = 0; c < lanes; ++c) square.set(c, c < width ? values[j + c] : Pack(0.0));
    square.transpose();
    CANCOR_UNROLL
    for (Index l = 0; l < lanes; ++l) {
      if (targets[l] != nullptr) square[l].store_first(targets[l] + j, width);
    }
  }
}

template void transpose(const Matrix<double>&, const Matrix<double>&);
template void transpose(const Matrix<Pack>&, const Matrix<Pack>&);
template void mirror_lower(const Matrix<double>&);
template void mirror_lower(const Matrix<Pack>&);

}  // namespace cancor

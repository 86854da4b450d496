#include "linalg/svd.hpp"

#include <Eigen/SVD>
#include <numeric>
#include <stdexcept>

#include "runtime/parallel.hpp"

namespace cancor {
namespace {

using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Eigen::Map<RowMajor, 0, Eigen::OuterStride<>> as_eigen(const Matrix<double>& m) {
  return {m.data, m.rows, m.cols, Eigen::OuterStride<>(m.stride)};
}

Svd allocate(Arena& arena, const Matrix<double>& a) {
  const Index size = std::min(a.rows, a.cols);
  return {matrix(arena, a.rows, size), zero_vector(arena, size), matrix(arena, a.cols, size)};
}

}  // namespace

Svd svd(Arena& arena, const Matrix<double>& a) {
  const Svd out = allocate(arena, a);
  if (out.left.cols == 0) return out;
  const Eigen::MatrixXd dense = as_eigen(a);
  const Eigen::BDCSVD<Eigen::MatrixXd, Eigen::ComputeThinU | Eigen::ComputeThinV> result(dense);
  if (result.info() != Eigen::Success) throw std::runtime_error("the SVD did not converge");
  as_eigen(out.left) = result.matrixU();
  as_eigen(out.right) = result.matrixV();
  std::copy_n(result.singularValues().data(), out.left.cols, out.values);
  return out;
}

// One-sided Jacobi on the rows: a rotation of rows never mixes a large column into a small one.
Svd graded_svd(Arena& arena, const Matrix<double>& a) {
  const Svd out = allocate(arena, a);
  const Scratch scratch(arena);
  const auto rows = copied(scratch, a);
  const auto turns = zeros(scratch, a.rows, a.rows);
  double* squares = scratch->take<double>(a.rows);
  for (Index i = 0; i < a.rows; ++i) {
    turns(i, i) = 1;
    squares[i] = dot(rows.row(i), rows.row(i), a.cols);
  }
  const double tolerance = epsilon * sqrt(static_cast<double>(a.cols));
  bool changed = true;
  for (int sweep = 0; changed; ++sweep) {
    if (sweep == 200) throw std::runtime_error("the Jacobi SVD did not converge");
    changed = false;
    for (Index i = 0; i < a.rows; ++i) {
      checkpoint();
      for (Index k = i + 1; k < a.rows; ++k) {
        const double overlap = dot(rows.row(i), rows.row(k), a.cols);
        if (abs(overlap) <= tolerance * sqrt(squares[i]) * sqrt(squares[k])) continue;
        const double cotangent = (squares[k] - squares[i]) / (2 * overlap);
        const double tangent =
            std::copysign(1.0, cotangent) / (abs(cotangent) + std::hypot(1.0, cotangent));
        const double cosine = 1 / sqrt(1 + tangent * tangent);
        rotate_rows(rows, i, k, cosine, cosine * tangent);
        rotate_rows(turns, i, k, cosine, cosine * tangent);
        for (const Index r : {i, k}) squares[r] = dot(rows.row(r), rows.row(r), a.cols);
        changed = true;
      }
    }
  }
  Index* order = scratch->take<Index>(a.rows);
  std::iota(order, order + a.rows, 0);
  std::sort(order, order + a.rows, [&](Index i, Index k) { return squares[i] > squares[k]; });
  for (Index c = 0; c < a.rows; ++c) {
    out.values[c] = sqrt(squares[order[c]]);
    const double scale = inverse_root(squares[order[c]]);
    for (Index i = 0; i < a.rows; ++i) out.left(i, c) = turns(order[c], i);
    for (Index j = 0; j < a.cols; ++j) out.right(j, c) = rows(order[c], j) * scale;
  }
  return out;
}

}  // namespace cancor

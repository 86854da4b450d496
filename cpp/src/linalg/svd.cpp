// The eigenvectors of a a' separate the rows whose lengths are near the largest. Those are final.
// The others are made orthogonal to them and decomposed again, at their own scale.
#include "linalg/svd.hpp"

#include <Eigen/Householder>

#include "linalg/product.hpp"
#include "linalg/symmetric_eigen.hpp"

namespace cancor {
namespace {

/// Relative to the largest value; the square of anything less is out of range.
constexpr double negligible = 1e-150;

/// Turns the rows, and the left vectors with them, to the eigenvectors of their products.
void turn_to_eigenvectors(const Matrix<double>& rows, const Matrix<double>& left) {
  const Scratch scratch;
  const auto columns = transposed_copy(scratch, rows);
  const auto products = cross_product(scratch, columns, columns, {.result = Part::lower});
  double largest = std::numeric_limits<double>::min();
  for (Index i = 0; i < rows.rows; ++i) largest = max(largest, products(i, i));
  for (Index i = 0; i < rows.rows; ++i) scale_row(products.left(i + 1), i, 1 / largest);
  const auto vectors = symmetric_eigen(scratch, products, rows.rows, rows.rows).vectors;
  for (const auto& turned : {rows, left}) {
    multiply(turned, transposed(vectors), copied(scratch, turned));
  }
}

/// Takes out of the rows from `done` on what they hold of the unit rows before. Rounding leaves
/// eps of that, so it goes on until the part removed is small beside what remains. Returns the
/// length of that.
double separate(const Svd& parts, Index done) {
  const Scratch scratch;
  const Index count = parts.right.rows - done;
  const auto rest = parts.right.middle_rows(done, count);
  const auto finished = transposed_copy(scratch, parts.right.top(done));
  const auto shares = matrix(scratch, count, done);
  double* inverses = zero_vector(scratch, done);
  for (Index i = 0; i < done; ++i) inverses[i] = 1 / parts.values[i];
  for (;;) {
    multiply(shares, rest, finished);
    multiply(rest, shares, parts.right.top(done), {Update::subtract});
    const double removed = sqrt(sum_of_squares(shares));
    const double length = sqrt(sum_of_squares(rest));
    // To first order this was a rotation, which the left vectors undergo too.
    scale_columns(shares, inverses);
    const Scratch step;
    const auto before = copied(step, parts.left.middle_rows(done, count));
    multiply(parts.left.middle_rows(done, count), shares, parts.left.top(done), {Update::subtract});
    multiply(parts.left.top(done), transposed(shares), before, {Update::add});
    if (!(removed > 1e-3 * length && length > negligible * parts.values[0])) return length;
  }
}

}  // namespace

void finish_svd(const Svd& parts, double tolerance) {
  const Index size = parts.right.rows;
  // Rows of lengths s and t are orthogonal to eps largest^2 / (s t).
  const double level = std::clamp(sqrt(4 * epsilon / tolerance), 1e-4, 0.1);
  for (Index done = 0; done < size;) {
    const Index first = done;
    for (; done < size; ++done) {
      const double* row = parts.right.row(done);
      const double length = sqrt(dot(row, row, parts.right.cols));
      if (done > first && !(length > level * parts.values[first])) break;
      parts.values[done] = done == 0 ? length : min(length, parts.values[done - 1]);
      scale_row(parts.right, done, length > 0 ? 1 / length : 0);
    }
    if (done == size) return;
    const auto rest = parts.right.middle_rows(done, size - done);
    if (!(parts.values[0] > 0 && separate(parts, done) > negligible * parts.values[0])) {
      std::fill(parts.values + done, parts.values + size, 0.0);
      return fill_zero(rest);
    }
    turn_to_eigenvectors(rest, parts.left.middle_rows(done, rest.rows));
    checkpoint();
  }
}

Svd svd(Arena& arena, const Matrix<double>& a, double tolerance) {
  const Svd parts{identity(arena, a.rows), zero_vector(arena, a.rows), copied(arena, a)};
  turn_to_eigenvectors(parts.right, parts.left);
  finish_svd(parts, tolerance);
  return parts;
}

// With Householder's rows' = Q R, the later columns of Q.
void complete_rows(const Matrix<double>& rows, Index first) {
  const Scratch scratch;
  const Index size = rows.cols;
  const auto as_vector = [size](const Matrix<double>& m, Index i, Index start) {
    return Eigen::Map<Eigen::VectorXd>(m.row(i) + start, size - start);
  };
  const auto reflectors = copied(scratch, rows.top(first));
  double* factors = zero_vector(scratch, first);
  const auto reflect = [&](Index by, const Matrix<double>& targets, Index begin) {
    const auto tail = as_vector(reflectors, by, by + 1);
    for (Index i = begin; i < targets.rows; ++i) {
      const double step = factors[by] * (targets(i, by) + tail.dot(as_vector(targets, i, by + 1)));
      targets(i, by) -= step;
      as_vector(targets, i, by + 1) -= step * tail;
    }
    checkpoint();
  };
  for (Index i = 0; i < first; ++i) {
    double folded = 0;
    as_vector(reflectors, i, i).makeHouseholderInPlace(factors[i], folded);
    reflect(i, reflectors, i + 1);
  }
  fill_zero(rows.middle_rows(first, rows.rows - first));
  for (Index i = first; i < rows.rows; ++i) rows(i, i) = 1;
  for (Index by = first - 1; by >= 0; --by) reflect(by, rows, first);
}

}  // namespace cancor

#include "whitening/penalty.hpp"

namespace cancor {
namespace {

/// The rows that weights w are worth, whatever their units: (sum w)^2 / sum w^2.
double equivalent_rows(const Rows& rows) {
  if (rows.roots == nullptr || rows.copies) return rows.n;
  double squares = 0;
  for (Index i = 0; i < rows.count; ++i) {
    const double weight = rows.roots[i] * rows.roots[i];
    squares += weight * weight;
  }
  return rows.mass * rows.mass / squares;
}

}  // namespace

// With w the weights, the sum over i != j of the variances of r_ij is (F sum w - sum r_ij^2) /
// (n - 1), where F is the sum over rows of ((sum z^2)^2 - sum z^4)/w.
double shrinkage(const Reader& reader, const Columns<double>& columns, double square_sum) {
  const Index varying = columns.varying();
  if (varying < 2) return 0;
  const Reader unit = standardised(reader, columns);
  const Rows& rows = reader.rows;
  const Scratch scratch;
  const auto fourth = zeros(scratch, 1, 1);
  sum_over_rows(fourth, rows.count, work_of(rows.count, columns.size() + lanes, 30),
                [&](Index first, Index count, const Matrix<double>& sums) {
                  const Scratch local;
                  const auto buffer = matrix(local, count, std::min(columns.size(), band_cols));
                  auto powers = as_array(zeros(local, 2, count));
                  for (Index col = 0; col < columns.size(); col += band_cols) {
                    const auto block = buffer.left(std::min(band_cols, columns.size() - col));
                    unit.load(first, col / lanes, block);
                    powers.row(0) += as_array(block).square().rowwise().sum().transpose();
                    powers.row(1) += as_array(block).square().square().rowwise().sum().transpose();
                  }
                  for (Index i = 0; i < count; ++i) {
                    sums(0, 0) += (powers(0, i) * powers(0, i) - powers(1, i)) /
                                  std::pow(max(rows.root(first + i), 1e-150), 2);
                  }
                });
  const double correlated = square_sum - static_cast<double>(varying);
  const double freedom = max(equivalent_rows(rows) - 1, epsilon);
  const double uncertain = max((rows.mass * fourth(0, 0) - correlated) / freedom, 0.0);
  return uncertain >= correlated ? infinity : uncertain / (correlated - uncertain);
}

double shrinkage(const Reader& reader, const Covariances<double>& sums, int side) {
  const Scratch scratch;
  const auto gram = correlate_copy(scratch, sums, side);
  return shrinkage(reader, gram.columns, sum_of_squares(gram.products));
}

}  // namespace cancor

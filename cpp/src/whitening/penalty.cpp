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
                  const Index packs = columns.state.packs();
                  const Block buffer = panels(local, count, std::min(packs, band_cols / lanes));
                  const auto powers = zeros<Pack>(local, 2, count);
                  for (Index pack = 0; pack < packs; pack += buffer.packs) {
                    const Block block = buffer.columns(0, std::min(buffer.packs, packs - pack));
                    unit.load(first, pack, block);
                    for (Index j = 0; j < block.packs; ++j) {
                      for (Index i = 0; i < count; ++i) {
                        const Pack square = block(i, j) * block(i, j);
                        powers(0, i) += square;
                        powers(1, i) += square * square;
                      }
                    }
                  }
                  Pack total = 0.0;
                  for (Index i = 0; i < count; ++i) {
                    const Pack pairs = sum_of_lanes(powers(0, i)) * powers(0, i) - powers(1, i);
                    const double root =
                        rows.roots == nullptr ? 1 : max(rows.roots[first + i], 1e-150);
                    total += rows.roots == nullptr ? pairs : pairs / (root * root);
                  }
                  sums(0, 0) += sum_of_lanes(total);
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

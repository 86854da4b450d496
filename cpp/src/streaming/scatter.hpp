// Rows kept as their sums of products, which is fast but must stay well-conditioned.
#pragma once

#include <optional>

#include "linalg/basis.hpp"
#include "streaming/row_summary.hpp"

namespace cancor {

/// Where the sides lie among the columns of a summary, and the units that it is in.
struct Frame {
  std::array<Index, 2> cols;
  const double* factors;  ///< A summary's values are the data times these powers of two.

  Index start(int side) const { return side * round_up(cols[0], lanes); }
  Index width() const { return start(1) + cols[1]; }
  Matrix<double> part(const Matrix<double>& rows, int side) const {
    return rows.block(0, start(side), rows.rows, cols[side]);
  }
  Matrix<double> within(const Matrix<double>& products, int side) const {
    return part(products.middle_rows(start(side), cols[side]), side);
  }
};

struct Scatter {
  RowSummary portion;  ///< Its products are in the bases; its mean is of the columns themselves.
  Bases bases{};       ///< For the data's own units.
  double additions = 0;
  double cancellation = 1;  ///< By how much centring has magnified the latest rounding errors.
  double growth = 1;        ///< `SampleSize::error_growth` of the latest sums.
  double error = infinity;  ///< A bound on that of any correlation; it spares most checks.
};

/// Multiplies rows by one matrix of each basis, in place.
void change_basis(const Matrix<double>& rows, const Bases& bases, Matrix<double> Basis::* map,
                  const Frame& frame);

/// Triangular rows that have the scatter, in the columns themselves.
RowSummary as_rows(Arena& arena, const Scatter& scatter, const Frame& frame);

/// The scatter of triangular rows.
Scatter scatter_of(Arena& arena, const RowSummary& rows, const Bases& bases, const Frame& frame);

/// Adds rows that were summed in the same bases, if both sides then stay well-conditioned.
bool try_adding(Scatter& total, const Scatter& added, const Frame& frame);

/// The same rows in bases that leave both sides well-conditioned, if such can be found.
std::optional<Scatter> conditioned(Arena& arena, Scatter scatter, const Frame& frame,
                                   FunctionRef<Scatter(const Bases&)> sum_again);

/// What a column of U can be too short to matter at, relative to the square of its column of Z.
inline constexpr double negligible_square = 1e-20;

}  // namespace cancor

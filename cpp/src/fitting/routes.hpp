// The routes from a summary of the rows to a record, and the choice between them.
#pragma once

#include "fitting/decomposition.hpp"

namespace cancor {

/// A narrow problem after its first pass. `problem` is null where there are no rows to go back to.
struct Measured {
  Covariances<double> sums;
  const Problem* problem;
  /// How many independent directions of each side are known to be noise.
  std::array<Index, 2> proven_nulls{};
};

/// Measures the problem and sets its penalties.
Measured measure_problem(Arena& arena, Problem& problem, const Options& options);

/// The Cholesky route, which solves the generalised eigenproblem, for correlated sums. `sources`
/// holds the problem in each lane. Returns the problems for which it cannot show its accuracy.
template <class T>
MaskOf<T> solve_by_cholesky(Arena& arena, const Covariances<T>& sums,
                            const std::array<Columns<T>, 2>& columns,
                            std::span<const Measured* const> sources, const Options& options,
                            const Layout& layout, T* record);

/// The same for one problem; says whether it served.
inline bool solved_by_cholesky(Arena& arena, const Measured& measured, const BothColumns& columns,
                               const Options& options, const Layout& layout, double* record) {
  const Scratch scratch(arena);
  const std::array sources{&measured};
  return !solve_by_cholesky<double>(scratch, measured.sums, columns, sources, options, layout,
                                    record);
}

/// From the triangular factor of [Z_x Z_y], each side padded to whole Packs.
void solve_factor(Arena& arena, const Matrix<double>& factor, const BothColumns& columns,
                  const Facts<double>& facts, const Options& options, const Layout& layout,
                  double* record);

void solve_measured(Arena& arena, const Measured& measured, const Options& options,
                    const Layout& layout, double* record);

/// Solves a problem of any shape. `record` has room for `layout.size` values.
void solve(Arena& arena, Problem& problem, const Options& options, const Layout& layout,
           double* record);

}  // namespace cancor

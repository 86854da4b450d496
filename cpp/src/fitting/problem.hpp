// One problem, ready to be read: rows chosen, weights applied, confounds regressed out.
#pragma once

#include "cancor/layout.hpp"
#include "data/sample.hpp"
#include "stages/covariances.hpp"

namespace cancor {

struct Confounds {
  Reader reader;            ///< Standardised.
  Matrix<double> to_basis;  ///< (r, c): the confounds' basis is Z to_basis'.
};

struct Problem {
  std::array<Reader, 2> sides;
  Facts<double> facts;
  const Confounds* confounds = nullptr;
  const Covariances<double>* sums = nullptr;  ///< If they are known already.

  Covariances<double> measured(Arena& arena) {
    return sums == nullptr ? measure(arena, sides[0], &sides[1], facts) : *sums;
  }

  bool wide() const {
    return std::max(sides[0].table.cols, sides[1].table.cols) >= sides[0].rows.count;
  }
};

Problem open_problem(Arena& arena, const Sample& sample, bool drop_missing);

/// Readers of other rows that are shifted, and freed of confounds, as the problem's own were.
std::array<Reader, 2> read_like(Arena& arena, const Problem& problem, const Rows& rows);

/// Fills in the confounds' means and regression coefficients.
void write_confounds(const Problem& problem, const Layout& layout, double* record);

}  // namespace cancor

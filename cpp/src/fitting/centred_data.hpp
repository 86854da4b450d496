// One problem, ready to be read: rows chosen, weights applied, confounds regressed out.
#pragma once

#include "cancor/layout.hpp"
#include "views/views.hpp"
#include "whitening/whitener.hpp"

namespace cancor {

struct Confounds {
  Reader reader;            ///< Standardised.
  Matrix<double> to_basis;  ///< (r, c): the confounds' basis is Z to_basis'.
  /// The mean of Z, where the problem's rows are not those that it was centred on.
  const double* mean = nullptr;
};

struct CentredData {
  std::array<Reader, 2> sides;
  SampleSize<double> sample_size;
  const Confounds* confounds = nullptr;
  const Covariances<double>* sums = nullptr;  ///< If they are known already.
  /// The bases to measure in, if they have been chosen.
  std::optional<Bases> bases{};
  std::array<RankEvidence, 2> known{};  ///< What is known of the sides already.
  std::array<const KernelFeatures*, 2> kernels{};
  const Observations* sample = nullptr;  ///< As it is read, if it had views to fit.

  /// Chooses the bases from a few rows, unless there is no need.
  void foresee_bases(Arena& arena, const std::array<AccuracyNeed, 2>& demands);
  /// Chooses them again from the sums of all rows, and says whether that changed them.
  bool revise_bases(Arena& arena, const Covariances<double>& all,
                    const std::array<AccuracyNeed, 2>& demands);
  std::array<RankEvidence, 2> evidence() const;
  /// Without penalties.
  CrossProducts measured(Arena& arena);

  bool wide() const {
    return std::max(sides[0].table.cols, sides[1].table.cols) >= sides[0].rows.count;
  }
};

CentredData open_problem(Arena& arena, const Observations& sample, bool drop_missing);

/// Readers of other rows that are shifted, and freed of confounds, as the problem's own were.
std::array<Reader, 2> read_like(Arena& arena, const CentredData& problem, const Rows& rows);

/// Fills in the confounds' means and regression coefficients.
void write_confounds(const CentredData& problem, const Layout& layout, double* record);

}  // namespace cancor

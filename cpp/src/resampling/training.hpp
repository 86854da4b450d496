// The training rows of each fold, measured as the sums of all rows less those that it leaves out.
#pragma once

#include <optional>

#include "fitting/refit_confounds.hpp"
#include "fitting/routes.hpp"
#include "resampling/folds.hpp"

namespace cancor {

class Training {
 public:
  using Demands = FunctionRef<std::optional<std::array<AccuracyNeed, 2>>(const CentredData&)>;

  /// All folds are measured in the same bases, chosen for what will be demanded of the sides.
  Training(Arena& arena, const Observations& sample, const Folds& folds, Demands demands,
           bool may_subtract = true);

  /// A fold's problem: already measured, unless it is wide or subtraction would lose digits.
  CentredData open(Arena& arena, Index fold) const;
  /// The problem of all rows.
  CentredData open_all(Arena& arena) const;

  /// Of very many folds, listing the training rows would cost more than solving. This tries
  /// without them, and says whether the record is accurate.
  bool solve_from_sums(Index fold, const Options& options, const Layout& layout,
                       double* record) const;

 private:
  void measure_all(Arena& arena);
  Covariances<double> measure_part(Arena& arena, const Rows& rows) const;
  /// Where the folds leave out each row once, their sums make up the total. Says whether they did.
  bool measure_by_parts(Arena& arena);
  /// Finds what every fold may take for granted about a side.
  void gather_evidence(Arena& arena, int side);
  /// The problem less some rows. Its readers still have all of them.
  std::optional<CentredData> without(Arena& arena, Index fold, const Selection& left_out) const;
  BasisSums basis_sums_without(Arena& arena, const Rows& left_out) const;

  const Observations& sample_;
  const Folds& folds_;
  CentredData* whole_ = nullptr;  // Null where no fold can gain.
  Covariances<double> total_{};
  Covariances<double>* parts_ = nullptr;  // Of the rows that each fold leaves out, if kept.
};

}  // namespace cancor

// From a problem to its record: the whitener's offers are solved until one proves accurate.
#pragma once

#include "fitting/centred_data.hpp"

namespace cancor {

WhiteningGoal goal_of(const Options& options, const CrossProducts& measured);

/// What a fit will ask of each side. No answer where it takes no basis from the start: a named
/// solver is judged on the plain sums, and shrinkage is estimated from them.
std::optional<std::array<AccuracyNeed, 2>> demands_of(const Options& options,
                                                      const CentredData& problem, Index pairs);
inline constexpr AccuracyNeed tuning_demand{0, true, tuning_tolerance, true};

/// Measures a problem that is not wide, and sets its penalties.
CrossProducts measure_problem(Arena& arena, CentredData& problem, const Options& options,
                              Index pairs);

/// Says whether some whitening served, as one always does that has the rows or the whole input.
bool solve_whitened(Arena& arena, Whitener& whitener, const Layout& layout, double* record);

/// The same from the sums, under the solver of the options. A named one that falls short throws.
bool solve_measured(Arena& arena, const CrossProducts& measured, const Options& options,
                    const Layout& layout, double* record);

/// Solves a problem of any shape. `record` has room for `layout.size` values.
void solve(Arena& arena, CentredData& problem, const Options& options, const Layout& layout,
           double* record);

/// The axes of a problem of any shape. A wide one may lack those beyond the counts `most`, if not
/// 0.
Decomposition decompose(Arena& arena, CentredData& problem, const Options& options,
                        std::array<bool, 2> penalised, std::array<double, 2> most,
                        double tolerance);

}  // namespace cancor

// The rows that a resampling procedure may use, and the units in which it draws them.
#pragma once

#include "data/sample.hpp"

namespace cancor {

/// The sample less the rows that are dropped or weightless. Throws at any bad value, so that a
/// procedure fails before it starts.
Observations usable_sample(Arena& arena, const Data& data, const Options& options,
                           const Labels& groups, const char* caller);

/// The units that are resampled: groups of rows, or else single rows.
struct SamplingUnits {
  SamplingUnits(Arena& arena, const Observations& sample, const Labels& labels, const char* name);
  /// Stretches of about `length` rows.
  SamplingUnits(Arena& arena, Index rows, Index length);

  Index count = 0;
  Index margin = 0;  ///< Rows at the edge of a unit that depend on the next one.
  Index* of_row;     ///< For each row of the sample's selection.
};

/// Operations in one fit of the sample, roughly.
double fitting_work(const Observations& sample);

}  // namespace cancor

#pragma once

#include "cancor/resampling.hpp"
#include "data/sample.hpp"

namespace cancor {

/// The penalties that `tune`, with its defaults, picks within some rows of an outer plan.
Options with_tuned_penalties(const Sample& sample, Options options, const Resampling& outer);
/// Their held-out score.
double best_tuned_score(const Sample& sample, const Options& options, const Resampling& outer);

}  // namespace cancor

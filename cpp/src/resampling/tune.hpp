#pragma once

#include "cancor/resampling.hpp"
#include "data/sample.hpp"

namespace cancor {

/// The penalties that `tune`, with its defaults, picks within some rows of an outer plan.
Options with_tuned_penalties(const Sample& sample, Options options, const Resampling& outer);

}  // namespace cancor

// How alike the representations of the same rows are.
#pragma once

#include <vector>

#include "cancor/fit.hpp"

namespace cancor {

enum class Measure : std::uint8_t { svcca, cca, pwcca, cka };

/// Row-major (a, b). Without `b`, each of `a` is compared with each. Layers are numbered through
/// both lists in an error's `problem`.
CANCOR_API std::vector<double> similarity(std::span<const Table> a, std::span<const Table> b,
                                          Measure measure, const Execution& execution = {});

}  // namespace cancor

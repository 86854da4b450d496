// Sums of products for sides that fit in one Pack each: they stay in registers while rows are read.
#pragma once

#include "data/reader.hpp"

namespace cancor {

/// Whether `narrow_gram` can read this side.
bool is_narrow(const Reader& reader);

/// As `gram`, for two readers side by side. The second may be null.
Gram narrow_gram(Arena& arena, const Reader& first, const Reader* second);

}  // namespace cancor

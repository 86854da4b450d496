// Sides that many problems share: each is factorised once, and they meet in large products.
#pragma once

#include "fitting/bank.hpp"

namespace cancor {

/// Whether factorising the shared side once beats treating each problem alone.
bool sharing_pays(const Data& data, const Broadcast& shape, const Options& options, bool prepared);

/// Solves the batch. `prepared` holds Y's tables, or is null. Doubtful problems go to `batch`.
void solve_shared(const Data& data, const Broadcast& shape, const Bank* prepared,
                  const Batch& batch);

}  // namespace cancor

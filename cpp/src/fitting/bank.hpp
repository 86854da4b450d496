// Sides that many problems share: each is factorised once, and they meet in large products.
#pragma once

#include "fitting/batch.hpp"

namespace cancor {

/// Factorised tables of one shape. The scores of a group of them lie side by side in one matrix.
class Bank {
 public:
  struct Entry {
    Reader reader;
    Side<double> side;  ///< Its maps are padded with zeros to `width` rows.
    bool usable;        ///< False for bad input, which the ordinary route then reports.
  };

  Bank() = default;
  /// Factorises tables first ... first + count - 1, in row-major order of their own batch.
  Bank(Arena& arena, const Tables& tables, Index first, Index count, const Ridge& ridge);

  static Index group_size_for(Index width) { return width <= widest_in_lanes ? lanes : 1; }

  Index width = 0;
  Index group_size = 1;
  Entry* entries = nullptr;
  Matrix<double>* groups = nullptr;
};

/// Whether factorising the shared side once beats treating each problem alone.
bool sharing_pays(const Data& data, const Broadcast& shape, const Options& options, bool prepared);

/// Solves the batch. `prepared` holds Y's tables, or is null. Doubtful problems go to `batch`.
void solve_shared(const Data& data, const Broadcast& shape, const Bank* prepared,
                  const Batch& batch);

}  // namespace cancor

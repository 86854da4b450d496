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

  /// Beyond this, sides cost more to move into lanes than they gain there.
  static constexpr Index widest_grouped = 40;
  static Index group_size_for(Index width) { return width <= widest_grouped ? lanes : 1; }

  Index width = 0;
  Index group_size = 1;
  Entry* entries = nullptr;
  Matrix<double>* groups = nullptr;
};

}  // namespace cancor

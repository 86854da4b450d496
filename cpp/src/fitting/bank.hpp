#pragma once

#include "fitting/batch.hpp"

namespace cancor {

/// Factorised tables of one shape. The scores of a group of them lie side by side in one set of
/// panels.
class Bank {
 public:
  struct Entry {
    Reader reader;
    WhitenedView<double> side;  ///< Its maps are padded with zeros to `width` rows.
    bool usable;                ///< False for bad input, which the ordinary route then reports.
  };

  Bank() = default;
  /// Factorises tables first ... first + count - 1, in row-major order of their own batch.
  /// Where `later_work` will wake the threads anyway, even a little of this is shared among them.
  Bank(Arena& arena, const Tables& tables, Index first, Index count, const Ridge& ridge,
       Index per_group, double later_work = 0);

  static Index width_of(const Tables& tables) { return std::min(tables.cols, tables.rows); }
  /// The group size for tables that many others will meet.
  static Index group_size_for(const Tables& tables) { return width_of(tables) <= 40 ? lanes : 1; }

  Index width = 0;
  Index group_size = 1;
  Entry* entries = nullptr;
  Block* groups = nullptr;
};

}  // namespace cancor

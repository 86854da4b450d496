// One or two readers as a single stream of rows.
#pragma once

#include "data/reader.hpp"
#include "linalg/basis.hpp"

namespace cancor {

/// The second reader may be null.
class SideBySide {
 public:
  SideBySide(const Reader& first, const Reader* second) : first_(first), second_(second) {}

  void operator()(Index first_row, Index first_pack, const Block& out) const;
  Index operator()(Index first_row, Index count, std::uintptr_t* lines, Index room) const;
  RowStream stream() const {
    return {first_.rows.count,
            {first_.table.cols, second_ == nullptr ? 0 : second_->table.cols},
            *this,
            *this};
  }
  /// The sums of products of the stream, with each side in its basis.
  Gram summed(Arena& arena, const Bases& bases) const;

 private:
  const Reader& first_;
  const Reader* second_;
};

}  // namespace cancor

#pragma once

#include <numeric>

#include "cancor/error.hpp"
#include "data/sample.hpp"
#include "runtime/message.hpp"

namespace cancor {

/// Positions within a selection of rows, sorted by label and otherwise in their own order.
class Groups {
 public:
  Groups(Arena& arena, const Labels& labels, const Selection& rows, Index all_rows,
         const char* name)
      : count_(labels.count),
        starts_(arena.filled<Index>(labels.count + 2, 0)),
        members_(arena.take<Index>(rows.count)) {
    if (std::ssize(labels.codes) != all_rows) {
      throw Error(message(name, " has ", labels.codes.size(), " labels but X has ", all_rows,
                          " rows; give one label for each row"));
    }
    for (Index i = 0; i < rows.count; ++i) {
      const Index code = labels.codes[rows.source(i)];
      if (code < 0 || code >= count_) {
        throw Error(message(name, " has a label out of range at row ", rows.source(i)));
      }
      ++starts_[code + 2];
    }
    std::partial_sum(starts_, starts_ + count_ + 2, starts_);
    for (Index i = 0; i < rows.count; ++i) {
      members_[starts_[labels.codes[rows.source(i)] + 1]++] = i;
    }
  }

  Index count() const { return count_; }
  Selection operator[](Index group) const {
    return {starts_[group + 1] - starts_[group], members_ + starts_[group]};
  }

 private:
  Index count_;
  Index* starts_;
  Index* members_;
};

}  // namespace cancor

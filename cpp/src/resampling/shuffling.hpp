// Orders of rows, and the changed copies of a sample that a permutation test needs.
#pragma once

#include <optional>

#include "cancor/resampling.hpp"
#include "data/groups.hpp"
#include "resampling/complement.hpp"
#include "resampling/units.hpp"
#include "runtime/random.hpp"
#include "summary/columns.hpp"

namespace cancor {

/// Shuffles coordinates within their blocks, and flips the signs of contrasts.
class Shuffler {
 public:
  Shuffler(Arena& arena, const Observations& sample, const Complement& complement,
           const Resampling& plan)
      : count_(complement.kept().count), seed_(plan.seed), flips_(complement.contrasts()) {
    if (plan.groups.count == 0) return;
    blocks_.emplace(arena, plan.groups, sample.rows.at(arena, complement.kept()),
                    sample.sides[0].rows, "blocks");
  }

  /// The rows that orders pick from: the coordinates, followed by any flipped ones.
  Matrix<double> source(Arena& arena, const Matrix<double>& coordinates) const {
    if (!flips_) return coordinates;
    const auto both = zeros(arena, 2 * count_, coordinates.cols);
    copy(coordinates, both.top(count_));
    for (Index i = 0; i < count_; ++i) add_row(both, count_ + i, -1.0, coordinates, i);
    return both;
  }

  /// Permutation 0 is the identity.
  const Index* order(Arena& arena, Index permutation) const {
    Index* out = arena.take<Index>(count_);
    std::iota(out, out + count_, 0);
    if (permutation == 0) return out;
    Random random(seed_, permutation);
    if (!blocks_) random.shuffle(out, count_);
    for (Index b = 0; blocks_ && b < blocks_->count(); ++b) {
      const Selection members = (*blocks_)[b];
      for (Index i = members.count - 1; i > 0; --i) {
        std::swap(out[members.index[i]], out[members.index[random.below(i + 1)]]);
      }
    }
    for (Index i = 0; flips_ && i < count_; ++i) out[i] += count_ * random.below(2);
    return out;
  }

 private:
  Index count_;
  std::uint64_t seed_;
  bool flips_;
  std::optional<Groups> blocks_;
};

/// The reader's rows, centred, in the data's own units.
Matrix<double> residuals_of(Arena& arena, const Reader& reader, const Columns<double>& columns);

/// The sample with Y replaced by `values`, which has a row for each selected one.
Observations with_y(Arena& arena, Observations sample, const Matrix<double>& values);

/// The sample with every block's mean made the same.
Observations centred_within(Arena& arena, Observations sample, const SamplingUnits& blocks);

}  // namespace cancor

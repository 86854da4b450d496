#include "resampling/folds.hpp"

#include "runtime/parallel.hpp"
#include "runtime/random.hpp"

namespace cancor {

namespace {

/// The memory, up to a quarter of the rows. That gives way, down to an eighth, where it would leave
/// few rows for columns that need no penalty.
Index gap_of(const Observations& sample, Index folds, Index memory) {
  const Index n = sample.rows.count;
  const Index rest = n - ceil_div(n, folds);
  const Index cols = sample.sides[0].cols + sample.sides[1].cols + sample.confounds.cols;
  const Index room = cols < rest - n / 4 ? (rest - 2 * cols) / 2 : (rest - fewest_held_out) / 2;
  return std::max<Index>(std::min(memory, std::clamp(room, n / 8, n / 4)), 1);
}

}  // namespace

Selection all_but(Arena& arena, const Selection& positions, Index count) {
  Index* index = arena.take<Index>(count - positions.count);
  for (Index i = 0, next = 0; i < count; ++i) {
    if (next < positions.count && positions.index[next] == i) {
      ++next;
    } else {
      index[i - next] = i;
    }
  }
  return {count - positions.count, index};
}

Folds::Folds(Arena& arena, const Observations& sample, const Resampling& plan)
    : sample_(sample), splits_(plan.splits), count_(std::ssize(plan.splits)), groups_(plan.groups) {
  const SamplingUnits units(arena, sample, plan.groups, "groups");  // Which checks the labels.
  if (count_ > 0) {
    check_splits(arena);
  } else {
    deal_rows(arena, units, plan);
  }
}

void Folds::check_splits(Arena& arena) {
  const Index all_rows = sample_.sides[0].rows;
  usable_ = arena.filled(all_rows, false);
  parallel_for(count_, work_of(100, count_, all_rows), [&](Index fold) {
    const auto& [train, test] = splits_[fold];
    if (train.size() < 2 || test.empty()) {
      throw Error(message("cv: fold ", fold, " needs at least 2 training rows and 1 test row"));
    }
    const auto checked = [&](Index row) {
      if (row >= 0 && row < all_rows) return row;
      throw Error(
          message("cv: fold ", fold, " names row ", row, ", but there are ", all_rows, " rows"));
    };
    const Scratch scratch;
    bool* trained = scratch->filled(all_rows, false);
    for (const Index row : train) trained[checked(row)] = true;
    for (const Index row : test) {
      if (!trained[checked(row)]) continue;
      throw Error(message("cv: fold ", fold, " has row ", row,
                          " among both its training and its test rows"));
    }
  });
  for (Index i = 0; i < sample_.rows.count; ++i) usable_[sample_.rows.source(i)] = true;
}

// In a random order, each unit joins the fold that has the fewest rows so far. A series is cut
// into stretches instead.
void Folds::deal_rows(Arena& arena, const SamplingUnits& units, const Resampling& plan) {
  const Index n = sample_.rows.count;
  count_ = plan.folds == 0 ? units.count : plan.folds;
  if (count_ < 2 || count_ > units.count) {
    throw Error(message("cv asks for ", count_,
                        " folds, but there must be at least 2, and at most the number of ",
                        plan.groups.count > 0 ? "groups, " : "rows, ", units.count));
  }
  Index* fold_of_row = units.of_row;
  if (plan.memory > 0 && plan.groups.count == 0) {
    gap_ = gap_of(sample_, count_, plan.memory);
    for (Index i = 0; i < n; ++i) fold_of_row[i] = i * count_ / n;
  } else if (plan.folds != 0) {
    const Scratch scratch(arena);
    Index* sizes = arena.filled<Index>(units.count, 0);
    for (Index i = 0; i < n; ++i) ++sizes[units.of_row[i]];
    Index* order = arena.take<Index>(units.count);
    std::iota(order, order + units.count, 0);
    Random(plan.fold_seed, -1).shuffle(order, units.count);
    Index* fold_of_unit = arena.take<Index>(units.count);
    Index* loads = arena.filled<Index>(count_, 0);
    for (Index i = 0, turn = 0; i < units.count; ++i, turn = turn + 1 < count_ ? turn + 1 : 0) {
      if (plan.groups.count == 0) {
        fold_of_unit[order[i]] = turn;
        continue;
      }
      const Index fold = i < count_ ? i : std::min_element(loads, loads + count_) - loads;
      fold_of_unit[order[i]] = fold;
      loads[fold] += sizes[order[i]];
    }
    for (Index i = 0; i < n; ++i) fold_of_row[i] = fold_of_unit[units.of_row[i]];
  }
  dealt_.emplace(arena, Labels{{fold_of_row, static_cast<std::size_t>(n)}, count_}, Selection{n}, n,
                 "cv");
}

Selection Folds::with_gap(Arena& arena, const Selection& test) const {
  if (gap_ == 0) return test;
  const Index first = std::max<Index>(test.index[0] - gap_, 0);
  const Index count = std::min(test.index[0] + test.count + gap_, sample_.rows.count) - first;
  Index* index = arena.take<Index>(count);
  std::iota(index, index + count, first);
  return {count, index};
}

Observations Folds::at_positions(Arena& arena, const Selection& positions) const {
  Observations out = sample_;
  out.rows = sample_.rows.at(arena, positions);
  return out;
}

Observations Folds::usable_among(Arena& arena, std::span<const Index> rows) const {
  Index* index = arena.take<Index>(std::ssize(rows));
  const Index* end = std::ranges::copy_if(rows, index, [&](Index row) { return usable_[row]; }).out;
  Observations out = sample_;
  out.rows = {end - index, index};
  return out;
}

Observations Folds::train(Arena& arena, Index fold) const {
  if (!dealt_) return usable_among(arena, splits_[fold].train);
  return at_positions(arena, all_but(arena, with_gap(arena, (*dealt_)[fold]), sample_.rows.count));
}

Observations Folds::test(Arena& arena, Index fold) const {
  return dealt_ ? at_positions(arena, (*dealt_)[fold]) : usable_among(arena, splits_[fold].test);
}

std::optional<Selection> Folds::left_out(Arena& arena, Index fold) const {
  const Index n = sample_.rows.count;
  const auto worth_it = [n](Index count) { return count > 0 && 5 * count <= 3 * n; };
  if (dealt_) {
    const Selection positions = with_gap(arena, (*dealt_)[fold]);
    return worth_it(positions.count) ? std::optional(positions) : std::nullopt;
  }
  const auto& train = splits_[fold].train;
  const Index count = n - std::ranges::count_if(train, [&](Index row) { return usable_[row]; });
  if (!worth_it(count)) return std::nullopt;
  Index* index = arena.take<Index>(count + 1);
  const Scratch scratch(arena);
  bool* trained = arena.filled(sample_.sides[0].rows, false);
  for (const Index row : train) trained[row] = true;
  Index found = 0;
  for (Index i = 0; i < n && found <= count; ++i) {
    if (!trained[sample_.rows.source(i)]) index[found++] = i;
  }
  return found == count ? std::optional(Selection{count, index}) : std::nullopt;
}

bool Folds::holds_out_few_groups(Index fold) const {
  if (groups_.count == 0) return false;
  const Scratch scratch;
  const Selection rows = test(scratch, fold).rows;
  std::array<Index, fewest_held_out> held{};
  Index count = 0;
  const auto is_held = [&](Index row) {
    return std::count(held.begin(), held.begin() + count, groups_.codes[row]) > 0;
  };
  for (Index i = 0; i < rows.count && count < fewest_held_out; ++i) {
    if (!is_held(rows.source(i))) held[count++] = groups_.codes[rows.source(i)];
  }
  const auto is_trained_on = [&](Index row) { return usable_[row] && is_held(row); };
  return count < fewest_held_out &&
         (dealt_ || std::ranges::none_of(splits_[fold].train, is_trained_on));
}

void Folds::for_each(double work_each, FunctionRef<void(Index, Arena&)> task, Index first,
                     Index most) const {
  const Index count = std::min(most, count_ - first);
  parallel_over_problems(count, work_of(count, work_each), [&](Index i) {
    const Index fold = first + i;
    try {
      const Scratch scratch;
      task(fold, scratch);
    } catch (Error& error) {
      error.prefix(message("in the training rows of fold ", fold, ": "));
      throw;
    }
  });
}

Resampling inner_plan(Arena& arena, const Observations& sample, const Resampling& outer) {
  Resampling plan{.fold_seed = outer.fold_seed,
                  .groups = outer.groups,
                  .memory = outer.memory,
                  .over = outer.over,
                  .tuned_sides = outer.tuned_sides};
  plan.folds = std::min(plan.folds, SamplingUnits(arena, sample, outer.groups, "groups").count);
  return plan;
}

}  // namespace cancor

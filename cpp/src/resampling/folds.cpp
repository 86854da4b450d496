#include "resampling/folds.hpp"

#include "resampling/random.hpp"
#include "runtime/parallel.hpp"

namespace cancor {

Sample usable_sample(Arena& arena, const Data& data, const Options& options, const char* caller) {
  Sample sample = single_sample(data, caller);
  sample.rows = select_rows(arena, sample, options.drop_missing);
  require_two_rows(static_cast<double>(sample.rows.count));
  for (const auto& [table, name] :
       {std::pair{sample.sides[0], "X"}, {sample.sides[1], "Y"}, {sample.confounds, "confounds"}}) {
    if (table.cols == 0) continue;
    const Scratch scratch(arena);
    const auto count = static_cast<double>(sample.rows.count);
    Reader reader(scratch, table, {sample.rows, nullptr, count, count}, name);
    reader.guess_shift();
    reader.settle();
  }
  return sample;
}

Units::Units(Arena& arena, const Sample& sample, const Labels& labels, const char* name)
    : of_row(arena.take<Index>(sample.rows.count)) {
  if (labels.count == 0) {
    count = sample.rows.count;
    std::iota(of_row, of_row + count, 0);
    return;
  }
  const Scratch scratch(arena);
  const Groups groups(scratch, labels, sample.rows, sample.sides[0].rows, name);
  for (Index g = 0; g < groups.count(); ++g) {
    for (Index i = 0; i < groups[g].count; ++i) of_row[groups[g].index[i]] = count;
    count += groups[g].count > 0;
  }
}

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

Folds::Folds(Arena& arena, const Sample& sample, const Resampling& plan)
    : sample_(sample), splits_(plan.splits), count_(std::ssize(plan.splits)) {
  if (count_ > 0) {
    check_splits(arena);
  } else {
    deal_rows(arena, plan);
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

// In a random order, each unit joins the fold that has the fewest rows so far.
void Folds::deal_rows(Arena& arena, const Resampling& plan) {
  const Index n = sample_.rows.count;
  const Units units(arena, sample_, plan.groups, "groups");
  count_ = plan.folds == 0 ? units.count : plan.folds;
  if (count_ < 2 || count_ > units.count) {
    throw Error(message("cv asks for ", count_,
                        " folds, but there must be at least 2, and at most the number of ",
                        plan.groups.count > 0 ? "groups, " : "rows, ", units.count));
  }
  Index* fold_of_row = units.of_row;
  if (plan.folds != 0) {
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

Sample Folds::at_positions(Arena& arena, const Selection& positions) const {
  Sample out = sample_;
  out.rows = sample_.rows.at(arena, positions);
  return out;
}

Sample Folds::usable_among(Arena& arena, std::span<const Index> rows) const {
  Index* index = arena.take<Index>(std::ssize(rows));
  const Index* end = std::ranges::copy_if(rows, index, [&](Index row) { return usable_[row]; }).out;
  Sample out = sample_;
  out.rows = {end - index, index};
  return out;
}

Sample Folds::train(Arena& arena, Index fold) const {
  if (!dealt_) return usable_among(arena, splits_[fold].train);
  return at_positions(arena, all_but(arena, (*dealt_)[fold], sample_.rows.count));
}

Sample Folds::test(Arena& arena, Index fold) const {
  return dealt_ ? at_positions(arena, (*dealt_)[fold]) : usable_among(arena, splits_[fold].test);
}

std::optional<Selection> Folds::left_out(Arena& arena, Index fold) const {
  const Index n = sample_.rows.count;
  const auto worth_it = [n](Index count) { return count > 0 && 5 * count <= 3 * n; };
  if (dealt_)
    return worth_it((*dealt_)[fold].count) ? std::optional((*dealt_)[fold]) : std::nullopt;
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

void Folds::for_each(double work_each, FunctionRef<void(Index, Arena&)> task) const {
  parallel_over_problems(count_, work_of(count_, work_each), [&](Index fold) {
    try {
      const Scratch scratch;
      task(fold, scratch);
    } catch (Error& error) {
      error.prefix(message("in the training rows of fold ", fold, ": "));
      throw;
    }
  });
}

Resampling inner_plan(Arena& arena, const Sample& sample, const Resampling& outer) {
  Resampling plan{.fold_seed = outer.fold_seed, .groups = outer.groups};
  plan.folds = std::min(plan.folds, Units(arena, sample, outer.groups, "groups").count);
  return plan;
}

void HeldOut::record(Index fold, Index rows, const PairedSums& sums) {
  sizes_[fold] = rows;
  for (Index pair = 0; pair < pairs_; ++pair) {
    values_[fold * pairs_ + pair] = {sums.correlation(pair), sums.products(pair)};
  }
}

bool HeldOut::pooled() const { return std::ranges::min(sizes_) < fewest_rows; }

double HeldOut::in_fold(Index fold, Index pair) const {
  return sizes_[fold] < fewest_rows ? not_a_number : values_[fold * pairs_ + pair].correlation;
}

// Pooled scores keep their training centres. A fold's two scores change sign together, so these
// sums are the same however signs are aligned, and no alignment can leak a held-out row.
double HeldOut::overall(Index pair) const {
  double total = 0;
  double defined = 0;  // A fold without a case of a rare outcome has no correlation.
  std::array<double, 3> products{};
  for (Index fold = 0; fold < std::ssize(sizes_); ++fold) {
    const Value& value = values_[fold * pairs_ + pair];
    if (!std::isnan(value.correlation)) {
      total += value.correlation;
      ++defined;
    }
    for (const int i : {0, 1, 2}) products[i] += value.products[i];
  }
  return pooled() || defined == 0 ? correlation_from(products[0], products[1], products[2])
                                  : total / defined;
}

}  // namespace cancor

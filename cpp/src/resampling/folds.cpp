#include "resampling/folds.hpp"

#include "data/groups.hpp"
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

Folds::Folds(Arena& arena, const Sample& sample, const Resampling& plan)
    : sample_(sample), splits_(plan.splits), count_(std::ssize(plan.splits)) {
  const Index all_rows = sample.sides[0].rows;
  if (count_ > 0) {
    usable_ = arena.filled(all_rows, false);
    for (Index fold = 0; fold < count_; ++fold) {
      const auto& [train, test] = splits_[fold];
      if (train.size() < 2 || test.empty()) {
        throw Error(message("cv: fold ", fold, " needs at least 2 training rows and 1 test row"));
      }
      for (const auto rows : {train, test}) {
        for (const Index row : rows) {
          if (row < 0 || row >= all_rows) {
            throw Error(message("cv: fold ", fold, " names row ", row, ", but there are ", all_rows,
                                " rows"));
          }
        }
      }
      for (const Index row : train) usable_[row] = true;
      for (const Index row : test) {
        if (usable_[row]) {
          throw Error(message("cv: fold ", fold, " has row ", row,
                              " among both its training and its test rows"));
        }
      }
      for (const Index row : train) usable_[row] = false;
    }
    for (Index i = 0; i < sample.rows.count; ++i) usable_[sample.rows.source(i)] = true;
    return;
  }

  const Units units(arena, sample, plan.groups, "groups");
  count_ = plan.folds == 0 ? units.count : plan.folds;
  if (count_ < 2 || count_ > units.count) {
    throw Error(message("cv asks for ", count_,
                        " folds, but there must be at least 2, and at most the number of ",
                        plan.groups.count > 0 ? "groups, " : "rows, ", units.count));
  }
  // In a random order, each unit joins the fold that has the fewest rows so far.
  const Scratch scratch(arena);
  Index* sizes = arena.filled<Index>(units.count, 0);
  for (Index i = 0; i < sample.rows.count; ++i) ++sizes[units.of_row[i]];
  Index* order = arena.take<Index>(units.count);
  std::iota(order, order + units.count, 0);
  if (plan.folds != 0) Random(plan.fold_seed, -1).shuffle(order, units.count);
  Index* fold_of_unit = arena.take<Index>(units.count);
  Index* loads = arena.filled<Index>(count_, 0);
  for (Index i = 0; i < units.count; ++i) {
    const Index fold = i < count_ || plan.groups.count == 0
                           ? i % count_
                           : std::min_element(loads, loads + count_) - loads;
    fold_of_unit[order[i]] = fold;
    loads[fold] += sizes[order[i]];
  }
  fold_of_row_ = units.of_row;
  for (Index i = 0; i < sample.rows.count; ++i) fold_of_row_[i] = fold_of_unit[units.of_row[i]];
}

Sample Folds::part(Arena& arena, Index fold, bool held_out) const {
  Sample out = sample_;
  Index count = 0;
  Index* index = nullptr;
  if (splits_.empty()) {
    index = arena.take<Index>(sample_.rows.count);
    for (Index i = 0; i < sample_.rows.count; ++i) {
      index[count] = sample_.rows.source(i);
      count += (fold_of_row_[i] == fold) == held_out;
    }
  } else {
    const auto rows = held_out ? splits_[fold].test : splits_[fold].train;
    index = arena.take<Index>(std::ssize(rows));
    count = std::copy_if(rows.begin(), rows.end(), index, [&](Index row) { return usable_[row]; }) -
            index;
  }
  out.rows = {count, index};
  return out;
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

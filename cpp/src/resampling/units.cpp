#include "resampling/units.hpp"

#include "data/groups.hpp"
#include "views/views.hpp"

namespace cancor {

Observations usable_sample(Arena& arena, const Data& data, const Options& options,
                           const Labels& groups, const char* caller) {
  check_sets(data, options);
  if (options.window != 0) throw Error(message(caller, " takes no window"));
  Observations sample =
      with_fixed_views(arena, single_sample(data, caller), data.further, options, groups);
  sample.rows = select_rows(arena, sample, options.drop_missing);
  require_two_rows(static_cast<double>(sample.rows.count));
  for (const auto& [table, name] :
       {std::pair{sample.sides[0], "X"}, {sample.sides[1], "Y"}, {sample.confounds, "confounds"}}) {
    if (table.cols == 0 || options.fill_missing) continue;
    const Scratch scratch(arena);
    const auto count = static_cast<double>(sample.rows.count);
    Reader reader(scratch, table, {sample.rows, nullptr, count, count}, name);
    reader.guess_shift();
    reader.settle();
  }
  return sample;
}

SamplingUnits::SamplingUnits(Arena& arena, const Observations& sample, const Labels& labels,
                             const char* name)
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

SamplingUnits::SamplingUnits(Arena& arena, Index rows, Index length)
    : count(rows / length), margin(length / 4), of_row(arena.take<Index>(rows)) {
  for (Index i = 0; i < rows; ++i) of_row[i] = i * count / rows;
}

double fitting_work(const Observations& sample) {
  const double cols = work_of(sample.sides[0].cols + sample.sides[1].cols + lanes);
  const double rank = min(cols, work_of(sample.rows.count));
  return 1e5 + work_of(sample.rows.count, cols, rank + 60) + 10 * rank * rank * rank;
}

}  // namespace cancor

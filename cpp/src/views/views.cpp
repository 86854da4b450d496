#include "views/views.hpp"

#include "data/groups.hpp"
#include "data/lagged.hpp"
#include "views/columns.hpp"

namespace cancor {
namespace {

Table lagged_in(Arena& arena, const Table& table, const Features& features, Succession order) {
  if (features.lags.empty()) return table;
  return arena.filled(1, Lagged(table, features.lags, order))
      ->table(table.rows, table.cols * std::ssize(features.lags));
}

}  // namespace

Table lagged(Arena& arena, const Table& table, const Features& features) {
  return lagged_in(arena, table, features, {});
}

std::array<Index, 2> rows_lacking_lags(const Features& features) {
  std::array<Index, 2> ends{};
  for (const Index lag : features.lags) ends = {std::max(ends[0], lag), std::max(ends[1], -lag)};
  return ends;
}

std::array<Index, 2> rows_lacking_lags(const Options& options) {
  const auto x = rows_lacking_lags(options.features[0]);
  const auto y = rows_lacking_lags(options.features[1]);
  return {std::max(x[0], y[0]), std::max(x[1], y[1])};
}

Observations with_fixed_views(Arena& arena, Observations sample, std::span<const Table> further,
                              const Options& options, const Labels& groups) {
  if (options.fill_missing || has_kernel(options)) sample.unfitted = &options;
  sample.sides[1] = joined(arena, sample.sides[1], further);
  if (!has_lags(options)) return sample;
  const Index n = sample.rows.count;
  const auto [before, after] = rows_lacking_lags(options);
  Index* kept = arena.take<Index>(n);
  Succession order;
  if (groups.count == 0) {
    sample.rows = {std::max<Index>(n - before - after, 0), kept};
    std::iota(kept, kept + sample.rows.count, before);
  } else {
    const Groups members(arena, groups, sample.rows, n, "groups");
    Index* places = arena.take<Index>(n);
    sample.rows = {0, kept};
    for (Index g = 0, place = 0; g < members.count(); ++g) {
      const Selection own = members[g];
      for (Index i = 0; i < own.count; ++i) {
        places[own.index[i]] = place++;
        if (i >= before && i < own.count - after) kept[sample.rows.count++] = own.index[i];
        if (own.index[i] != own.index[0] + i) order = {members[0].index, places};
      }
    }
    std::sort(kept, kept + sample.rows.count);
  }
  if (sample.rows.count < 2) {
    throw Error(message("lags span ", before + after + 1,
                        " rows, which leaves under 2 rows that have them all",
                        groups.count > 0 ? " within their groups" : "", "; use shorter lags"));
  }
  for (const int s : {0, 1})
    sample.sides[s] = lagged_in(arena, sample.sides[s], options.features[s], order);
  return sample;
}

Observations with_fitted_views(Arena& arena, Observations sample, const Rows& rows,
                               std::array<const KernelFeatures*, 2>* kernels) {
  if (sample.unfitted == nullptr) return sample;
  const Options& options = *std::exchange(sample.unfitted, nullptr);
  for (Table* table : {&sample.sides.front(), &sample.sides.back(), &sample.confounds}) {
    if (options.fill_missing && table->cols > 0)
      *table = filled(arena, *table, means_of_present(arena, *table, rows));
  }
  for (const int s : {0, 1}) {
    if (options.features[s].kernel == Kernel::none) continue;
    Table& table = sample.sides[s];
    const auto* features = arena.made(
        [&] { return KernelFeatures(arena, table, side_names[s], rows, options.features[s]); });
    if (kernels != nullptr) (*kernels)[s] = features;
    table = features->table(table.rows, features->count());
    // So few rows take little more room than the map does, and wide sides read them many times.
    const bool few = table.rows <= 4 * table.cols + 1000 && !has_lags(options);
    if (few) table = table_of(values_of(arena, table, {table.rows}));
  }
  return sample;
}

}  // namespace cancor

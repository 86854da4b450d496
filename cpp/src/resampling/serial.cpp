// Whether rows follow one another, as opposed to being independent and perhaps sorted.
#include <vector>

#include "cancor/resampling.hpp"
#include "data/groups.hpp"
#include "linalg/product.hpp"
#include "linalg/symmetric_eigen.hpp"
#include "runtime/parallel.hpp"
#include "views/views.hpp"

namespace cancor {
namespace {

constexpr Index most_columns = 32;
constexpr Index most_components = 10;
constexpr Index most_steps = 12;
constexpr Index fewest_rows = 16;

/// A stretch of rows from the middle, block after block.
struct Stretch {
  Selection rows;
  const Index* block;  ///< For each of them.
};

Stretch middle_stretch(Arena& arena, const Observations& sample, const Labels& labels) {
  const Index n = sample.rows.count;
  const Index count = std::min(n, std::clamp<Index>(n / 8, 2048, 8192));
  const Index first = (n - count) / 2;
  Index* positions = arena.take<Index>(count);
  auto* block = arena.filled<Index>(count, 0);
  std::iota(positions, positions + count, first);
  if (labels.count > 0) {
    const Groups blocks(arena, labels, sample.rows, sample.sides[0].rows, "blocks");
    for (Index b = 0, i = -first; b < blocks.count(); ++b) {
      for (Index member = 0; member < blocks[b].count; ++member, ++i) {
        if (i < 0 || i >= count) continue;
        positions[i] = blocks[b].index[member];
        block[i] = b;
      }
    }
  }
  return {sample.rows.at(arena, {count, positions}), block};
}

void centre(double* values, Index count) {
  const double origin = values[0];  // Makes a constant exactly zero.
  double mean = 0;
  for (Index i = 0; i < count; ++i) mean += values[i] - origin;
  mean /= work_of(count);
  for (Index i = 0; i < count; ++i) values[i] = values[i] - origin - mean;
}

/// The leading principal components, one in each row and of length 1, of evenly spaced columns.
Matrix<double> components_of(Arena& arena, const Table& table, const Stretch& stretch) {
  const Index n = stretch.rows.count;
  const auto columns = zeros(arena, std::min(table.cols, most_columns), n);
  for (Index c = 0, j = 0; c < columns.rows && j < table.cols;) {
    double* values = columns.row(c);
    load_column(table, stretch.rows, j++, values);
    for (Index first = 0, end = 0; first < n; first = end) {
      while (end < n && stretch.block[end] == stretch.block[first]) ++end;
      centre(values + first, end - first);
    }
    double largest = 0;
    for (Index i = 0; i < n; ++i) largest = max(largest, abs(values[i]));
    // A bad value is for the procedure itself to report.
    if (largest == 0 ||
        !std::all_of(values, values + n, [](double v) { return std::isfinite(v); })) {
      std::fill_n(values, n, 0.0);
      continue;
    }
    for (Index i = 0; i < n; ++i) values[i] /= largest;
    scale_row(columns, c, inverse_root(dot(values, values, n)));
    j = std::max(j, ++c * table.cols / columns.rows);
  }
  const auto rows = transposed_copy(arena, columns);
  const Index wanted = std::min(columns.rows, most_components);
  const auto axes = symmetric_eigen(arena, cross_product(arena, rows, rows), wanted, wanted);
  const auto out = cross_product(arena, axes.vectors, columns);
  Index kept = 0;
  for (; kept < wanted && axes.values[kept] > 1e-10; ++kept) {
    scale_row(out, kept, inverse_root(dot(out.row(kept), out.row(kept), n)));
  }
  return out.top(kept);
}

double autocorrelation(const Matrix<double>& series, Index c, Index lag) {
  const double* values = series.row(c);
  const double square = dot(values, values, series.cols);
  return std::transform_reduce(values + lag, values + series.cols, values, 0.0) /
         max(square, 1e-20);
}

/// The pooled z of the autocorrelations at lag 1. Each mean removed lowers them by 1 / n.
double lag_one_z(const Matrix<double>& series, Index means = 1) {
  const double n = work_of(series.cols);
  double sum = 0;
  for (Index c = 0; c < series.rows; ++c) sum += autocorrelation(series, c, 1) + work_of(means) / n;
  return sum * sqrt(n / work_of(series.rows));
}

/// The pooled z of the counts of peaks and troughs, which sorting does not change. Independent
/// values have 2 (n - 2) / 3, with variance (16 n - 29) / 90.
double turning_z(const Matrix<double>& series) {
  const double n = work_of(series.cols);
  double sum = 0;
  double counted = 0;
  for (Index c = 0; c < series.rows; ++c) {
    double turns = 0;
    double ties = 0;
    for (Index i = 2; i < series.cols; ++i) {
      const double rise = series(c, i) - series(c, i - 1);
      turns += indicator(rise * (series(c, i - 1) - series(c, i - 2)) < 0);
      ties += indicator(rise == 0);
    }
    if (turns == 0 || ties > 0.02 * n) continue;  // The sort key itself, or discrete values.
    sum += min((turns - 2 * (n - 2) / 3) / sqrt((16 * n - 29) / 90), 2.0);
    ++counted;
  }
  return sum / sqrt(max(counted, 1.0));
}

/// Removes the significant steps in the mean, by binary segmentation. Returns the segments' count.
Index remove_steps(const Matrix<double>& series) {
  const Index n = series.cols;
  const double count = work_of(series.rows);
  const double log_n = std::log(work_of(n));
  // A chi-square on `count` degrees of freedom passes this with a chance under 1 / n.
  const double significant = (count + 2 * sqrt(count * log_n) + 2 * log_n) / work_of(n);
  std::vector<Index> edges{0, n};
  while (std::ssize(edges) - 2 < std::min(most_steps, n / 30)) {
    double best = significant;
    Index cut = 0;
    for (std::size_t e = 1; e < edges.size(); ++e) {
      std::array<double, most_components> sums{};
      for (Index i = edges[e - 1] + 1; i < edges[e]; ++i) {
        double gain = 0;
        for (Index c = 0; c < series.rows; ++c) {
          sums[c] += series(c, i - 1);
          gain += sums[c] * sums[c];
        }
        gain *= 1 / work_of(i - edges[e - 1]) + 1 / work_of(edges[e] - i);
        cut = gain > best ? i : cut;
        best = max(best, gain);
      }
    }
    if (cut == 0) break;
    const auto at = edges.insert(std::ranges::upper_bound(edges, cut), cut);
    for (Index c = 0; c < series.rows; ++c) {
      centre(series.row(c) + at[-1], cut - at[-1]);
      centre(series.row(c) + cut, at[1] - cut);
      scale_row(series, c, inverse_root(dot(series.row(c), series.row(c), n), 1e-20));
    }
  }
  return std::ssize(edges) - 1;
}

/// Whether the rows are in the order of a column with more levels than steps can remove.
bool has_sort_key(const Table& table, const Selection& rows) {
  const Scratch scratch;
  const Index count = std::min<Index>(rows.count, 256);
  Index* positions = scratch->take<Index>(count);
  for (Index i = 0; i < count; ++i) positions[i] = i * rows.count / count;
  const Selection spread = rows.at(scratch, {count, positions});
  double* values = zero_vector(scratch, count);
  for (Index j = 0; j < table.cols; ++j) {
    load_column(table, spread, j, values);
    const bool sorted = std::is_sorted(values, values + count) ||
                        std::is_sorted(values, values + count, std::greater{});
    if (sorted && std::unique(values, values + count) - values > most_steps) return true;
  }
  return false;
}

/// The lag from which no component is clearly autocorrelated, up to `limit`.
Index memory_of(const Matrix<double>& series, Index limit) {
  const double clear = max(0.1, 2.5 / sqrt(work_of(series.cols)));
  Index lag = 1;
  for (Index c = 0; c < series.rows; ++c) {
    while (lag < limit && autocorrelation(series, c, lag) > clear) {
      lag = 8 * lag > series.cols ? limit : lag + ceil_div(lag, 4);
    }
  }
  return std::min(lag, limit);
}

}  // namespace

Index serial_memory(const Data& data, const Options& options, const Resampling& plan,
                    bool known_series) {
  const Call call(options.execution);
  const Scratch scratch;
  // Rows share their values over the span of the lags, which counts besides their own memory.
  const auto [before, after] = rows_lacking_lags(options);
  known_series |= has_lags(options);
  const Options plain{.drop_missing = options.drop_missing, .fill_missing = options.fill_missing};
  Observations sample =
      with_fixed_views(scratch, single_sample(data, "resampling"), data.further, plain);
  const Rows rows = select_rows(scratch, sample, options.drop_missing);
  sample.rows = rows;
  if (rows.count > 0) sample = with_fitted_views(scratch, sample, rows);
  const Index otherwise = known_series ? 1 + before + after : 0;
  if (sample.rows.count < fewest_rows * std::max<Index>(plan.groups.count, 1)) return otherwise;
  const Stretch stretch = middle_stretch(scratch, sample, plan.groups);
  const auto smooth = [](const Matrix<double>& side) { return turning_z(side) < -2.5; };
  const auto linked = [](const Matrix<double>& side) { return lag_one_z(side) > 1.65; };
  std::array<Matrix<double>, 2> sides;
  for (const int s : {0, 1}) {
    sides[s] = components_of(scratch, sample.sides[s], stretch);
    if (sides[s].rows == 0) return otherwise;
    if (!known_series && !smooth(sides[s]) && !linked(sides[s])) return 0;
  }
  const auto beyond_steps = [&](const Matrix<double>& side) {
    const auto rest = copied(scratch, side);
    const Index segments = remove_steps(rest);
    return lag_one_z(rest, segments) > 2.3;
  };
  const auto sorted = [&](const Table& table) { return has_sort_key(table, sample.rows); };
  const bool series =
      known_series || std::ranges::all_of(sides, smooth) ||
      (std::ranges::all_of(sides, linked) && std::ranges::any_of(sides, beyond_steps) &&
       std::ranges::none_of(sample.sides, sorted));
  if (!series) return 0;
  const Index limit = sample.rows.count / 4;
  return std::min(memory_of(sides[0], limit), memory_of(sides[1], limit)) + before + after;
}

}  // namespace cancor

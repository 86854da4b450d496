// The entry points that fit rows: fit, fit_groups and Prepared.
#include "cancor/fit.hpp"

#include "data/groups.hpp"
#include "fitting/shared.hpp"
#include "fitting/windows.hpp"
#include "resampling/estimator.hpp"

namespace cancor {
namespace {

/// Small tables are fetched from memory one or two problems ahead; large ones, a block ahead.
Index later_table(const Tables& tables) {
  const double size = work_of(tables.rows, tables.cols);
  if (tables.batch_shape.empty() || tables.batch_shape.back() == 1 || size > 20'000) return 0;
  return tables.batch_strides.back() * (size < 1000 ? 2 : 1);
}

/// `like` has the shape of every series.
void fit_windows(const Data& data, Observations like, const Options& options, Output& output) {
  const Index n = like.rows.count;
  if (options.window < 2 || options.window > n || options.step < 1) {
    throw Error(message("window is ", options.window, " and step is ", options.step,
                        "; a window must be from 2 to the ", n, " rows, and step at least 1"));
  }
  const Scratch scratch;
  if (like.rows.index == nullptr) {
    Index* all = scratch->take<Index>(n);
    std::iota(all, all + n, 0);
    like.rows.index = all;
  }
  const Index count = (n - options.window) / options.step + 1;
  const Estimator& estimator = estimator_for(options);
  const Layout layout = estimator.layout(window_of(like, 0, options), options, 0, options.window);
  const Broadcast series(data);
  std::vector<Index> axes(series.shape().begin(), series.shape().end());
  axes.push_back(count);
  Broadcast shape;
  shape.include(axes, "X");
  double* records = output.allocate(axes, layout);
  const Call call(options.execution);
  const auto series_of = [&](Arena& arena, Index number) {
    Observations sample = series.at(data, number);
    sample.rows = like.rows;
    sample.unfitted = like.unfitted;
    for (const int s : {0, 1})
      sample.sides[s] = lagged(arena, sample.sides[s], options.features[s]);
    return sample;
  };
  const auto open = [&](Arena& arena, Index problem) {
    return open_sample(
        arena, window_of(series_of(arena, problem / count), problem % count, options), options);
  };
  const auto label = [&](Index problem) { return shape.label(problem); };
  const Batch batch{shape.count(), work_of(options.window), options, layout, records, open, label};
  if (estimator.solves_from_sums(options) && running_sums_pay(like, options))
    return solve_windows(batch, count, series_of);
  estimator.solve_all(batch);
}

void fit_batch(const Data& data, const Options& options, const Bank* prepared, Output& output) {
  check_shapes(data);
  check_sets(data, options);
  const Scratch scratch;
  const Observations like =
      with_fixed_views(scratch, {{data.x, data.y}, data.weights, data.confounds, {data.x.rows}},
                       data.further, options);
  if (options.window != 0) return fit_windows(data, like, options, output);
  const Estimator& estimator = estimator_for(options);
  const Layout layout = estimator.layout(like, options);
  const Broadcast shape(data);
  double* records = output.allocate(shape.shape(), layout);
  const Call call(options.execution);
  const std::array ahead{later_table(data.x), later_table(data.y)};
  const auto open = [&](Arena& arena, Index problem) {
    const Opened opened =
        open_sample(arena,
                    shape.shape().empty()
                        ? like
                        : with_fixed_views(arena, shape.at(data, problem), data.further, options),
                    options);
    for (const int s : {0, 1}) opened.problem->sides[s].later_table = ahead[s];
    return opened;
  };
  const auto label = [&](Index problem) { return shape.label(problem); };
  const Batch batch{shape.count(), static_cast<double>(data.x.rows), options, layout, records, open,
                    label};
  if (!estimator.solves_from_sums(options) || has_lags(options) ||
      !sharing_pays(data, shape, options, prepared != nullptr)) {
    return estimator.solve_all(batch);
  }
  solve_shared(data, shape, prepared, batch);
}

}  // namespace

void fit(const Data& data, const Options& options, Output& output) {
  fit_batch(data, options, nullptr, output);
}

void fit_groups(const Data& data, const Labels& groups, const Options& options, Output& output) {
  check_sets(data, options);
  if (options.window != 0) throw Error("window does not apply to groups");
  const Scratch scratch;
  const Observations whole =
      with_fixed_views(scratch, single_sample(data, "fit_groups"), data.further, options, groups);
  const Groups members(scratch, groups, whole.rows, data.x.rows, "groups");
  Index largest = groups.count == 0 ? std::max(whole.sides[0].cols, whole.sides[1].cols) + 1 : 2;
  for (Index g = 0; g < groups.count; ++g) largest = std::max(largest, members[g].count);
  const Estimator& estimator = estimator_for(options);
  const Layout layout = estimator.layout(whole, options, 0, largest);
  double* records = output.allocate({&groups.count, 1}, layout);
  const Call call(options.execution);
  const auto open = [&](Arena& arena, Index group) {
    Observations sample = whole;
    sample.rows = whole.rows.at(arena, members[group]);
    return open_sample(arena, sample, options);
  };
  const auto label = [](Index group) { return message("problem ", group, ": "); };
  const double typical = work_of(data.x.rows) / work_of(std::max<Index>(groups.count, 1));
  estimator.solve_all({groups.count, typical, options, layout, records, open, label});
}

struct Prepared::State {
  std::vector<Index> batch_shape;
  std::vector<Index> batch_strides;
  Tables tables;
  Ridge ridge;
  Arena arena;
  Bank bank;
};

Prepared::Prepared(const Tables& y, const Ridge& ridge, const Execution& execution) {
  check_ridge(ridge);
  if (y.cols == 0) throw Error("Y has no columns; it needs at least one");
  require_two_rows(static_cast<double>(y.rows));
  const auto state = std::make_shared<State>();
  state->batch_shape.assign(y.batch_shape.begin(), y.batch_shape.end());
  state->batch_strides.assign(y.batch_strides.begin(), y.batch_strides.end());
  state->tables = {static_cast<const Table&>(y), state->batch_shape, state->batch_strides};
  state->ridge = ridge;
  Broadcast shape;
  shape.include(y.batch_shape, "Y");
  const Call call(execution);
  state->bank = Bank(state->arena, state->tables, 0, shape.count(), ridge, Bank::group_size_for(y));
  state_ = state;
}

void Prepared::fit(Data data, Options options, Output& output) const {
  data.y = state_->tables;
  options.y = state_->ridge;
  fit_batch(data, options, &state_->bank, output);
}

}  // namespace cancor

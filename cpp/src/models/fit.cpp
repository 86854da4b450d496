// The entry points that fit rows: fit, fit_groups and Prepared.
#include "cancor/fit.hpp"

#include "data/groups.hpp"
#include "fitting/shared.hpp"
#include "resampling/estimator.hpp"
#include "runtime/message.hpp"
#include "runtime/parallel.hpp"

namespace cancor {
namespace {

Layout layout_for(const Data& data, const Options& options, Index rows) {
  const Index k = checked_components(options, data.x.cols, data.y.cols, static_cast<double>(rows));
  return {data.x.cols,
          data.y.cols,
          k,
          data.confounds.cols,
          options.correlations_only,
          estimator_for(options).extras(options)};
}

/// Small tables are fetched from memory one or two problems ahead; large ones, a block ahead.
Index later_table(const Tables& tables) {
  const double size = work_of(tables.rows, tables.cols);
  if (tables.batch_shape.empty() || tables.batch_shape.back() == 1 || size > 20'000) return 0;
  return tables.batch_strides.back() * (size < 1000 ? 2 : 1);
}

void fit_batch(const Data& data, const Options& options, const Bank* prepared, Output& output) {
  check_shapes(data);
  const Layout layout = layout_for(data, options, data.x.rows);
  const Broadcast shape(data);
  double* records = output.allocate(shape.shape(), layout);
  const Call call(options.execution);
  const std::array ahead{later_table(data.x), later_table(data.y)};
  const auto open = [&](Arena& arena, Index problem) {
    const Opened opened = open_sample(arena, shape.at(data, problem), options);
    for (const int s : {0, 1}) opened.problem->sides[s].later_table = ahead[s];
    return opened;
  };
  const auto label = [&](Index problem) { return shape.label(problem); };
  const Batch batch{shape.count(), static_cast<double>(data.x.rows), options, layout, records, open,
                    label};
  const Estimator& estimator = estimator_for(options);
  if (!estimator.solves_from_sums(options) ||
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
  const Sample whole = single_sample(data, "fit_groups");
  const Scratch scratch;
  const Groups members(scratch, groups, whole.rows, data.x.rows, "groups");
  Index largest = groups.count == 0 ? std::max(data.x.cols, data.y.cols) + 1 : 2;
  for (Index g = 0; g < groups.count; ++g) largest = std::max(largest, members[g].count);
  const Layout layout = layout_for(data, options, largest);
  double* records = output.allocate({&groups.count, 1}, layout);
  const Call call(options.execution);
  const auto open = [&](Arena& arena, Index group) {
    Sample sample = whole;
    sample.rows = members[group];
    return open_sample(arena, sample, options);
  };
  const auto label = [](Index group) { return message("problem ", group, ": "); };
  const double typical = work_of(data.x.rows) / work_of(std::max<Index>(groups.count, 1));
  estimator_for(options).solve_all({groups.count, typical, options, layout, records, open, label});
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

// The entry points that apply records to rows.
#include "cancor/apply.hpp"

#include "cancor/error.hpp"
#include "runtime/message.hpp"
#include "runtime/parallel.hpp"
#include "scoring/paired_sums.hpp"
#include "scoring/records.hpp"
#include "scoring/regression.hpp"

namespace cancor {
namespace {

void check_columns(const Layout& layout, const Table& table, const char* name, Index all_cols,
                   const Table& confounds, const Features& features) {
  const Index lags = std::max<Index>(std::ssize(features.lags), 1);
  const Index cols = all_cols / lags;
  if (table.cols * lags != all_cols) {
    const bool scores = std::string_view(name) == "scores";
    throw Error(
        message(name, " has ", table.cols, " columns, but ",
                scores ? message("there are ", cols, " pairs")
                       : message("the model was fitted on ", cols, "; pass the same columns")));
  }
  if (confounds.cols != layout.confounds) {
    throw Error(message(
        "confounds has ", confounds.cols, " columns, but the model was fitted with ",
        layout.confounds,
        layout.confounds > 0 ? "; pass confounds= for these rows too" : "; leave confounds out"));
  }
  if (confounds.cols > 0 && confounds.rows != table.rows) {
    throw Error(message(name, " has ", table.rows, " rows but confounds has ", confounds.rows,
                        "; each needs the same ones"));
  }
}

/// Applies map_of(arena, a record's number) to the rows of each problem.
void map_rows(const Records& records, const Tables& rows, const char* name, const Tables& confounds,
              Index width, const Options& options, const Features& features, ArrayOutput& output,
              FunctionRef<RowMap(Arena&, Index)> map_of) {
  Broadcast shape = shape_of(records);
  shape.include(rows.batch_shape, name);
  shape.include(confounds.batch_shape, "confounds");
  double* all = output.allocate(shape.shape(), std::array{rows.rows, width});
  const Call call(options.execution);
  const double work = work_of(rows.rows, rows.cols + lanes, 2 * round_up(width, lanes) + 30);
  for_each_problem(records, shape, work, [&](Index problem, Index number) {
    const Scratch scratch;
    Matrix<double> out{all + problem * rows.rows * width, rows.rows, width, width};
    Selection kept{rows.rows};
    if (!features.lags.empty()) {
      as_array(out) = not_a_number;
      const auto [before, after] = rows_lacking_lags(features);
      if (before + after >= rows.rows) return;
      out = out.middle_rows(before, rows.rows - before - after);
      Index* index = scratch->take<Index>(out.rows);
      std::iota(index, index + out.rows, before);
      kept = {out.rows, index};
    }
    MappedRows(scratch, map_of(scratch, number), lagged(scratch, shape.at(rows, problem), features),
               name, shape.at(confounds, problem), kept, options.fill_missing)
        .fill_all(out, !options.drop_missing);
  });
}

}  // namespace

void transform(const Records& records, int side, const Tables& rows, const Tables& confounds,
               const Options& options, ArrayOutput& output) {
  check_records(records, side);
  const Layout& layout = records.layout;
  check_columns(layout, rows, side_names[side], layout.inputs[side].cols, confounds,
                options.features[side]);
  map_rows(records, rows, side_names[side], confounds, score_count(layout, side), options,
           options.features[side], output, [&](Arena& arena, Index number) {
             return scoring_map(arena, records[number], layout, side);
           });
}

Predictor::Predictor(const Records& records, int side, int target, const Execution& execution)
    : records_(records), side_(side), target_(target) {
  for (const int s : {side, target}) check_records(records, s);
  const Layout& layout = records.layout;
  const Regression regression(layout, side, target);
  const Broadcast shape = shape_of(records);
  coefficients_.resize(shape.count() * regression.size());
  const Call call(execution);
  const double work = work_of(regression.size() + layout.size, layout.components + 30);
  for_each_problem(records, shape, work, [&](Index /*problem*/, Index number) {
    regression.solve(records[number], coefficients_.data() + number * regression.size());
  });
}

Index Predictor::input_cols() const {
  return side_ == target_ ? records_.layout.components : records_.layout.inputs[side_].cols;
}

void Predictor::apply(const Tables& rows, const Tables& confounds, const Options& options,
                      ArrayOutput& output) const {
  const Layout& layout = records_.layout;
  const char* name = side_ == target_ ? "scores" : side_names[side_];
  const Features none;
  const Features& features = side_ == target_ ? none : options.features[side_];
  check_columns(layout, rows, name, input_cols(), confounds, features);
  const Regression regression(layout, side_, target_);
  map_rows(records_, rows, name, confounds, layout.inputs[target_].cols, options, features, output,
           [&](Arena& /*unused*/, Index number) {
             return regression.map(records_[number],
                                   coefficients_.data() + number * regression.size());
           });
}

void score(const Records& records, const Data& data, const Options& options, ArrayOutput& output) {
  check_records(records, 0);
  const Layout& layout = records.layout;
  check_columns(layout, data.x, "X", layout.inputs[0].cols, data.confounds, options.features[0]);
  check_shapes(data);
  check_sets(data, options);
  Table y = static_cast<const Table&>(data.y);
  for (const Table& set : data.further) y.cols += set.cols;
  check_columns(layout, y, "Y", layout.inputs[1].cols, data.confounds, options.features[1]);
  Broadcast shape(data);
  shape.include(records.batch_shape, "the result");
  const Index k = layout.components;
  double* out = output.allocate(shape.shape(), std::array{k});
  const Call call(options.execution);
  const double work =
      work_of(data.x.rows, data.x.cols + data.y.cols + lanes, 2 * round_up(k, lanes) + 30);
  for_each_problem(records, shape, work, [&](Index problem, Index number) {
    const double* record = records[number];
    if (record[layout.ok] == 0) {
      return std::fill(out + problem * k, out + (problem + 1) * k, not_a_number);
    }
    const Scratch scratch;
    const Observations sample =
        with_fixed_views(scratch, shape.at(data, problem), data.further, options);
    const Rows rows = select_rows(scratch, sample, options.drop_missing);
    require_two_rows(static_cast<double>(rows.count));
    const PairedSums sums = score_sample(scratch, record, layout, sample, rows);
    for (Index c = 0; c < k; ++c) out[problem * k + c] = sums.correlation(c);
  });
}

void cross_loadings(const Records& records, int side, ArrayOutput& output) {
  check_records(records, side);
  const Broadcast shape = shape_of(records);
  const Index cols = records.layout.inputs[side].cols;
  const Index k = records.layout.components;
  double* all = output.allocate(shape.shape(), std::array{cols, k});
  const Call call({});
  for_each_problem(records, shape, work_of(30, cols, k), [&](Index problem, Index number) {
    write_cross_loadings(records[number], records.layout, side,
                         {all + problem * cols * k, cols, k, k});
  });
}

void variance_shares(const Records& records, int side, int scored, ArrayOutput& output) {
  for (const int s : {side, scored}) check_records(records, s);
  const Broadcast shape = shape_of(records);
  const Layout& layout = records.layout;
  const Index k = layout.components;
  double* all = output.allocate(shape.shape(), std::array{k});
  const Call call({});
  const double work = work_of(30 + k, layout.sides[0].cols + layout.sides[1].cols, k);
  for_each_problem(records, shape, work, [&](Index problem, Index number) {
    write_shares(records[number], layout, side, scored, all + problem * k);
  });
}

}  // namespace cancor

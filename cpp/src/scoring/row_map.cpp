#include "scoring/row_map.hpp"

#include "views/columns.hpp"

namespace cancor {

namespace {

/// What a row's confounds take from its scores.
Affine confound_map(Arena& arena, const double* record, const Layout& layout, const SideLayout& at,
                    const Affine& scores) {
  const Index k = scores.width;
  double* weights = arena.take<double>(layout.confounds * k);
  const Scratch scratch(arena);
  const Table effects = row_major(record + at.confound_effects, layout.confounds, at.cols);
  Projection(scratch, {nullptr, scores.weights, at.cols, k}, effects, effects.rows)
      .apply(effects, {effects.rows}, 0, {weights, effects.rows, k, k}, Update::assign);
  for (Index i = 0; i < layout.confounds * k; ++i) weights[i] = -weights[i];
  return {record + layout.confound_mean, weights, layout.confounds, k};
}

}  // namespace

RowMap scoring_map(Arena& arena, const double* record, const Layout& layout, int side) {
  const SideLayout& at = layout.sides[side];
  const Index k = score_count(layout, side);
  RowMap map{{record + at.mean, record + at.weights, at.cols, k}, {}, {}, record, &layout, side};
  if (k > layout.components) {
    double* blocks = arena.filled(at.cols * k, 0.0);
    for (Index set = 1, j = 0; set < layout.extras.sets; ++set) {
      const double end = work_of(j) + record[layout.sets + 3 * set];
      for (; j < at.cols && work_of(j) < end; ++j)
        std::copy_n(map.first.weights + j * layout.components, layout.components,
                    blocks + j * k + (set - 1) * layout.components);
    }
    map.first.weights = blocks;
  }
  if (layout.confounds > 0) map.confounds = confound_map(arena, record, layout, at, map.first);
  if (layout.extras.kernel_inputs[side] == 0) return map;
  // (values T - mean) W is cheaper as values (T W) - mean W.
  double* folded = arena.take<double>((at.cols + 1) * k);
  const Scratch scratch(arena);
  const auto weights = padded(scratch, map.first.weights, at.cols, k);
  const auto images = matrix(scratch, at.cols + 1, k);
  multiply(images.top(at.cols),
           Factor<double>(record + layout.kernels[side].map, at.cols, at.cols, 1), weights,
           {.left = Part::upper});
  multiply(images.middle_rows(at.cols, 1), Factor<double>(record + at.mean, at.cols, at.cols, 1),
           weights);
  scale_row(images, at.cols, -1.0);
  copy_exactly(images, {folded, images.rows, k, k});
  map.first = {nullptr, folded, at.cols, k, folded + at.cols * k};
  map.takes_features = false;
  return map;
}

MappedRows::MappedRows(Arena& arena, const RowMap& map, const Table& table, const char* name,
                       const Table& confounds, const Selection& rows, bool fills)
    : inputs_(table), table_(table), name_(name), confounds_(confounds), rows_(rows) {
  if (map.record != nullptr && fills) {
    table_ = inputs_ = filled(arena, table, map.record + map.layout->inputs[map.side].mean);
    confounds_ = filled(arena, confounds, map.record + map.layout->confound_mean);
  }
  if (map.record != nullptr && map.layout->extras.kernel_inputs[map.side] > 0) {
    const auto* kernel = arena.made([&] {
      return KernelFeatures(arena, inputs_, map.record, *map.layout, map.side, map.takes_features);
    });
    table_ = kernel->table(table.rows, kernel->count());
  }
  first_ = {arena, map.first, table_, rows.count};
  if (map.second.cols > 0) {
    second_ = {arena, map.second, row_major<double>(nullptr, 0, map.second.cols), rows.count};
  }
  if (confounds.cols > 0) of_confounds_ = {arena, map.confounds, confounds_, rows.count};
}

void MappedRows::fill(Index first, const Matrix<double>& out, bool nan_is_error) const {
  if (second_.width() == 0) {
    first_.apply(table_, rows_, first, out, Update::assign);
  } else {
    const Scratch scratch;
    const Index width = first_.width();
    const Matrix<double> between{scratch->take<double>(out.rows * width), out.rows, width, width};
    first_.apply(table_, rows_, first, between, Update::assign);
    second_.apply(table_of(between), {out.rows}, 0, out, Update::assign);
  }
  if (confounds_.cols > 0) of_confounds_.apply(confounds_, rows_, first, out, Update::add);
  // A value that is not finite spoils every image of its row.
  for (Index i = 0; i < out.rows; ++i) {
    if (abs(out(i, 0)) < infinity) [[likely]] {
      continue;
    }
    check_row(inputs_, name_, rows_.source(first + i), nan_is_error);
    check_row(confounds_, "confounds", rows_.source(first + i), nan_is_error);
  }
}

void MappedRows::fill_all(const Matrix<double>& out, bool nan_is_error) const {
  const Index n = out.rows;
  if (n == 0) return;
  if (n <= lanes || (first_.takes_all_rows() && second_.width() <= table_.cols))
    return fill(0, out, nan_is_error);
  const Index inner = first_.width();
  const double terms =
      work_of(table_.cols + 2, round_up(inner, lanes) + 15) + work_of(inner, second_.width());
  // Large weights are worth reading only for many rows; a thin map reads its rows in long runs.
  const Index most =
      is_thin(table_, inner) && out.cols <= 4 * lanes ? 4096 : (terms > 2e4 ? 256 : 128);
  const Index blocks = 2 * terms * work_of(n) < parallel_threshold ? ceil_div(n, most)
                                                                   : round_up(ceil_div(n, most), 2);
  const Index height = round_up(ceil_div(n, blocks), lanes);
  const Index per_task = std::clamp<Index>(blocks / 64, 1, 16) * height;
  parallel_for(ceil_div(n, per_task), work_of(2, terms, n), [&](Index task) {
    for (Index first = task * per_task; first < std::min(n, (task + 1) * per_task);
         first += height) {
      fill(first, out.middle_rows(first, std::min(height, n - first)), nan_is_error);
    }
  });
}

Matrix<double> scores_of(Arena& arena, const double* record, const Layout& layout,
                         const Observations& sample, int side) {
  const auto out = matrix(arena, sample.rows.count, score_count(layout, side));
  const Scratch scratch(arena);
  MappedRows(scratch, scoring_map(scratch, record, layout, side), sample.sides[side],
             side_names[side], sample.confounds, sample.rows, fills_gaps(sample))
      .fill_all(out, true);
  return out;
}

}  // namespace cancor

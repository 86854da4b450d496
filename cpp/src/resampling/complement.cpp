#include "resampling/complement.hpp"

#include "linalg/svd.hpp"

namespace cancor {
namespace {

/// Marks as many rows as `basis` has columns, each the furthest from the span of those before.
Index* independent_rows(Arena& arena, const Matrix<double>& basis) {
  Index* chosen = arena.take<Index>(basis.cols);
  const Scratch scratch(arena);
  const auto rest = copied(scratch, basis);
  const auto pivot = matrix(scratch, 1, basis.cols);
  for (Index c = 0; c < basis.cols; ++c) {
    checkpoint();
    double longest = -1;
    for (Index i = 0; i < rest.rows; ++i) {
      const double square = dot(rest.row(i), rest.row(i), rest.cols);
      if (square <= longest * (1 + 1e-9)) continue;
      longest = square;
      chosen[c] = i;
    }
    copy(rest.middle_rows(chosen[c], 1), pivot);
    for (Index i = 0; i < rest.rows; ++i) {
      add_row(rest, i, -dot(rest.row(i), pivot.data, rest.cols) / longest, pivot, 0);
    }
  }
  return chosen;
}

}  // namespace

Complement::Complement(Arena& arena, const Reader& reader, const SamplingUnits* blocks,
                       const Matrix<double>& directions)
    : blocks_(blocks), contrasted_{reader.rows.count} {
  if (blocks != nullptr) {
    earlier_ = arena.take<Index>(reader.rows.count);
    Index* rows = arena.take<Index>(reader.rows.count);
    auto* seen = arena.filled<Index>(blocks->count, 0);
    contrasted_ = {0, rows};
    for (Index i = 0; i < reader.rows.count; ++i) {
      earlier_[i] = seen[blocks->of_row[i]]++;
      if (earlier_[i] > 0) rows[contrasted_.count++] = i;
    }
  }
  places_ = contrasted_;
  const Index n = contrasted_.count;
  const Matrix<double>& confounds = reader.confound_basis;
  if (confounds.cols + directions.rows == 0) return;
  auto all = zeros(arena, 1 + confounds.cols + directions.rows, reader.rows.count);
  std::fill_n(all.row(0), all.cols, 1.0);
  transpose(confounds, all.middle_rows(1, confounds.cols));
  copy(directions, all.middle_rows(1 + confounds.cols, directions.rows));
  if (contrasts()) all = transposed_copy(arena, to_contrasts(arena, transposed_copy(arena, all)));
  // Gram-Schmidt. A confound that depends on the others is already a row of zeros.
  Index rank = 0;
  for (Index c = 0; c < all.rows; ++c) {
    checkpoint();
    copy(all.middle_rows(c, 1), all.middle_rows(rank, 1));
    for (Index k = 0; k < rank; ++k) add_row(all, rank, -dot(all.row(rank), all.row(k), n), all, k);
    const double scale = inverse_root(dot(all.row(rank), all.row(rank), n), 1e-12);
    scale_row(all, rank, scale);
    rank += scale > 0;
  }
  if (rank == 0) return;
  removed_ = transposed_copy(arena, all.top(rank));

  dropped_ = {rank, independent_rows(arena, removed_)};
  Index* kept = arena.take<Index>(n);
  kept_ = {0, kept};
  for (Index i = 0; i < n; ++i) {
    if (std::count(dropped_.index, dropped_.index + rank, i) == 0) kept[kept_.count++] = i;
  }
  places_ = contrasted_.at(arena, kept_);
  const Svd parts = svd(arena, take_rows(arena, removed_, dropped_));
  u_ = transposed_copy(arena, parts.left);
  turned_ = product(arena, take_rows(arena, removed_, kept_), transposed_copy(arena, parts.right));
  damped_ = copied(arena, turned_);
  for (Index c = 0; c < rank; ++c) parts.values[c] = 1 / (1 + parts.values[c]);
  scale_columns(damped_, parts.values);
}

// A row x with m rows before it in its block, of sum s, gives (m x - s) / sqrt(m (m + 1)).
Matrix<double> Complement::to_contrasts(Arena& arena, const Matrix<double>& values) const {
  if (blocks_ == nullptr) return values;
  const auto out = zeros(arena, contrasted_.count, values.cols);
  const auto sums = zeros(arena, blocks_->count, values.cols);
  for (Index i = 0, next = 0; i < values.rows; ++i) {
    if (const double m = work_of(earlier_[i]); m > 0) {
      add_row(out, next, sqrt(m / (m + 1)), values, i);
      add_row(out, next++, -1 / sqrt(m * (m + 1)), sums, blocks_->of_row[i]);
    }
    add_row(sums, blocks_->of_row[i], 1.0, values, i);
  }
  return out;
}

Matrix<double> Complement::from_contrasts(Arena& arena, const Matrix<double>& contrasts) const {
  if (blocks_ == nullptr) return contrasts;
  const auto out = zeros(arena, contrasts.rows + blocks_->count, contrasts.cols);
  const auto later = zeros(arena, blocks_->count, contrasts.cols);
  for (Index i = out.rows - 1, next = contrasts.rows; i >= 0; --i) {
    add_row(out, i, 1.0, later, blocks_->of_row[i]);
    if (const double m = work_of(earlier_[i]); m > 0) {
      add_row(out, i, sqrt(m / (m + 1)), contrasts, --next);
      add_row(later, blocks_->of_row[i], -1 / sqrt(m * (m + 1)), contrasts, next);
    }
  }
  return out;
}

Matrix<double> Complement::reduce(Arena& arena, const Matrix<double>& rows) const {
  const auto values = to_contrasts(arena, rows);
  if (dropped_.count == 0) return values;
  const auto rest = residuals(arena, values, removed_);
  const auto out = take_rows(arena, rest, kept_);
  multiply(out, damped_, cross_product(arena, u_, take_rows(arena, rest, dropped_)),
           {Update::subtract});
  return out;
}

Matrix<double> Complement::restore(Arena& arena, const Matrix<double>& coordinates) const {
  if (dropped_.count == 0) return from_contrasts(arena, coordinates);
  const auto out = zeros(arena, kept_.count + dropped_.count, coordinates.cols);
  const auto overlap = cross_product(arena, turned_, coordinates);
  const auto kept = copied(arena, coordinates);
  multiply(kept, damped_, overlap, {Update::subtract});
  const auto dropped = product(arena, u_, overlap);
  for (Index i = 0; i < kept.rows; ++i) add_row(out, kept_.index[i], 1.0, kept, i);
  for (Index i = 0; i < dropped.rows; ++i) add_row(out, dropped_.index[i], -1.0, dropped, i);
  return from_contrasts(arena, out);
}

}  // namespace cancor

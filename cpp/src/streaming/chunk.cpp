#include "streaming/chunk.hpp"

#include "data/side_by_side.hpp"

namespace cancor {

Chunk::Chunk(Arena& arena, const std::array<Reader, 2>& readers, const Bases& bases)
    : readers_(readers),
      sums_(measure(arena, readers_[0], &readers_[1], sample_size_of(readers[0].rows), bases)),
      bases_(sums_.bases) {
  for (const int s : {0, 1}) {
    const Matrix<double>& summed = sums_.states[s];
    states_[s] = copied(arena, summed);
    if (bases_[s] == nullptr) continue;
    multiply(states_[s].middle_rows(ColumnStats::drift, 1),
             summed.middle_rows(ColumnStats::drift, 1), bases_[s]->to_columns,
             {.right = Part::upper});
    std::copy_n(squares_of_columns(arena, *bases_[s], summed.row(ColumnStats::square)), summed.cols,
                states_[s].row(ColumnStats::square));
  }
}

double* Chunk::exponents(Arena& arena) const {
  const Frame frame{{states_[0].cols, states_[1].cols}, nullptr};
  double* out = arena.filled(frame.width(), -infinity);
  for (const int s : {0, 1}) {
    const Matrix<double>& state = states_[s];
    for (Index j = 0; j < state.cols; ++j) {
      const double size = abs(state(ColumnStats::shift, j) + state(ColumnStats::drift, j)) +
                          sqrt(state(ColumnStats::square, j) / sums_.sample_size.mass);
      if (!(size > 0)) continue;
      out[frame.start(s) + j] =
          std::min(std::ilogb(size) - std::ilogb(state(ColumnStats::scale, j)) + 1, 1022);
    }
  }
  return out;
}

RowSummary Chunk::with_mean(Arena& arena, const Frame& frame, double* gains) const {
  const Rows& rows = readers_[0].rows;
  const RowSummary out{rows.mass * rows.unit, zeros(arena, 2, frame.width()), {}};
  for (const int s : {0, 1}) {
    const Matrix<double>& state = states_[s];
    for (Index j = 0; j < state.cols; ++j) {
      const Index place = frame.start(s) + j;
      const double factor = frame.factors[place] / state(ColumnStats::scale, j);
      out.mean(0, place) = state(ColumnStats::shift, j) * factor;
      out.mean(1, place) = state(ColumnStats::drift, j) * factor;
      gains[place] = factor * sqrt(rows.unit);
    }
  }
  return out;
}

Scatter Chunk::scatter(Arena& arena, const Frame& frame) const {
  double* gains = zero_vector(arena, frame.width());
  Scatter out{with_mean(arena, frame, gains), bases_, 1};
  const auto values = out.portion.values = matrix(arena, frame.width(), frame.width());
  const double mass = sums_.sample_size.mass;
  const auto place = [&](const Matrix<double>& products, int row_side, int col_side) {
    const Index first = frame.start(col_side);
    for_each_row(products, [&](Index i) {
      const Index row = frame.start(row_side) + i;
      const double total = mass * sums_.states[row_side](ColumnStats::drift, i);
      const auto centre = [total, own = gains[row]](auto& entry, auto sum, auto drift, auto gain) {
        entry = (sum - total * drift) * own * gain;
      };
      for_each_entry<double>(row_side == col_side ? i + 1 : products.cols, centre,
                             &values(row, first), products.row(i),
                             sums_.states[col_side].row(ColumnStats::drift), gains + first);
    });
  };
  place(sums_.within[0], 0, 0);
  fill_zero(values.middle_rows(frame.cols[0], frame.start(1) - frame.cols[0]));
  place(sums_.between, 1, 0);
  place(sums_.within[1], 1, 1);

  for (const int s : {0, 1}) {
    for (Index j = 0; j < frame.cols[s]; ++j) {
      const double square = sums_.states[s](ColumnStats::square, j);
      const double removed = mass * std::pow(sums_.states[s](ColumnStats::drift, j), 2);
      double left = max(square - removed, 0.0);
      if (bases_[s] != nullptr) {
        // What is left of a dependent column can be all drift. Its square must then stay above
        // the rounding of its products.
        const Index at = frame.start(s) + j;
        values(at, at) += 8 * epsilon * removed * gains[at] * gains[at];
        left += negligible_square * states_[s](ColumnStats::square, j);
      }
      if (square > 0) out.cancellation = max(out.cancellation, square / left);
    }
  }
  out.growth = sums_.sample_size.error_growth;
  return out;
}

Scatter Chunk::scatter_in(Arena& arena, const Bases& bases, const Frame& frame) {
  Bases loaded{};
  for (const int s : {0, 1}) {
    readers_[s].settled = true;
    if (bases[s] != nullptr)
      loaded[s] = rescaled(arena, *bases[s], states_[s].row(ColumnStats::scale));
  }
  *this = Chunk(arena, readers_, loaded);
  bases_ = bases;
  return scatter(arena, frame);
}

RowSummary Chunk::rows(Arena& arena, const Frame& frame) const {
  double* gains = zero_vector(arena, frame.width());
  RowSummary out = with_mean(arena, frame, gains);
  const std::array centred{readers_[0].standardised(states_[0], gains),
                           readers_[1].standardised(states_[1], gains + frame.start(1))};
  const SideBySide both(centred[0], &centred[1]);
  if (readers_[0].rows.count < frame.width()) {
    out.values = matrix(arena, readers_[0].rows.count, frame.width());
    both(0, 0, out.values);
  } else {
    out.values = triangular_factor(arena, both.stream()).block(0, 0, frame.width(), frame.width());
  }
  return out;
}

}  // namespace cancor

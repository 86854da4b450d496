#include "scoring/affine.hpp"

#include <utility>

namespace cancor {
namespace {

constexpr Index tile_rows = many_registers ? 8 : 4;
constexpr Index tile_packs = 3;
constexpr Index one_row_packs = 8;  // One row leaves registers to read the weights in longer runs.

/// A product of rows of doubles, read in place, with a few Packs of a map's columns.
struct Strip {
  Table table;
  Selection rows;
  Affine map;
  Index weights_stride;
  Update update;
};

/// Fills `out`, whose rows are a multiple of `Rows`.
template <int Rows, int Packs>
void fill_strip(const Strip& given, Index first, const Matrix<double>& given_out) {
  // Too few sums cannot hide the latency of an addition: keep several sets.
  constexpr int sets = Rows * Packs <= 2 ? 4 : (Rows * Packs <= 4 ? 2 : 1);
  const auto [table, selection, map, weights_stride, update] = given;  // No store can alias these.
  const Matrix<double> out = given_out;
  const auto count = [last = map.width - (Packs - 1) * lanes](int pack) {
    return pack + 1 < Packs ? lanes : last;
  };
  for (Index i = 0; i < out.rows; i += Rows) {
    std::array<const char*, Rows> rows;
    std::array<std::array<std::array<Pack, Packs>, Rows>, sets> sums;
    CANCOR_UNROLL
    for (int r = 0; r < Rows; ++r) {
      rows[r] = address(table, selection.source(first + i + r), 0);
      CANCOR_UNROLL
      for (int s = 0; s < sets; ++s) sums[s][r].fill(0.0);
    }
    for (Index j = 0; j < map.cols;) {
      CANCOR_UNROLL
      for (int s = 0; s < sets; ++s, ++j) {
        if (s > 0 && j == map.cols) break;
        std::array<Pack, Packs> weights;
        CANCOR_UNROLL
        for (int c = 0; c < Packs; ++c) {
          weights[c] =
              Pack::load_first<double>(map.weights + j * weights_stride + c * lanes, count(c));
        }
        const Pack centre = map.centre == nullptr ? 0.0 : map.centre[j];
        CANCOR_UNROLL
        for (int r = 0; r < Rows; ++r) {
          const Pack value = Pack(read<double>(rows[r] + j * table.col_stride)) - centre;
          CANCOR_UNROLL
          for (int c = 0; c < Packs; ++c) sums[s][r][c] += value * weights[c];
        }
      }
    }
    CANCOR_UNROLL
    for (int c = 0; c < Packs; ++c) {
      const Pack offset =
          map.offset == nullptr ? 0.0 : Pack::load_first<double>(map.offset + c * lanes, count(c));
      CANCOR_UNROLL
      for (int r = 0; r < Rows; ++r) {
        double* target = &out(i + r, c * lanes);
        Pack sum = sums[0][r][c];
        CANCOR_UNROLL
        for (int s = 1; s < sets; ++s) sum += sums[s][r][c];
        if (update == Update::add) sum += Pack::load_first<double>(target, count(c));
        (sum + offset).store_first(target, count(c));
      }
    }
  }
}

template <std::size_t... I>
constexpr auto strip_table(std::index_sequence<I...> /*unused*/) {
  return std::array{&fill_strip<I / tile_packs + 1, I % tile_packs + 1>...};
}
constexpr auto strips = strip_table(std::make_index_sequence<tile_rows * tile_packs>());

void apply_in_place(const Affine& map, const Table& table, const Selection& rows, Index first,
                    const Matrix<double>& out, Update update) {
  const Index whole = out.rows / tile_rows * tile_rows;
  for (Index c = 0, width = 0; c < map.width; c += width) {
    const bool long_strip = out.rows == 1 && map.width - c >= one_row_packs * lanes;
    width = long_strip ? one_row_packs * lanes : std::min(tile_packs * lanes, map.width - c);
    const double* offset = map.offset == nullptr ? nullptr : map.offset + c;
    const Strip strip{
        table, rows, {map.centre, map.weights + c, map.cols, width, offset}, map.width, update};
    if (long_strip) {
      fill_strip<1, one_row_packs>(strip, first, out.block(0, c, 1, width));
      continue;
    }
    const auto fill = [&](Index start, Index count, Index height) {
      strips[(height - 1) * tile_packs + (width - 1) / lanes](strip, first + start,
                                                              out.block(start, c, count, width));
    };
    if (whole > 0) fill(0, whole, tile_rows);
    if (whole < out.rows) fill(whole, out.rows - whole, out.rows - whole);
  }
}

/// out = images + offset, or += that.
void finish(const Matrix<double>& images, const double* offset, const Matrix<double>& out,
            Update update) {
  for (Index i = 0; i < out.rows; ++i) {
    for (Index j = 0; j < out.cols; j += lanes) {
      const Index count = std::min(lanes, out.cols - j);
      Pack value = Pack::load(&images(i, j));
      if (update == Update::add) value += Pack::load_first<double>(&out(i, j), count);
      if (offset != nullptr) value += Pack::load_first<double>(offset + j, count);
      value.store_first(&out(i, j), count);
    }
  }
}

bool is_readable_in_place(const Table& table, Index rows) {
  return table.type == Type::f64 && !table.byte_swapped &&
         (table.col_stride == sizeof(double) || table.cols <= 64 || rows <= tile_rows);
}

}  // namespace

Projection::Projection(Arena& arena, const Affine& map, const Table& like, Index rows)
    : map_(map), shares_columns_(rows <= 16 || (rows <= block_rows && map.cols >= 8 * rows)) {
  const bool in_place = is_readable_in_place(like, rows);
  const bool thin = rows > 2 * map.width && is_thin(like, map.width) &&
                    (!in_place || map.cols >= 10 * map.width + 4);
  const bool large = rows >= 256 && map.width > 8 * lanes && map.cols >= 64;
  if (in_place && !thin && !large) return;
  scale_and_shift_ = zeros(arena, 2, map.cols);
  std::fill_n(scale_and_shift_.row(0), map.cols, 1.0);
  if (map.centre != nullptr) std::copy_n(map.centre, map.cols, scale_and_shift_.row(1));
  if (large) padded_ = padded(arena, map.weights, map.cols, map.width);
  if (!thin) return;
  directions_ = matrix(arena, map.width, map.cols);
  for (Index c = 0; c < map.width; ++c) {
    for (Index j = 0; j < map.cols; ++j) directions_(c, j) = map.weights[j * map.width + c];
  }
}

void Projection::apply(const Table& table, const Selection& rows, Index first,
                       const Matrix<double>& out, Update update) const {
  if (scale_and_shift_.rows == 0 && map_.cols * map_.width <= 4096) {
    return apply_in_place(map_, table, rows, first, out, update);
  }
  const auto by_inner_products = [&](const Matrix<double>& images) {
    project_thin(table, rows, first, scale_and_shift_.pack_row(0), scale_and_shift_.pack_row(1),
                 directions_, images);
  };
  const bool thin = directions_.rows > 0;
  if (thin && update == Update::assign && map_.offset == nullptr) return by_inner_products(out);
  const Scratch scratch;
  const auto images = zeros(scratch, out.rows, out.cols);
  if (thin) {
    by_inner_products(images);
  } else if (shares_columns_) {
    // The weights are the larger operand: they are read once, in order, and shared by the threads.
    sum_over_rows(images, map_.cols, work_of(30 + 2 * out.rows, map_.cols, map_.width),
                  [&](Index column, Index count, const Matrix<double>& sums) {
                    add_band(table, rows, first, column, count, sums);
                  });
  } else {
    for (Index column = 0; column < map_.cols; column += band_cols) {
      add_band(table, rows, first, column, std::min(band_cols, map_.cols - column), images);
    }
  }
  finish(images, map_.offset, out, update);
}

void Projection::add_band(const Table& table, const Selection& rows, Index first, Index column,
                          Index count, const Matrix<double>& sums) const {
  const auto add_runs = [&](Table values, const Selection& chosen, Index from,
                            const double* centre) {
    const Index run = map_.width <= 8 * lanes || map_.cols * map_.width <= 50'000
                          ? band_cols
                          : 32;  // Rows of weights read side by side.
    for (Index j = 0; j < count; j += run) {
      if (j > 0) values.data = address(values, 0, run);
      apply_in_place(
          {centre == nullptr ? nullptr : centre + column + j,
           map_.weights + (column + j) * map_.width, std::min(run, count - j), map_.width},
          values, chosen, from, sums, Update::add);
    }
  };
  if (scale_and_shift_.rows == 0) {
    Table band = table;
    band.data = address(table, 0, column);
    return add_runs(band, rows, first, map_.centre);
  }
  const Scratch scratch;
  const auto centred = matrix(scratch, sums.rows, round_up(count, lanes)).left(count);
  load_block(table, rows, first, column / lanes, scale_and_shift_.pack_row(0) + column / lanes,
             scale_and_shift_.pack_row(1) + column / lanes, centred);
  if (padded_.rows == 0) return add_runs(table_of(centred), {sums.rows}, 0, nullptr);
  multiply(sums, centred, padded_.middle_rows(column, count), {Update::add});
}

}  // namespace cancor

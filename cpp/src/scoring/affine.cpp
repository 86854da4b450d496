#include "scoring/affine.hpp"

#include <utility>

namespace cancor {
namespace {

constexpr Index tile_rows = many_registers ? 8 : 4;
constexpr Index tile_packs = 3;

/// A product of rows of doubles, read in place, with up to `tile_packs` Packs of a map's columns.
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
  for (Index c = 0; c < map.width; c += tile_packs * lanes) {
    const Index width = std::min(tile_packs * lanes, map.width - c);
    const double* offset = map.offset == nullptr ? nullptr : map.offset + c;
    const Strip strip{
        table, rows, {map.centre, map.weights + c, map.cols, width, offset}, map.width, update};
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

bool holds_doubles(const Table& table) { return table.type == Type::f64 && !table.byte_swapped; }

bool suits_reading_in_place(const Affine& map, const Table& table) {
  const bool thin = map.width <= 4 && map.cols >= 12 * map.width + 4;
  return holds_doubles(table) && !thin && map.cols * round_up(map.width, lanes) <= 4096 &&
         (table.col_stride == sizeof(double) || table.cols <= 16);
}

}  // namespace

Projection::Projection(Arena& arena, const Affine& map, const Table& like, Index rows) : map_(map) {
  if (rows <= (map.width > 4 ? 16 : 4) || suits_reading_in_place(map, like)) return;
  state_ = initial_state(arena, like);
  if (map.centre != nullptr) std::copy_n(map.centre, map.cols, state_.row(State::shift));
  padded_ = padded(arena, map.weights, map.cols, map.width);
}

void Projection::apply(const Table& table, const Selection& rows, Index first,
                       const Matrix<double>& out, Update update) const {
  if (padded_.rows > 0) return apply_padded(table, rows, first, out, update);
  if (holds_doubles(table) && map_.cols * map_.width <= 4096) {
    return apply_in_place(map_, table, rows, first, out, update);
  }
  apply_to_few(table, rows, first, out, update);
}

// The weights are then the larger operand: they are read once, in order, and shared by the threads.
void Projection::apply_to_few(const Table& table, const Selection& rows, Index first,
                              const Matrix<double>& out, Update update) const {
  const Scratch scratch;
  const auto values = matrix(scratch, out.rows, map_.cols);
  Table turned = table;
  std::swap(turned.row_stride, turned.col_stride);
  for (Index i = 0; i < out.rows; ++i) {
    load_column(turned, {map_.cols}, rows.source(first + i), values.row(i));
  }
  const auto images = zeros(scratch, out.rows, map_.width);
  const Index run = map_.width > 8 * lanes ? 32 : block_rows;  // Rows that are read side by side.
  const auto add_terms = [&](Index start, Index count, const Matrix<double>& sums) {
    for (Index j = start; j < start + count; j += run) {
      const auto part = values.block(0, j, out.rows, std::min(run, start + count - j));
      const double* centre = map_.centre == nullptr ? nullptr : map_.centre + j;
      apply_in_place({centre, map_.weights + j * map_.width, part.cols, map_.width}, table_of(part),
                     {out.rows}, 0, sums, Update::add);
    }
  };
  sum_over_rows(images, map_.cols, work_of(30 + 2 * out.rows, map_.cols, map_.width), add_terms);
  finish(images, map_.offset, out, update);
}

void Projection::apply_padded(const Table& table, const Selection& rows, Index first,
                              const Matrix<double>& out, Update update) const {
  if (update == Update::assign && map_.offset == nullptr &&
      project_thin(table, rows, first, state_.pack_row(State::scale), state_.pack_row(State::shift),
                   padded_, out)) {
    return;
  }
  Reader reader;
  reader.table = table;
  reader.rows = {rows};
  reader.state = state_;
  const Scratch scratch;
  const auto images = matrix(scratch, out.rows, out.cols);
  reader.project(first, padded_, images);
  finish(images, map_.offset, out, update);
}

}  // namespace cancor

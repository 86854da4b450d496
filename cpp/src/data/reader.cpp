#include "data/reader.hpp"

#include "cancor/error.hpp"
#include "runtime/message.hpp"
#include "runtime/parallel.hpp"

namespace cancor {

Rows Rows::part(Arena& arena, const Selection& positions) const {
  Rows rows = *this;
  static_cast<Selection&>(rows) = at(arena, positions);
  rows.mass = work_of(positions.count);
  if (roots != nullptr) {
    double* own = zero_vector(arena, positions.count);
    for (Index i = 0; i < positions.count; ++i) own[i] = roots[positions.source(i)];
    rows.roots = own;
    rows.mass = dot(own, own, positions.count);
  }
  rows.n = effective_size(rows.mass * unit, work_of(rows.count));
  return rows;
}

Matrix<double> initial_state(Arena& arena, const Table& table) {
  const auto state = matrix(arena, ColumnStats::count, table.cols);
  const Pack rounding = epsilon_of(table, 0);
  for (Index j = 0; j < state.packs(); ++j) {
    CANCOR_UNROLL
    for (Index row = 0; row < ColumnStats::count; ++row) {
      state.pack_row(row)[j] =
          row == ColumnStats::rounding ? rounding : Pack(row == ColumnStats::scale ? 1.0 : 0.0);
    }
  }
  for (Index j = 0; (table.epsilon != nullptr || table.type == Type::computed) && j < table.cols;
       ++j) {
    state(ColumnStats::rounding, j) = epsilon_of(table, j);
  }
  return state;
}

Reader::Reader(Arena& arena, const Table& values, const Rows& selected, const char* argument)
    : table(values),
      rows(selected),
      name(argument),
      state(initial_state(arena, values)),
      sampled_variance_(arena.take<double>(state.packs() * lanes)) {}

Reader Reader::at(Arena& arena, const Selection& positions) const {
  Reader reader = *this;
  reader.rows = rows.part(arena, positions);
  reader.state = copied(arena, state);
  if (confound_basis.cols > 0) reader.confound_basis = take_rows(arena, confound_basis, positions);
  return reader;
}

void Reader::load(Index first_row, Index first_pack, const Block& out) const {
  const auto row_of = [&](ColumnStats::Row row) { return state.pack_row(row) + first_pack; };
  load_block(table, rows, first_row, first_pack, row_of(ColumnStats::scale),
             row_of(ColumnStats::shift), out);
  if (is_plain()) return;

  const bool adjusted = confound_basis.cols > 0;

  const Pack* gains = gain == nullptr ? nullptr : reinterpret_cast<const Pack*>(gain) + first_pack;
  const double* roots = rows.roots == nullptr ? nullptr : rows.roots + first_row;
  const auto each_value = [out](Index j, const auto& function) {
    Pack* value = &out(0, j);
    for (Index i = 0; i < out.rows; ++i, value += out.row_step) *value = function(i, *value);
  };
  for (Index j = 0; j < out.packs; ++j) {
    const Pack centre =
        row_of(ColumnStats::offset)[j] + (gains == nullptr ? 0.0 : row_of(ColumnStats::drift)[j]);
    const Pack factor = gains == nullptr || adjusted ? 1.0 : gains[j];
    if (roots == nullptr) {
      each_value(j, [=](Index /*row*/, Pack value) { return (value - centre) * factor; });
    } else {
      each_value(j, [=](Index i, Pack value) { return (value - centre) * factor * roots[i]; });
    }
  }
  if (!adjusted) return;
  multiply_block(out, confound_basis.middle_rows(first_row, out.rows),
                 Block(confound_effects).columns(first_pack, out.packs), Update::subtract);
  for (Index j = 0; gains != nullptr && j < out.packs; ++j) {
    each_value(j, [factor = gains[j]](Index /*row*/, Pack value) { return value * factor; });
  }
}

void Reader::project(Index first_row, const Matrix<double>& map, const Matrix<double>& out,
                     Part shape) const {
  const Scratch scratch;
  if (is_plain() && is_thin(table, map.cols)) {
    return project_thin(table, rows, first_row, state.pack_row(ColumnStats::scale),
                        state.pack_row(ColumnStats::shift), transposed_copy(scratch, map), out);
  }
  const auto buffer = matrix(scratch, out.rows, round_up(std::min(band_cols, table.cols), lanes));
  for (Index first = 0; first < table.cols; first += band_cols) {
    const auto block = buffer.left(std::min(band_cols, table.cols - first));
    load(first_row, first / lanes, block);
    const Index skipped = shape == Part::upper ? first : 0;
    multiply(out.block(0, skipped, out.rows, out.cols - skipped), block,
             map.block(first, skipped, block.cols, map.cols - skipped),
             {.update = first == 0 ? Update::assign : Update::add, .right = shape});
  }
}

Matrix<double> Reader::projected(Arena& arena, const Matrix<double>& map, Part shape) const {
  // The products fill the padding, which saves a pass to clear it.
  const auto out = matrix(arena, rows.count, round_up(map.cols, lanes)).left(map.cols);
  const double work = work_of(rows.count, table.cols + lanes, 2 * map.stride + 20);
  const Index share = std::clamp<Index>(rows.count / block_rows / 32, 1, 16) * block_rows;
  parallel_for(ceil_div(out.rows, share), work, [&](Index task) {
    for (Index first = task * share; first < std::min(out.rows, (task + 1) * share);
         first += block_rows) {
      const auto part = out.middle_rows(first, std::min(block_rows, out.rows - first));
      if (is_thin(table, map.cols)) fill_zero(part);
      project(first, map, part, shape);
    }
  });
  return out;
}

void Reader::guess_shift() {
  constexpr Index taken = FewRows::count + FewRows::followers;
  std::array<Index, taken> index;
  CANCOR_UNROLL
  for (Index i = 0; i < taken; ++i) {
    const Index row =
        scattered_row(i % FewRows::count, FewRows::count, rows.count) + i / FewRows::count;
    index[i] = rows.source(std::min(row, rows.count - 1));
  }
  Mask repeats = false;
  for (Index j = 0; j < state.packs(); ++j) {
    std::array<Pack, taken> values;
    load_few(table, index, j, state.pack_row(ColumnStats::scale)[j], values);
    const FewRows few(values.data());
    state.pack_row(ColumnStats::shift)[j] = few.centre;
    few.variance.store(sampled_variance_ + j * lanes);
    repeats = repeats || (few.repeat && (few.use_bits_beyond(16) || rows.roots != nullptr));
    Pack& rounding = state.pack_row(ColumnStats::rounding)[j];
    if (!rounding_verified) rounding = coarsest_rounding(few, rounding);
  }
  repeats_values = any(repeats);
  if (table.type == Type::f16) verify_rounding();  // Its subnormal numbers are coarser than eps.
}

void Reader::verify_rounding() const {
  if (rounding_verified) return;
  const Scratch scratch;
  const auto digits = no_digits(scratch, table.cols);
  read_binary_digits(table, rows, digits);
  for (Index j = 0; j < table.cols; ++j) {
    state(ColumnStats::rounding, j) = rounding_of(digits, j, epsilon_of(table, j));
  }
  rounding_verified = true;
}

void Reader::record_pass(const double* sums, const double* squares, const double* nonzero) const {
  const Pack share = 1 / rows.mass;
  Mask barely_varies = false;
  for (Index j = 0; j < state.packs(); ++j) {
    const Pack drift = Pack::load(sums + j * lanes) * share;
    const Pack square = Pack::load(squares + j * lanes);
    const Mask vanished = square == 0.0 && !(Pack::load(nonzero + j * lanes) == 0.0);
    state.pack_row(ColumnStats::drift)[j] = drift;
    state.pack_row(ColumnStats::square)[j] = select(vanished, 1e-300, square);
    const Pack step =
        8.0 * state.pack_row(ColumnStats::rounding)[j] * state.pack_row(ColumnStats::shift)[j];
    barely_varies = barely_varies || (square > 0.0 && square * share - drift * drift < step * step);
  }
  if (any(barely_varies)) verify_rounding();
}

bool Reader::in_range() const {
  Mask good = true;
  for (Index j = 0; j < state.packs(); ++j) {
    const Pack square = state.pack_row(ColumnStats::square)[j];
    good = good && square < 1e280 && (square > 1e-240 || square == 0.0) &&
           abs(state.pack_row(ColumnStats::shift)[j]) < 1e140;
  }
  return !any(!good);
}

bool Reader::near_mean() const {
  Mask good = true;
  for (Index j = 0; j < state.packs(); ++j) {
    const Pack drift = state.pack_row(ColumnStats::drift)[j];
    good = good && rows.mass * drift * drift <= 0.97 * state.pack_row(ColumnStats::square)[j];
  }
  return !any(!good);
}

// Such rows are either missed by those that gave the shift, or among them.
bool Reader::is_dominated() const {
  Mask dominated = 64 * rows.mass < work_of(rows.count);
  const Pack most = confound_basis.cols > 0 ? infinity : 6;
  for (Index j = 0; j < state.packs(); ++j) {
    const Pack square = state.pack_row(ColumnStats::square)[j];
    const Pack sampled = Pack::load(sampled_variance_ + j * lanes) * rows.mass;
    dominated =
        dominated || (sampled > 0.0 && (sampled < 0.01 * square || sampled > most * square));
  }
  return any(dominated);
}

void Reader::survey() const {
  const Scratch scratch;
  constexpr Index squares = total_count;
  const auto totals =
      sum_by_column(scratch, *this, total_count + 1,
                    [&](Index first, const Block& block, const Matrix<double>& sums) {
                      for (Index j = 0; j < block.packs; ++j) {
                        Pack sum = 0.0;
                        Pack size = 0.0;
                        Pack square = 0.0;
                        for (Index i = 0; i < block.rows; ++i) {
                          const Pack value = block(i, j);
                          sum += rows.roots == nullptr ? value : value * rows.roots[first + i];
                          size += abs(value);
                          square += value * value;
                        }
                        sums.pack_row(column_sums)[j] += sum;
                        sums.pack_row(column_bits)[j] += size;
                        sums.pack_row(squares)[j] += square;
                      }
                    });
  record_pass(totals.row(column_sums), totals.row(squares), totals.row(column_bits));
}

void Reader::choose_scale() const {
  const Scratch scratch;
  const Reader raw(scratch, table, {{rows.count, rows.index}}, name);
  constexpr int headroom = 44;  // Bits that keep the sum of any number of rows finite.
  const auto sizes =
      sum_by_column(scratch, raw, 1, [](Index, const Block& block, const Matrix<double>& sums) {
        for (Index j = 0; j < block.packs; ++j) {
          for (Index i = 0; i < block.rows; ++i) {
            sums.pack_row(0)[j] += abs(block(i, j)) * std::ldexp(1.0, -headroom);
          }
        }
      });
  if (!std::all_of(sizes.data, sizes.data + table.cols,
                   [](double size) { return std::isfinite(size); })) {
    for (Index i = 0; i < rows.count; ++i) {
      check_row(table, name, rows.source(i), true);
      if (i % 4096 == 0) checkpoint();
    }
  }
  for (Index j = 0; j < table.cols; ++j) {
    if (sizes(0, j) == 0) continue;
    const int exponent = std::ilogb(sizes(0, j)) + headroom;
    if (exponent < -960) {
      throw Error(message("column ", j, " of ", name,
                          " is so small that its weights would overflow; rescale it"));
    }
    state(ColumnStats::scale, j) = std::ldexp(1.0, -std::min(exponent, 1020));
  }
}

void Reader::settle() {
  if (settled) return;
  settled = true;
  survey();
  if (sound()) return;
  choose_scale();
  guess_shift();
  survey();
  if (sound()) return;
  add_row(state, ColumnStats::shift, 1.0, state, ColumnStats::drift);
  survey();
}

Matrix<double> sum_by_column(Arena& arena, const Reader& reader, Index height, BlockTask task) {
  const auto sums = zeros(arena, height, reader.table.cols);
  const double work_per_column = work_of(reader.rows.count, 30 + 2 * height);
  const Index bands = ceil_div(sums.cols, band_cols);
  parallel_over_problems(bands, work_of(work_per_column, sums.cols), [&](Index band) {
    const Index first_col = band * band_cols;
    const auto part = sums.block(0, first_col, height, std::min(band_cols, sums.cols - first_col));
    sum_over_rows(part, reader.rows.count, work_of(work_per_column, part.packs(), lanes),
                  [&](Index first, Index count, const Matrix<double>& out) {
                    const Scratch scratch;
                    const Block block = panels(scratch, count, part.packs());
                    reader.load(first, first_col / lanes, block);
                    task(first, block, out);
                  });
  });
  return sums;
}

Matrix<double> basis_products(Arena& arena, const Reader& reader, const Matrix<double>& basis) {
  return sum_by_column(
      arena, reader, basis.cols, [&](Index first, const Block& block, const Matrix<double>& sums) {
        multiply_block(sums, transposed(basis.middle_rows(first, block.rows)), block, Update::add);
      });
}

}  // namespace cancor

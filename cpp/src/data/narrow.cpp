#include "data/narrow.hpp"

#include <utility>

namespace cancor {
namespace {

/// All but the last are for rows in order, without weights or a basis; `by_values` is for any
/// strides.
enum class Reading : std::uint8_t { double_rows, float_rows, by_values, general };

Index size_of(Type type) { return type == Type::f64 ? 8 : (type == Type::f32 ? 4 : 2); }

bool has_contiguous_rows(const Table& table) {
  return table.cols == 1 || table.col_stride == size_of(table.type);
}

/// The loading of one side's rows, in values that no store can alias.
struct Source {
  explicit Source(const Reader& reader)
      : data(address(reader.table, 0, 0)),
        stride(reader.table.row_stride),
        col_stride(reader.table.col_stride),
        cols(reader.table.cols),
        size(size_of(reader.table.type)),
        later_table(reader.later_table),
        scale(select(Pack::positions() < work_of(cols),
                     reader.state.pack_row(ColumnStats::scale)[0], 0.0)),
        shift(reader.state.pack_row(ColumnStats::shift)[0]) {}

  /// `later` is a row to fetch meanwhile.
  template <Reading How, int Width>
  CANCOR_INLINE Pack load(Index row, Index later) const {
    const char* values = data + row * stride;
    const auto wanted = reinterpret_cast<std::uintptr_t>(data) + later_table + later * stride;
    if constexpr (How == Reading::by_values) {
      prefetch(wanted + std::min(row & 7, cols - 1) * col_stride);  // A line lasts eight rows.
      Pack gathered = 0.0;
      CANCOR_UNROLL
      for (int c = 0; c < Width; ++c) {
        const Pack value = read<double>(values + (c + 1 < Width ? c : cols - 1) * col_stride);
        gathered = merge_bits(gathered, masked(Pack::positions() == work_of(c), value));
      }
      return gathered * scale - shift;
    }
    prefetch(wanted);
    // Rows out of order may straddle two lines that are new.
    if (How == Reading::general) prefetch(wanted + cols * size - 1);
    if (How == Reading::double_rows || (How == Reading::general && size == 8)) {
      return Pack::load_first<double>(values, cols) * scale - shift;
    }
    if (How == Reading::general && size == 2)
      return Pack::load_first<Eigen::half>(values, cols) * scale - shift;
    return Pack::load_first<float>(values, cols) * scale - shift;
  }

  const char* data;
  Index stride;
  Index col_stride;
  Index cols;
  Index size;  // Of a value, in bytes.
  Index later_table;
  Pack scale;
  Pack shift;
};

/// A row of values as those of a basis.
template <int Width>
CANCOR_INLINE Pack in_basis(Pack row, const Basis* basis) {
  if (basis == nullptr) return row;
  std::array<double, lanes> values;
  row.store(values.data());
  const Matrix<double>& map = basis->from_columns;
  Pack sum = 0.0;
  CANCOR_UNROLL
  for (int c = 0; c < Width; ++c) {
    if (c + 1 < Width || c < map.rows) sum += values[c] * map.pack_row(0)[c];
  }
  return sum;
}

/// Adds some rows to the products, and to the two rows of totals after them. P and Q are the sides'
/// columns, or one more.
template <int P, int Q, Reading How>
void add_rows(const Reader& first, const Reader& second, const Bases bases, Index begin,
              Index count, const Matrix<double>& sums) {
  constexpr bool plain = How != Reading::general;
  const Source x(first);
  const Source y(second);
  const Rows rows = first.rows;
  const Index distance = x.later_table != 0 ? 0 : (rows.index == nullptr ? 64 : 24);
  std::array<Pack, P + 2 * Q + 4> totals;
  CANCOR_UNROLL
  for (int i = 0; i < P + 2 * Q + 4; ++i) totals[i] = 0.0;
  constexpr int yx = P;
  constexpr int yy = P + Q;
  constexpr int rest = P + 2 * Q;
  for (Index i = begin; i < begin + count; ++i) {
    const Index row = plain ? i : rows.source(i);
    const Index later = plain ? i + distance : rows.source(std::min(i + distance, rows.count - 1));
    const Pack root = plain ? 1.0 : rows.root(i);
    std::array<double, lanes> values;
    const Pack a = in_basis<P>(x.load<How, P>(row, later) * root, plain ? nullptr : bases[0]);
    a.store(values.data());
    totals[rest] += a * root;
    totals[rest + 1] = merge_bits(totals[rest + 1], a);
    CANCOR_UNROLL
    for (int c = 0; c < P; ++c) totals[c] += values[c] * a;
    if constexpr (Q > 0) {
      const Pack b = in_basis<Q>(y.load<How, Q>(row, later) * root, plain ? nullptr : bases[1]);
      b.store(values.data());
      totals[rest + 2] += b * root;
      totals[rest + 3] = merge_bits(totals[rest + 3], b);
      CANCOR_UNROLL
      for (int c = 0; c < Q; ++c) {
        totals[yx + c] += values[c] * a;
        totals[yy + c] += values[c] * b;
      }
    }
  }
  CANCOR_UNROLL
  for (int c = 0; c < P; ++c) sums.pack_row(c)[0] += totals[c];
  CANCOR_UNROLL
  for (int c = 0; c < Q; ++c) {
    sums.pack_row(lanes + c)[0] += totals[yx + c];
    sums.pack_row(lanes + c)[1] += totals[yy + c];
  }
  CANCOR_UNROLL
  for (int side = 0; side < (Q > 0 ? 2 : 1); ++side) {
    sums.pack_row(sums.cols + column_sums)[side] += totals[rest + 2 * side];
    sums.pack_row(sums.cols + column_bits)[side] +=
        indicator(!(totals[rest + 2 * side + 1] == 0.0));
  }
}

/// The widths for which there are kernels; 0 stands for no second side.
constexpr std::array<int, 7> widths{0, 1, 2, 3, 4, 6, 8};
constexpr Index place_of(Index cols) { return cols <= 4 ? cols : (cols + 5) / 2; }
constexpr Index width_count = place_of(lanes) + 1;

template <Reading How, std::size_t... I>
constexpr auto kernel_table(std::index_sequence<I...> /*unused*/) {
  return std::array{&add_rows<widths[I / width_count + 1], widths[I % width_count], How>...};
}
template <Reading How>
constexpr auto kernels =
    kernel_table<How>(std::make_index_sequence<(width_count - 1) * width_count>());

bool fits_a_pack(const Reader& reader) {
  const Table& table = reader.table;
  return table.cols <= lanes &&
         (table.type == Type::f64 || table.type == Type::f32 || table.type == Type::f16) &&
         !table.byte_swapped && reader.gain == nullptr && reader.confound_basis.cols == 0;
}

}  // namespace

std::optional<Gram> narrow_gram(Arena& arena, const Reader& first, const Reader* second,
                                const Bases& bases) {
  const Reader& last = second == nullptr ? first : *second;
  if (!fits_a_pack(first) || !fits_a_pack(last)) return std::nullopt;
  const bool contiguous = has_contiguous_rows(first.table) && has_contiguous_rows(last.table);
  const Index q = second == nullptr ? 0 : second->table.cols;
  const bool plain = first.rows.index == nullptr && first.rows.roots == nullptr &&
                     first.table.type == last.table.type && first.table.type != Type::f16 &&
                     !any(bases);
  const bool doubles = first.table.type == Type::f64;
  // With more columns, transposing them a square at a time is faster than gathering their values.
  if (!contiguous && !(plain && doubles && first.table.cols + q <= 10)) return std::nullopt;
  const auto& choices = !contiguous ? kernels<Reading::by_values>
                        : !plain    ? kernels<Reading::general>
                        : doubles   ? kernels<Reading::double_rows>
                                    : kernels<Reading::float_rows>;
  const auto kernel = choices[(place_of(first.table.cols) - 1) * width_count + place_of(q)];
  const Index cols = q == 0 ? lanes : 2 * lanes;
  const auto sums = zeros(arena, cols + total_count, cols);
  // The rounding of a long block counts only where there are few blocks.
  const Index height = first.rows.count <= 512 ? block_rows : 2 * block_rows;
  const Index chunks = sum_over_rows(
      sums, first.rows.count, work_of(first.rows.count, 2 * lanes, first.table.cols + 2 * q + 8),
      [&](Index begin, Index count, const Matrix<double>& part) {
        kernel(first, last, bases, begin, count, part);
      },
      height);
  return Gram{sums.top(cols), sums.middle_rows(cols, total_count),
              SummingError(first.rows.count, height, chunks)};
}

bool narrow_squares(const Reader& reader, const Matrix<double>& map, const double* centres,
                    const Matrix<double>& squares) {
  if (!fits_a_pack(reader) || !has_contiguous_rows(reader.table) || map.cols > 3) return false;
  const auto add_block = [&](Index begin, Index count, const Matrix<double>& sums) {
    const Source source(reader);
    const Rows rows = reader.rows;
    for (Index c = 0; c < map.cols; ++c) {
      std::array<double, lanes> direction{};
      for (Index j = 0; j < map.rows; ++j) direction[j] = map(j, c);
      const Pack weights = Pack::load(direction.data());
      const Pack centre = select(Pack::positions() == 0.0, centres[c], 0.0);
      const bool plain = rows.index == nullptr && rows.roots == nullptr && source.size == 8;
      Pack total = 0.0;
      for (Index first = begin; first < begin + count; first += lanes) {
        Square terms;  // Transposed, its sum holds a row's value in each lane.
        if (plain && first + lanes <= begin + count) {
          CANCOR_UNROLL
          for (Index r = 0; r < lanes; ++r) {
            terms.set(r, source.load<Reading::double_rows, 0>(first + r, first + r + 64) * weights -
                             centre);
          }
        } else {
          CANCOR_UNROLL
          for (Index r = 0; r < lanes; ++r) {
            const Index i = std::min(first + r, begin + count - 1);
            const Pack values = source.load<Reading::general, 0>(
                rows.source(i), rows.source(std::min(i + 24, rows.count - 1)));
            terms.set(r, (values * weights - centre) * (i == first + r ? rows.root(i) : 0));
          }
        }
        terms.transpose();
        Pack values = terms[0];
        CANCOR_UNROLL
        for (Index r = 1; r < lanes; ++r) values += terms[r];
        total += values * values;
      }
      sums(0, c) += sum_of_lanes(total);
    }
  };
  sum_over_rows(squares, reader.rows.count, work_of(reader.rows.count, 150, map.cols), add_block,
                2 * block_rows);
  return true;
}

}  // namespace cancor

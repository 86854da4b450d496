#include "data/narrow.hpp"

#include <utility>

namespace cancor {
namespace {

/// The loading of one side's rows, in values that no store can alias.
struct Source {
  explicit Source(const Reader& reader)
      : data(address(reader.table, 0, 0)),
        stride(reader.table.row_stride),
        cols(reader.table.cols),
        doubles(reader.table.type == Type::f64),
        later_table(reader.later_table),
        scale(reader.state.pack_row(State::scale)[0]),
        shift(reader.state.pack_row(State::shift)[0]) {}

  /// `later` is a row to fetch meanwhile. Rows out of order may straddle two lines that are new.
  template <bool Plain>
  CANCOR_INLINE Pack load(Index row, Index later) const {
    const char* values = data + row * stride;
    const auto wanted = reinterpret_cast<std::uintptr_t>(data) + later_table + later * stride;
    prefetch(wanted);
    if (!Plain) prefetch(wanted + cols * (doubles ? 8 : 4) - 1);
    return (Plain || doubles ? Pack::load_first<double>(values, cols)
                             : Pack::load_first<float>(values, cols)) *
               scale -
           shift;
  }

  const char* data;
  Index stride;
  Index cols;
  bool doubles;
  Index later_table;
  Pack scale;
  Pack shift;
};

/// Adds some rows to the products, and to the two rows of totals after them. P and Q are at least
/// the sides' columns. `Plain` rows are doubles, all in order, and have no weights.
template <int P, int Q, bool Plain>
void add_rows(const Reader& first, const Reader& second, Index begin, Index count,
              const Matrix<double>& sums) {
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
    const Index row = Plain ? i : rows.source(i);
    const Index later = Plain ? i + distance : rows.source(std::min(i + distance, rows.count - 1));
    const Pack root = Plain ? 1.0 : rows.root(i);
    std::array<double, lanes> values;
    const Pack a = Plain ? x.load<Plain>(row, later) : x.load<Plain>(row, later) * root;
    a.store(values.data());
    totals[rest] += Plain ? a : a * root;
    totals[rest + 1] = merge_bits(totals[rest + 1], a);
    CANCOR_UNROLL
    for (int c = 0; c < P; ++c) totals[c] += values[c] * a;
    if constexpr (Q > 0) {
      const Pack b = Plain ? y.load<Plain>(row, later) : y.load<Plain>(row, later) * root;
      b.store(values.data());
      totals[rest + 2] += Plain ? b : b * root;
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
constexpr Index places = place_of(lanes) + 1;

template <bool Plain, std::size_t... I>
constexpr auto kernel_table(std::index_sequence<I...> /*unused*/) {
  return std::array{&add_rows<widths[I / places + 1], widths[I % places], Plain>...};
}
template <bool Plain>
constexpr auto kernels = kernel_table<Plain>(std::make_index_sequence<(places - 1) * places>());

}  // namespace

bool is_narrow(const Reader& reader) {
  const Table& table = reader.table;
  const Index size = table.type == Type::f64 ? sizeof(double) : sizeof(float);
  return table.cols <= lanes && (table.type == Type::f64 || table.type == Type::f32) &&
         !table.byte_swapped && (table.cols == 1 || table.col_stride == size) &&
         reader.gain == nullptr && reader.confound_basis.cols == 0;
}

Gram narrow_gram(Arena& arena, const Reader& first, const Reader* second) {
  const Reader& last = second == nullptr ? first : *second;
  const Index q = second == nullptr ? 0 : second->table.cols;
  const bool plain = first.rows.index == nullptr && first.rows.roots == nullptr &&
                     first.table.type == Type::f64 && last.table.type == Type::f64;
  const auto kernel =
      (plain ? kernels<true>
             : kernels<false>)[(place_of(first.table.cols) - 1) * places + place_of(q)];
  const Index cols = q == 0 ? lanes : 2 * lanes;
  const auto sums = zeros(arena, cols + total_count, cols);
  const Index depth = sum_over_rows(
      sums, first.rows.count, work_of(first.rows.count, 2 * lanes, first.table.cols + 2 * q + 8),
      [&](Index begin, Index count, const Matrix<double>& part) {
        kernel(first, last, begin, count, part);
      },
      2 * block_rows);
  return {sums.top(cols), sums.middle_rows(cols, total_count), work_of(depth)};
}

}  // namespace cancor

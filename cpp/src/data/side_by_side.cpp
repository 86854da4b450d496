#include "data/side_by_side.hpp"

namespace cancor {
namespace {

/// How many of a reader's rows fit in a Pack, and can be read as if they were one.
Index rows_in_a_pack(const Reader& reader) {
  const Table& table = reader.table;
  const bool even = table.cols == 1 || table.row_stride == table.cols * table.col_stride;
  return even && reader.rows.index == nullptr && reader.is_plain() ? lanes / table.cols : 0;
}

/// Reads the first count * group rows as `count` longer ones.
Reader grouped(Arena& arena, Reader reader, Index count, Index group) {
  const Matrix<double> state = reader.state;
  Table& table = reader.table;
  if (table.cols == 1) table.col_stride = table.row_stride;
  table.cols *= group;
  table.row_stride *= group;
  reader.rows.count = count;
  reader.state = zeros(arena, State::count, table.cols);
  for (const State::Row row : {State::scale, State::shift}) {
    for (Index j = 0; j < table.cols; ++j) reader.state(row, j) = state(row, j % state.cols);
  }
  return reader;
}

Reader rows_from(Reader reader, Index first) {
  reader.table.data = address(reader.table, first, 0);
  reader.rows.count -= first;
  return reader;
}

}  // namespace

Index SideBySide::operator()(Index first_row, Index count, std::uintptr_t* lines,
                             Index room) const {
  Index listed = 0;
  for (const Reader* reader : {&first_, second_}) {
    if (reader == nullptr) continue;
    const Index start = reader->later_table != 0 ? first_row : first_row + count;
    const Index size = std::min(count, reader->rows.count - start);
    if (size > 0) {
      listed += list_lines(reader->table, reader->rows, start, size, reader->later_table,
                           lines + listed, room - listed);
    }
  }
  return listed;
}

void SideBySide::operator()(Index first_row, Index first_pack, const Block& out) const {
  const Index boundary = first_.state.packs();
  const Index before = std::clamp<Index>(boundary - first_pack, 0, out.packs);
  if (before > 0) first_.load(first_row, first_pack, out.columns(0, before));
  if (before < out.packs) {
    second_->load(first_row, first_pack + before - boundary,
                  out.columns(before, out.packs - before));
  }
}

// A Pack that holds one row of a few columns is mostly padding. Several rows are then read as one,
// and their own products lie along the diagonals of the larger Gram matrix.
Gram SideBySide::summed(Arena& arena) const {
  const Reader& last = second_ == nullptr ? first_ : *second_;
  const Index group =
      first_.rows.count < 512 ? 0 : std::min(rows_in_a_pack(first_), rows_in_a_pack(last));
  if (group < 2) return gram(arena, stream(), first_.rows.roots);

  const auto gram_of = [&](const Reader& first, const Reader& second) {
    const SideBySide both(first, second_ == nullptr ? nullptr : &second);
    return gram(arena, both.stream(), nullptr);
  };
  const Index count = (first_.rows.count - 1) / group;
  Gram out = gram_of(rows_from(first_, count * group), rows_from(last, count * group));
  const Scratch scratch(arena);
  const Gram bulk =
      gram_of(grouped(scratch, first_, count, group), grouped(scratch, last, count, group));
  const std::array cols = stream().runs;
  for (Index member = 0; member < group; ++member) {
    for (const Index a : {0, 1}) {
      for (Index i = a * lanes; i < a * lanes + cols[a]; ++i) {
        const Index row = i + member * cols[a];
        out.totals(column_sums, i) += bulk.totals(column_sums, row);
        if (bulk.totals(column_bits, row) != 0) out.totals(column_bits, i) = 1;
        for (Index b = 0; b <= a; ++b) {
          for (Index j = b * lanes; j < b * lanes + cols[b]; ++j) {
            out.products(i, j) += bulk.products(row, j + member * cols[b]);
          }
        }
      }
    }
  }
  out.depth = bulk.depth;
  return out;
}

}  // namespace cancor

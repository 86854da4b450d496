#include "views/columns.hpp"

namespace cancor {
namespace {

struct Filled final : View {
  Filled(const Table& values, const double* fills) : base(values), means(fills) {}

  void read(const Selection& rows, Index first_row, Index first_col,
            const Matrix<double>& out) const override {
    read_part(base, rows, first_row, first_col, out);
    for (Index i = 0; i < out.rows; ++i) {
      double* row = out.row(i);
      for (Index j = 0; j < out.cols; ++j) {
        const double mean = means[first_col + j];
        row[j] = std::isnan(row[j]) ? mean : row[j];
      }
    }
  }
  double rounding(Index column) const override { return epsilon_of(base, column); }

  Table base;
  const double* means;
};

struct Joined final : View {
  explicit Joined(std::span<const Table> tables) : parts(tables) {}

  std::pair<const Table*, Index> find(Index column) const {
    const Table* part = parts.data();
    for (; column >= part->cols; ++part) column -= part->cols;
    return {part, column};
  }
  void read(const Selection& rows, Index first_row, Index first_col,
            const Matrix<double>& out) const override {
    for (Index j = 0, count = 0; j < out.cols; j += count) {
      const auto [part, column] = find(first_col + j);
      count = std::min(part->cols - column, out.cols - j);
      read_part(*part, rows, first_row, column, out.block(0, j, out.rows, count));
    }
  }
  double rounding(Index column) const override {
    return epsilon_of(*find(column).first, find(column).second);
  }

  std::span<const Table> parts;
};

}  // namespace

Table filled(Arena& arena, const Table& table, const double* means) {
  return table.cols == 0 ? table
                         : arena.filled(1, Filled(table, means))->table(table.rows, table.cols);
}

// The sums are of differences from a column's first value, so that a constant stays exactly so.
const double* means_of_present(Arena& arena, const Table& table, const Rows& rows) {
  double* means = arena.filled(table.cols, not_a_number);
  const Scratch scratch(arena);
  for (Index i = 0; i < rows.count && as_vector(means, table.cols).hasNaN(); ++i) {
    const Scratch local;
    const auto row = matrix(local, 1, table.cols);
    read_part(filled(local, table, means), rows, i, 0, row);
    for (Index j = 0; j < table.cols; ++j)
      means[j] = std::isnan(means[j]) && std::isfinite(row(0, j)) ? row(0, j) : means[j];
  }
  Reader reader(scratch, table, {{rows.count, rows.index}}, "");
  std::copy_n(means, table.cols, reader.state.row(ColumnStats::shift));
  const auto sums = sum_by_column(
      scratch, reader, 2, [&](Index first, const Block& block, const Matrix<double>& out) {
        for (Index i = 0; i < block.rows; ++i) {
          const double weight = rows.root(first + i) * rows.root(first + i) / rows.mass;
          for (Index j = 0; j < block.packs; ++j) {
            const auto present = abs(block(i, j)) < infinity;
            out.pack_row(0)[j] += masked(present, weight * block(i, j));
            out.pack_row(1)[j] += masked(present, weight);
          }
        }
      });
  for (Index j = 0; j < table.cols; ++j)
    means[j] = sums(1, j) > 0 ? means[j] + sums(0, j) / sums(1, j) : 0;
  return means;
}

Table joined(Arena& arena, const Table& first, std::span<const Table> rest) {
  if (rest.empty()) return first;
  Table* parts = arena.filled(1 + std::ssize(rest), first);
  std::ranges::copy(rest, parts + 1);
  Index cols = first.cols;
  for (const Table& part : rest) cols += part.cols;
  return arena.filled(1, Joined({parts, 1 + rest.size()}))->table(first.rows, cols);
}

}  // namespace cancor

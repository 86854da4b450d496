// The entry points that apply records to rows.
#include "cancor/apply.hpp"

#include "cancor/error.hpp"
#include "runtime/message.hpp"
#include "runtime/parallel.hpp"
#include "scoring/scores.hpp"
#include "stages/columns.hpp"

namespace cancor {
namespace {

void check_records(const Records& records, int side) {
  if (records.layout.correlations_only) {
    throw Error("the records hold correlations only; fit without correlations_only");
  }
  if (side != 0 && side != 1) throw Error("side must be 0 (X) or 1 (Y)");
}

void check_columns(const Records& records, int side, const Table& table, const Table& confounds) {
  check_records(records, side);
  const Layout& layout = records.layout;
  if (table.cols != layout.sides[side].cols) {
    throw Error(message(side_names[side], " has ", table.cols,
                        " columns, but the model was fitted on ", layout.sides[side].cols,
                        "; pass the same columns"));
  }
  if (confounds.cols != layout.confounds) {
    throw Error(message(
        "confounds has ", confounds.cols, " columns, but the model was fitted with ",
        layout.confounds,
        layout.confounds > 0 ? "; pass confounds= for these rows too" : "; leave confounds out"));
  }
  if (confounds.cols > 0 && confounds.rows != table.rows) {
    throw Error(message(side_names[side], " has ", table.rows, " rows but confounds has ",
                        confounds.rows, "; each needs the same ones"));
  }
}

/// Runs task(problem, record), naming the problem in any error.
template <class Function>
void for_each_problem(const Records& records, const Broadcast& shape, double work_each,
                      const Function& task) {
  const auto per_task = std::clamp<Index>(static_cast<Index>(2e5 / (work_each + 1e4)), 1, 64);
  parallel_over_problems(
      ceil_div(shape.count(), per_task), work_of(shape.count(), work_each + 1e4), [&](Index chunk) {
        for (Index problem = chunk * per_task;
             problem < std::min(shape.count(), (chunk + 1) * per_task); ++problem) {
          try {
            task(problem, records.data +
                              shape.index_into(records.batch_shape, problem) * records.layout.size);
          } catch (Error& error) {
            error.problem = problem;
            error.prefix(shape.label(problem));
            throw;
          }
        }
      });
}

/// out += values weights, for some Packs of the k unpadded columns, from `first` on.
template <int Rows, int Packs>
CANCOR_INLINE void add_strip(const Matrix<double>& values, const double* weights, Index k,
                             Index first, const Matrix<double>& out) {
  std::array<std::array<Pack, Packs>, Rows> sums;
  for (auto& row : sums) row.fill(0.0);
  const Index last_width = std::min(lanes, k - first - (Packs - 1) * lanes);
  for (Index j = 0; j < values.cols; ++j, weights += k) {
    CANCOR_UNROLL
    for (int c = 0; c < Packs; ++c) {
      const Pack weight =
          Pack::load_first<double>(weights + first + c * lanes, c + 1 < Packs ? lanes : last_width);
      CANCOR_UNROLL
      for (int r = 0; r < Rows; ++r) sums[r][c] += values(r, j) * weight;
    }
  }
  CANCOR_UNROLL
  for (int r = 0; r < Rows; ++r) {
    CANCOR_UNROLL
    for (int c = 0; c < Packs; ++c) out.pack_row(r)[first / lanes + c] += sums[r][c];
  }
}

/// For so few rows that copying the weights into padded form would cost more than using them.
template <int Rows>
void transform_rows(const double* record, const Layout& layout, int side, const Table& table,
                    Index first_row, const Matrix<double>& scores) {
  const SideLayout& at = layout.sides[side];
  const Index k = layout.components;
  const Scratch scratch;
  const auto values = matrix(scratch, Rows, at.cols);
  Table turned = table;
  std::swap(turned.row_stride, turned.col_stride);
  for (Index r = 0; r < Rows; ++r) {
    load_column(turned, {at.cols}, first_row + r, values.row(r));
    for (Index j = 0; j < at.cols; ++j) values(r, j) -= record[at.mean + j];
  }
  const auto totals = zeros(scratch, Rows, k);
  sum_over_rows(totals, at.cols, work_of(20 + 2 * Rows, at.cols, k),
                [&](Index first, Index count, const Matrix<double>& out) {
                  constexpr Index run = 32;  // Rows of the weights that are read side by side.
                  for (Index j = first; j < first + count; j += run) {
                    const auto part = values.block(0, j, Rows, std::min(run, first + count - j));
                    const double* weights = record + at.weights + j * k;
                    Index c = 0;
                    for (; c + 2 * lanes < k; c += 3 * lanes) {
                      add_strip<Rows, 3>(part, weights, k, c, out);
                    }
                    if (c + lanes < k) {
                      add_strip<Rows, 2>(part, weights, k, c, out);
                    } else if (c < k) {
                      add_strip<Rows, 1>(part, weights, k, c, out);
                    }
                  }
                });
  copy_exactly(totals, scores.middle_rows(first_row, Rows));
}

constexpr std::array few_rows{&transform_rows<1>, &transform_rows<2>, &transform_rows<3>,
                              &transform_rows<4>, &transform_rows<5>, &transform_rows<6>,
                              &transform_rows<7>, &transform_rows<8>};

}  // namespace

void transform(const Records& records, int side, const Tables& rows, const Tables& confounds,
               const Options& options, ArrayOutput& output) {
  check_columns(records, side, rows, confounds);
  Broadcast shape;
  shape.include(records.batch_shape, "the result");
  shape.include(rows.batch_shape, side_names[side]);
  shape.include(confounds.batch_shape, "confounds");
  const Layout& layout = records.layout;
  const Index k = layout.components;
  double* all_scores = output.allocate(shape.shape(), std::array{rows.rows, k});
  const Call call(options.execution);
  const double work = work_of(rows.rows, rows.cols + lanes, 2 * round_up(k, lanes) + 30);
  for_each_problem(records, shape, work, [&](Index problem, const double* record) {
    const Table table = shape.at(rows, problem);
    const Matrix<double> scores{all_scores + problem * rows.rows * k, rows.rows, k, k};
    if (table.rows <= (k > 4 ? 16 : 2) && layout.confounds == 0) {
      for (Index i = 0; i < table.rows; ++i) {
        if (i % 8 == 0) {
          few_rows[std::min<Index>(8, table.rows - i) - 1](record, layout, side, table, i, scores);
        }
        if (!std::isfinite(scores(i, 0))) {
          check_row(table, side_names[side], i, !options.drop_missing);
        }
      }
      return;
    }
    const Scratch scratch;
    const Scorer scorer(scratch, record, layout, side, table, shape.at(confounds, problem),
                        {table.rows});
    const Index even =
        round_up(ceil_div(table.rows, 2 * ceil_div(table.rows + 1, 4 * block_rows)), lanes);
    const Index height = table.cols * k > 20'000 ? std::max(even, lanes) : block_rows;
    const Index per_task = std::clamp<Index>(table.rows / height / 64, 1, 16) * height;
    parallel_for(ceil_div(table.rows, per_task), work, [&](Index task) {
      const Scratch local;
      const auto buffer = matrix(local, std::min(height, table.rows), k);
      for (Index first = task * per_task; first < std::min(table.rows, (task + 1) * per_task);
           first += height) {
        const auto block = buffer.top(std::min(height, table.rows - first));
        scorer(first, block);
        scorer.check(first, block, !options.drop_missing);
        copy_exactly(block, scores.middle_rows(first, block.rows));
      }
    });
  });
}

void score(const Records& records, const Data& data, const Options& options, ArrayOutput& output) {
  check_columns(records, 0, data.x, data.confounds);
  check_shapes(data);
  check_columns(records, 1, data.y, data.confounds);
  Broadcast shape(data);
  shape.include(records.batch_shape, "the result");
  const Layout& layout = records.layout;
  const Index k = layout.components;
  double* out = output.allocate(shape.shape(), std::array{k});
  const Call call(options.execution);
  const double work =
      work_of(data.x.rows, data.x.cols + data.y.cols + lanes, 2 * round_up(k, lanes) + 30);
  for_each_problem(records, shape, work, [&](Index problem, const double* record) {
    if (record[layout.ok] == 0) {
      return std::fill(out + problem * k, out + (problem + 1) * k, not_a_number);
    }
    const Scratch scratch;
    const Sample sample = shape.at(data, problem);
    const Rows rows = select_rows(scratch, sample, options.drop_missing);
    require_two_rows(static_cast<double>(rows.count));
    const PairedSums sums = score_sample(scratch, record, layout, sample, rows);
    for (Index c = 0; c < k; ++c) out[problem * k + c] = sums.correlation(c);
  });
}

// The defining equation, Sxy b = sigma (Sxx + penalty) a, gives them without the data.
void cross_loadings(const Records& records, int side, ArrayOutput& output) {
  check_records(records, side);
  Broadcast shape;
  shape.include(records.batch_shape, "the result");
  const SideLayout& at = records.layout.sides[side];
  const Index k = records.layout.components;
  double* all = output.allocate(shape.shape(), std::array{at.cols, k});
  const Call call({});
  for_each_problem(
      records, shape, work_of(30, at.cols, k), [&](Index problem, const double* record) {
        const auto penalty =
            penalty_of(record[at.reg], record[at.scaled] != 0, record + at.std, at.cols);
        double* out = all + problem * at.cols * k;
        for (Index j = 0; j < at.cols; ++j) {
          const double std = record[at.std + j];
          const double added = penalty.on_column(std);
          for (Index c = 0; c < k; ++c) {
            const double value = penalty.keep * record[at.loadings + j * k + c] +
                                 record[at.weights + j * k + c] * std * added;
            out[j * k + c] = std::clamp(record[at.coupling + c] * value, -1.0, 1.0);
          }
        }
      });
}

}  // namespace cancor

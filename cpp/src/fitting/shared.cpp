#include "fitting/shared.hpp"

#include <numeric>

#include "pairs/canonical_pairs.hpp"
#include "runtime/parallel.hpp"

namespace cancor {
namespace {

Index table_count(const Tables& tables) {
  return std::accumulate(tables.batch_shape.begin(), tables.batch_shape.end(), Index{1},
                         std::multiplies<>());
}

/// One problem: an entry of X's bank, one of Y's, and the product of their scores.
struct Meeting {
  Index problem;
  std::array<const Bank::Entry*, 2> entries;
  Matrix<double> k;  // Unpadded.
};

void solve_alone(const Meeting& meeting, const SampleSize<double>& sample_size,
                 const Batch& batch) {
  batch.guarded(meeting.problem, [&](Arena& arena, double* record) {
    const std::array sides{meeting.entries[0]->side, meeting.entries[1]->side};
    const auto k = matrix(arena, meeting.k.rows, meeting.k.cols);
    copy_exactly(meeting.k, k);
    if (!solvable<double>({sides[0].rank, sides[1].rank}, {sides[0].reg, sides[1].reg},
                          sample_size.dimension) ||
        write_pairs<double>(arena, sides, k, sample_size, batch.layout, record)) {
      batch.solve_into(arena, meeting.problem, record);
    }
  });
}

void solve_together(std::span<const Meeting> meetings, const SampleSize<double>& sample_size,
                    const Batch& batch) {
  std::array<WhitenedProblem, lanes> problems;
  Targets targets{};
  for (Index l = 0; l < std::ssize(meetings); ++l) {
    const auto& [problem, entries, k] = meetings[l];
    problems[l] = {{&entries[0]->side, &entries[1]->side}, k, &sample_size};
    targets[l] = batch.records + problem * batch.layout.stride;
  }
  const Mask doubtful =
      write_pairs_in_lanes({problems.data(), meetings.size()}, batch.layout, targets);
  for (Index l = 0; l < std::ssize(meetings); ++l) {
    if (lane(doubtful, l)) solve_alone(meetings[l], sample_size, batch);
  }
}

/// The batch as a grid. One side streams past the other, which is held in a bank; `across` runs
/// over the axes along which only the bank varies.
class Grid {
 public:
  Grid(const Broadcast& shape, const Tables& streamed)
      : shape_(shape.shape()), streamed_(streamed.batch_shape) {}

  /// The part of a problem's flat index that comes from the streamed table, or else from `across`.
  Index offset(Index index, bool of_streamed) const {
    Index total = 0;
    Index step = 1;
    for (std::size_t back = 1; back <= shape_.size(); ++back) {
      const Index size = shape_[shape_.size() - back];
      if ((back <= streamed_.size() && streamed_[streamed_.size() - back] > 1) == of_streamed) {
        total += index % size * step;
        index /= size;
      }
      step *= size;
    }
    return total;
  }

 private:
  std::span<const Index> shape_;
  std::span<const Index> streamed_;
};

/// Meets `count` streamed tables with a run of problems whose banked tables are in one group.
struct Crossing {
  const Bank& streamed;
  const Bank& banked;
  int banked_side;
  const Batch& batch;

  void solve(std::span<const Index> bases, std::span<const Index> offsets,
             const Index* tables) const {
    const auto [lowest, highest] = std::minmax_element(tables, tables + offsets.size());
    const Block& right = banked.groups[*lowest / banked.group_size];
    const auto column_of = [&](Index table) { return table % banked.group_size * banked.width; };
    const Index start = column_of(*lowest) / lanes * lanes;
    const Scratch scratch;
    const Index packs = ceil_div(column_of(*highest) + banked.width - start, lanes);
    auto products = cross_panels(scratch, streamed.groups[0], std::ssize(bases) * streamed.width,
                                 right.columns(start / lanes, packs));
    if (banked_side == 0) products = transposed_copy(scratch, products);

    Meeting* meetings = scratch->take<Meeting>(std::ssize(bases) * std::ssize(offsets));
    Index count = 0;
    const bool unpenalised = streamed.entries[0].side.reg + banked.entries[tables[0]].side.reg == 0;
    // Beyond these widths, sides cost more to move into lanes than they gain there.
    const auto [narrower, wider] = std::minmax(streamed.width, banked.width);
    bool in_groups =
        narrower <= 40 && wider <= (batch.layout.correlations_only && unpenalised ? 400 : 40);
    for (Index i = 0; i < std::ssize(bases); ++i) {
      for (Index j = 0; j < std::ssize(offsets); ++j) {
        Meeting meeting{
            bases[i] + offsets[j], {&streamed.entries[i], &banked.entries[tables[j]]}, {}};
        if (!meeting.entries[0]->usable || !meeting.entries[1]->usable) {
          batch.solve_one(meeting.problem);
          continue;
        }
        in_groups &= !meeting.entries[0]->side.wide && !meeting.entries[1]->side.wide;
        const Index own = i * streamed.width;
        const Index other = column_of(tables[j]) - start;
        meeting.k = banked_side == 1 ? products.block(own, other, streamed.width, banked.width)
                                     : products.block(other, own, banked.width, streamed.width);
        if (banked_side == 0) std::swap(meeting.entries[0], meeting.entries[1]);
        meetings[count++] = meeting;
      }
    }
    const SampleSize<double> sample_size = sample_size_of(streamed.entries[0].reader.rows);
    for (Index first = 0, size = 0; first < count; first += size) {
      size = in_groups && count - first > 1 ? std::min(lanes, count - first) : 1;
      if (size == 1) {
        solve_alone(meetings[first], sample_size, batch);
      } else {
        solve_together({meetings + first, static_cast<std::size_t>(size)}, sample_size, batch);
      }
    }
  }
};

/// How many streamed tables go together. The more there are, the fewer times a large bank is read.
Index tile_size(const Tables& streamed, const Tables& banked) {
  const double values =
      min(work_of(table_count(banked), banked.rows, Bank::width_of(banked)), 0x1p18);
  const double fitting = min(values / work_of(streamed.rows, Bank::width_of(streamed)), 32);
  return std::max(static_cast<Index>(fitting), Bank::group_size_for(streamed));
}

}  // namespace

bool sharing_pays(const Data& data, const Broadcast& shape, const Options& options, bool prepared) {
  if (data.weights.cols > 0 || data.confounds.cols > 0 || options.drop_missing ||
      options.solver != Solver::automatic || shape.count() < (prepared ? 1 : 2)) {
    return false;
  }
  // Operations for each row: a side costs its Gram matrix, and as much again to become scores.
  double alone = 0;
  double shared = 0;
  double held = 0;
  for (const Tables* tables : {&data.x, &data.y}) {
    const double share = work_of(table_count(*tables)) / work_of(shape.count());
    const double width = work_of(std::min(tables->cols, tables->rows) + lanes / 2);
    const double cost = work_of(tables->cols + lanes / 2, width + 20);
    alone += cost;
    if (prepared && tables == &data.y) continue;
    shared += share * (3 * cost + 1e5 / work_of(tables->rows));
    held += work_of(tables->rows, width);
  }
  return shared < alone && held < 2e7;  // Scores are a copy of the data, which long tables avoid.
}

void solve_shared(const Data& data, const Broadcast& shape, const Bank* prepared,
                  const Batch& batch) {
  const int banked_side = prepared != nullptr || table_count(data.y) <= table_count(data.x) ? 1 : 0;
  const Tables& banked = banked_side == 1 ? data.y : data.x;
  const Tables& streamed = banked_side == 1 ? data.x : data.y;
  const Scratch scratch;
  const Bank bank = prepared != nullptr
                        ? *prepared
                        : Bank(scratch, banked, 0, table_count(banked),
                               ridge_of(batch.options, banked_side), Bank::group_size_for(banked));

  const Grid grid(shape, streamed);
  const Index streamed_count = table_count(streamed);
  const Index across = shape.count() / streamed_count;
  // Streamed tables can go together only if each meets the whole bank.
  const Index most = across == table_count(banked) ? tile_size(streamed, banked) : 1;
  const Index tiles = ceil_div(streamed_count, most);
  const double work =
      work_of(across, 2 * banked.rows + 60 * bank.width, bank.width, streamed.cols + lanes);
  const auto solve_tile = [&](Index tile) {
    const Scratch local;
    const Index first = streamed_count * tile / tiles;
    const Index count = streamed_count * (tile + 1) / tiles - first;
    const Bank own(local, streamed, first, count, ridge_of(batch.options, 1 - banked_side), count,
                   work_of(work, count));
    Index* bases = local->take<Index>(count);
    for (Index i = 0; i < count; ++i) bases[i] = grid.offset(first + i, true);
    Index* offsets = local->take<Index>(across);
    Index* tables = local->take<Index>(across);
    Index* run_starts = local->take<Index>(across + 1);
    Index runs = 0;
    for (Index j = 0; j < across; ++j) {
      offsets[j] = grid.offset(j, false);
      tables[j] = shape.index_into(banked.batch_shape, bases[0] + offsets[j]);
      if (j == 0 || tables[j] / bank.group_size != tables[j - 1] / bank.group_size) {
        run_starts[runs++] = j;
      }
    }
    run_starts[runs] = across;
    const Crossing crossing{own, bank, banked_side, batch};
    parallel_over_problems(runs, work_of(work, count), [&](Index run) {
      const Index start = run_starts[run];
      crossing.solve({bases, static_cast<std::size_t>(count)},
                     {offsets + start, static_cast<std::size_t>(run_starts[run + 1] - start)},
                     tables + start);
    });
  };
  if (tiles < 8 && table_count(banked) >= 4 * bank.group_size) {  // The threads share each tile.
    for (Index tile = 0; tile < tiles; ++tile) solve_tile(tile);
    return;
  }
  const double whitening = work_of(streamed.rows, streamed.cols, 3 * streamed.cols + 100);
  parallel_over_problems(tiles, work_of(work + whitening, streamed_count), solve_tile);
}

}  // namespace cancor

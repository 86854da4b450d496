// A window's sums are the last one's, with the rows that enter added and those that leave taken
// away. They start again from the rows at intervals, and whenever that has cost digits.
#include "fitting/windows.hpp"

#include "data/side_by_side.hpp"

namespace cancor {
namespace {

/// Changes are gathered for so many rows before they join the sums, which keeps their error small.
constexpr Index rows_gathered = 64;
constexpr double most_cancellation = 4;

class RunningSums {
 public:
  RunningSums(Arena& arena, const Observations& sample, const Options& options, Index pairs)
      : sample_(sample),
        options_(options),
        pairs_(pairs),
        y_start_(round_up(sample.sides[0].cols, lanes)),
        width_(y_start_ + round_up(sample.sides[1].cols, lanes)),
        steps_(ceil_div(rows_gathered, options.step)),
        sums_(zeros(arena, width_ + 1, width_)),
        change_(zeros(arena, width_ + 1, width_)),
        moving_(zeros(arena, 2 * steps_ * options.step, width_ + 1)),
        signed_(zeros(arena, moving_.rows, width_)),
        peaks_(zero_vector(arena, width_)) {}

  Opened open(Arena& arena, Index window) {
    if (window == next_) {
      advance(window);
      if (const CrossProducts* measured = snapshot(arena, window)) return {nullptr, measured};
    }
    const Observations rows = window_of(sample_, window, options_);
    const CrossProducts* measured = restart(rows, window) ? snapshot(arena, window) : nullptr;
    return measured != nullptr ? Opened{nullptr, measured} : open_sample(arena, rows, options_);
  }

 private:
  bool restart(const Observations& rows, Index window) {
    next_ = -1;
    // A group of windows in lanes may still be using the bases of earlier starts.
    Arena& arena = starts_[restarts_++ % starts_.size()].emplace();
    CentredData problem = open_problem(arena, rows, options_.drop_missing);
    if (problem.sides[0].rows.count < rows.rows.count) return false;
    Covariances<double> sums = problem.measured(arena).sums;
    const auto demands = demands_of(options_, problem, pairs_);
    if (demands && problem.revise_bases(arena, sums, *demands)) sums = problem.measured(arena).sums;
    readers_ = problem.sides;
    sample_size_ = sums.sample_size;
    sample_size_.reg = {options_.x.value, options_.y.value};
    bases_ = sums.bases;
    fill_zero(change_);
    for (const int s : {0, 1}) {
      const Index cols = readers_[s].table.cols;
      readers_[s].rows.index = sample_.rows.index;
      readers_[s].settled = true;
      copy(sums.within[s], sums_.block(s * y_start_, s * y_start_, cols, cols));
      as_vector(&sums_(width_, s * y_start_), cols) =
          as_array(sums.states[s]).row(ColumnStats::drift) * sample_size_.mass;
    }
    copy(sums.between, sums_.block(y_start_, 0, sums.between.rows, sums.between.cols));
    std::fill_n(peaks_, width_, 0.0);
    first_ = window;
    next_ = window + 1;
    return true;
  }

  /// Each step's entering rows, then its leaving ones; again with the latter negated.
  void load_steps(Index window) {
    const Scratch scratch;
    const Index step = options_.step;
    const Index start = (window - 1) * step;
    const auto rows = matrix(
        scratch, std::min(steps_ * step, sample_.rows.count - options_.window - start), width_);
    const SideBySide both(readers_[0], &readers_[1]);
    for (const int leaving : {0, 1}) {
      InBasis(both.stream(), bases_)(start + (1 - leaving) * options_.window, 0, rows);
      for (Index i = 0, place = leaving * step; i < rows.rows;
           ++i, place += i % step == 0 ? step + 1 : 1) {
        copy(rows.middle_rows(i, 1), moving_.middle_rows(place, 1));
        copy(rows.middle_rows(i, 1), signed_.middle_rows(place, 1));
        scale_row(signed_, place, leaving == 1 ? -1.0 : 1.0);
        moving_(place, width_) = 1;
      }
    }
  }

  void advance(Index window) {
    const Index place = (window - first_ - 1) % steps_;
    if (place == 0) {
      for (Index i = 0; i <= width_; ++i) add_row(sums_, i, 1.0, change_, i);
      fill_zero(change_);
      load_steps(window);
    }
    const Index count = 2 * options_.step;
    multiply(change_, transposed(moving_.middle_rows(place * count, count)),
             signed_.middle_rows(place * count, count),
             {.update = Update::add, .result = Part::lower});
    next_ = window + 1;
  }

  /// Null if the sums are no longer sound.
  const CrossProducts* snapshot(Arena& arena, Index window) {
    const auto now = matrix(arena, width_ + 1, width_);
    for (Index i = 0; i <= width_; ++i) {
      for_each_entry<double>(
          std::min(i + 1, width_), [](auto& total, auto sum, auto change) { total = sum + change; },
          now.row(i), sums_.row(i), change_.row(i));
    }
    auto* out = arena.filled(1, CrossProducts{{.states = {},
                                               .within = {},
                                               .between = {},
                                               .sample_size = sample_size_,
                                               .bases = bases_},
                                              {}});
    double cancellation = 1;
    for (const int s : {0, 1}) {
      Reader* reader = arena.filled(1, readers_[s]);
      const Index cols = reader->table.cols;
      const Index first = s * y_start_;
      reader->rows.index += window * options_.step;
      reader->rounding_verified &= window == first_;
      const auto state = out->sums.states[s] = reader->state = copied(arena, reader->state);
      for (Index j = 0; j < cols; ++j) {
        const double square = state(ColumnStats::square, j) = now(first + j, first + j);
        state(ColumnStats::drift, j) = now(width_, first + j) * (1 / sample_size_.mass);
        double& peak = peaks_[first + j] = max(peaks_[first + j], square);
        if (peak > cancellation * square) cancellation = peak / abs(square);
      }
      if (!(cancellation < most_cancellation) || !is_sound(*reader, bases_[s])) return nullptr;
      out->sums.within[s] = now.block(first, first, cols, cols);
      out->evidence[s].reader = reader;
    }
    out->sums.between = now.block(y_start_, 0, readers_[1].table.cols, readers_[0].table.cols);
    const double additions = work_of(2 + (window - first_) / steps_) +
                             2 * rows_gathered * min(1, work_of(rows_gathered) / sample_size_.mass);
    out->sums.sample_size.error_growth =
        cancellation * std::sqrt(sample_size_.error_growth * sample_size_.error_growth +
                                 2 * summing_variance(additions));
    return out;
  }

  const Observations& sample_;
  const Options& options_;
  Index pairs_;
  Index y_start_;
  Index width_;
  Index steps_;          // Between two gatherings.
  Matrix<double> sums_;  // The products of both sides' columns, then their totals.
  Matrix<double> change_;
  Matrix<double> moving_;  // With a column of ones.
  Matrix<double> signed_;
  double* peaks_;  // The largest that each sum of squares has been.
  std::array<std::optional<Arena>, 2 * lanes + 1> starts_;
  std::size_t restarts_ = 0;
  std::array<Reader, 2> readers_;
  SampleSize<double> sample_size_{};
  Bases bases_{};
  Index first_ = 0;
  Index next_ = -1;
};

}  // namespace

bool running_sums_pay(const Observations& sample, const Options& options) {
  return sample.weights.cols == 0 && sample.confounds.cols == 0 &&
         options.solver == Solver::automatic && !options.x.shrinkage && !options.y.shrinkage &&
         4 * options.step <= options.window &&
         std::max(sample.sides[0].cols, sample.sides[1].cols) < options.window;
}

void solve_windows(const Batch& batch, Index count,
                   FunctionRef<Observations(Arena&, Index)> series_of) {
  const Options& options = batch.options;
  const Index run = round_up(ceil_div(std::max<Index>(1024, options.window / 2), options.step), 8);
  const Index runs = ceil_div(count, run);
  const double cols = work_of(batch.layout.sides[0].cols + batch.layout.sides[1].cols);
  const Index tasks = batch.count / count * runs;
  parallel_for(tasks, work_of(batch.count, 2e4 + 10 * cols * cols * cols), [&](Index task) {
    const Scratch scratch;
    const Index series = task / runs;
    const Index first = task % runs * run;
    const Observations sample = series_of(scratch, series);
    RunningSums sums(scratch, sample, options, batch.layout.components);
    const auto open = [&](Arena& arena, Index problem) {
      return sums.open(arena, problem - series * count);
    };
    Batch own = batch;
    own.open = open;
    own.solve_in_turn(series * count + first, std::min(run, count - first));
  });
}

}  // namespace cancor

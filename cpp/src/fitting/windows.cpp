// A window's sums are the last one's, with the rows that enter added and those that leave taken
// away. They start again from the rows at intervals, and whenever that has cost digits.
#include "fitting/windows.hpp"

#include "data/side_by_side.hpp"
#include "fitting/refit_confounds.hpp"

namespace cancor {
namespace {

/// Changes are gathered for so many rows before they join the sums, which keeps their error small.
constexpr Index rows_gathered = 64;
constexpr double most_cancellation = 4;

/// The rows from a window on, weighted in its unit, as far as their weights are positive.
class Stretch {
 public:
  Stretch() = default;
  Stretch(Arena& arena, const Table& weights, const Rows& window, Index count) : rows(window) {
    rows.count = count;
    if (weights.cols == 0) return;
    double* roots = zero_vector(arena, count);
    load_column(weights, rows, 0, roots);
    rows.count =
        std::find_if(roots, roots + count, [](double w) { return !(w > 0 && w < infinity); }) -
        roots;
    masses_ = zero_vector(arena, count + 1);
    fractions_ = arena.filled<Index>(count + 1, 0);
    for (Index i = 0; i < rows.count; ++i) {
      fractions_[i + 1] = fractions_[i] + (roots[i] == std::floor(roots[i]) ? 0 : 1);
      masses_[i + 1] = masses_[i] + roots[i] / rows.unit;
      roots[i] = sqrt(roots[i] / rows.unit);
    }
    rows.roots = roots;
  }

  Rows part(Index first, Index count) const {
    Rows out = rows;
    out.count = count;
    out.index += first;
    if (rows.roots == nullptr) return out;
    out.roots += first;
    out.mass = masses_[first + count] - masses_[first];
    out.n = effective_size(out.mass * out.unit, work_of(count));
    out.repeated = fractions_[first + count] == fractions_[first];
    return out;
  }

  Rows rows;

 private:
  double* masses_ = nullptr;    // Of the rows before each.
  Index* fractions_ = nullptr;  // How many of those have a weight that is not whole.
};

/// Its columns are X's, Y's and the confounds' basis, each padded to whole Packs.
class RunningSums {
 public:
  RunningSums(Arena& arena, const Observations& sample, const Options& options, Index pairs)
      : sample_(sample),
        options_(options),
        pairs_(pairs),
        y_start_(round_up(sample.sides[0].cols, lanes)),
        basis_start_(y_start_ + round_up(sample.sides[1].cols, lanes)),
        width_(basis_start_ + round_up(sample.confounds.cols, lanes)),
        steps_(ceil_div(rows_gathered, options.step)),
        sums_(zeros(arena, width_ + 1, width_)),
        change_(zeros(arena, width_ + 1, width_)),
        moving_(zeros(arena, 2 * steps_ * options.step, width_ + 1)),
        signed_(zeros(arena, moving_.rows, width_)),
        peaks_(zero_vector(arena, width_)) {}

  Opened open(Arena& arena, Index window) {
    if (window == next_ && offset_of(window) + options_.window <= stretch_.rows.count) {
      advance(window);
      if (CentredData* problem = snapshot(arena, window)) return {problem};
    }
    const Observations rows = window_of(sample_, window, options_);
    CentredData* problem = restart(rows, window) ? snapshot(arena, window) : nullptr;
    return problem != nullptr ? Opened{problem} : open_sample(arena, rows, options_);
  }

 private:
  Index offset_of(Index window) const { return (window - first_) * options_.step; }

  bool restart(const Observations& rows, Index window) {
    next_ = -1;
    // A group of windows in lanes may still be using the bases of earlier starts.
    Arena& arena = starts_[restarts_++ % starts_.size()].emplace();
    CentredData& problem = start_ = open_problem(arena, rows, options_.drop_missing);
    const Matrix<double> basis = problem.sides[0].confound_basis;
    // No row may be left out, and no confound be dependent.
    if (problem.sample_size.dimension > work_of(rows.rows.count - 1 - rows.confounds.cols) ||
        problem.sides[0].rows.count < rows.rows.count)
      return false;
    Covariances<double> sums = problem.measured(arena).sums;
    const auto demands = demands_of(options_, problem, pairs_);
    if (demands && problem.revise_bases(arena, sums, *demands)) sums = problem.measured(arena).sums;
    problem.sample_size = sums.sample_size;
    problem.bases = bases_ = sums.bases;
    if (basis.cols > 0) basis_loadings_ = basis_products(arena, problem.confounds->reader, basis);

    // Weights and confounds are held for each row, so they last for one more window's length.
    Index count = sample_.rows.count - window * options_.step;
    if (rows.weights.cols + basis.cols > 0)
      count = std::min(count, 2 * options_.window + rows_gathered);
    stretch_ = {arena, rows.weights, problem.sides[0].rows, count};
    problem.sides = read_like(arena, problem, stretch_.rows);
    fill_zero(change_);
    fill_zero(sums_);
    for (const int s : {0, 1}) {
      const Index cols = problem.sides[s].table.cols;
      problem.sides[s].settled = true;
      copy(sums.within[s], sums_.block(s * y_start_, s * y_start_, cols, cols));
      as_vector(&sums_(width_, s * y_start_), cols) =
          as_array(sums.states[s]).row(ColumnStats::drift) * sums.sample_size.mass;
    }
    copy(sums.between, sums_.block(y_start_, 0, sums.between.rows, sums.between.cols));
    for (Index c = basis_start_; c < basis_start_ + basis.cols; ++c) sums_(c, c) = 1;
    std::fill_n(peaks_, width_, 0.0);
    first_ = window;
    next_ = window + 1;
    return true;
  }

  /// Each step's entering rows, then its leaving ones; again with the latter negated.
  void load_steps(Index window) {
    const Scratch scratch;
    const Index step = options_.step;
    const Index start = offset_of(window - 1);
    const auto rows = matrix(
        scratch, std::min(steps_ * step, stretch_.rows.count - options_.window - start), width_);
    const SideBySide both(start_.sides[0], &start_.sides[1]);
    const Matrix<double>& basis = start_.sides[0].confound_basis;
    for (const int leaving : {0, 1}) {
      const Index first = start + (1 - leaving) * options_.window;
      InBasis(both.stream(), bases_)(first, 0, rows.left(basis_start_));
      if (basis.cols > 0)
        copy(basis.middle_rows(first, rows.rows),
             rows.block(0, basis_start_, rows.rows, basis.cols));
      for (Index i = 0, place = leaving * step; i < rows.rows;
           ++i, place += i % step == 0 ? step + 1 : 1) {
        copy(rows.middle_rows(i, 1), moving_.middle_rows(place, 1));
        copy(rows.middle_rows(i, 1), signed_.middle_rows(place, 1));
        scale_row(signed_, place, leaving == 1 ? -1.0 : 1.0);
        moving_(place, width_) = stretch_.rows.root(first + i);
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

  /// Fits the confounds to the window. Returns how far that shrinks a sum of squares, or infinity.
  double refit(Arena& arena, CentredData& problem, const Matrix<double>& now) const {
    const Index count = sample_.confounds.cols;
    const Covariances<double>& sums = *problem.sums;
    const BasisSums basis{now.block(width_, basis_start_, 1, count),
                          now.block(basis_start_, basis_start_, count, count),
                          {now.block(basis_start_, 0, count, sums.between.cols),
                           now.block(basis_start_, y_start_, count, sums.between.rows)}};
    mirror_lower(basis.products);
    const auto mean = product(arena, basis.totals, basis_loadings_);
    scale_row(mean, 0, 1 / sums.sample_size.mass);
    problem.confounds =
        arena.filled(1, Confounds{start_.confounds->reader, start_.confounds->to_basis, mean.data});
    double* summed = padded(arena, peaks_, 1, width_).data;
    if (!refit_confounds(arena, problem, sums, basis, {summed, summed + y_start_})) return infinity;
    double cancellation = 1;
    for (Index j = 0; j < basis_start_; ++j) {
      if (summed[j] > cancellation * now(j, j)) cancellation = summed[j] / abs(now(j, j));
    }
    return cancellation;
  }

  /// Null if the sums are no longer sound.
  CentredData* snapshot(Arena& arena, Index window) {
    const auto now = matrix(arena, width_ + 1, width_);
    for (Index i = 0; i <= width_; ++i) {
      for_each_entry<double>(
          std::min(i + 1, width_), [](auto& total, auto sum, auto change) { total = sum + change; },
          now.row(i), sums_.row(i), change_.row(i));
    }
    const Rows rows = stretch_.part(offset_of(window), options_.window);
    double cancellation = max(stretch_.rows.mass / rows.mass, rows.mass / stretch_.rows.mass);
    const auto watch = [&](Index j) {
      peaks_[j] = max(peaks_[j], now(j, j));
      if (peaks_[j] > cancellation * now(j, j)) cancellation = peaks_[j] / abs(now(j, j));
    };
    CentredData* problem = arena.filled(1, start_);
    const Index confounds = sample_.confounds.cols;
    if (rows.roots != nullptr) {
      problem->sample_size = sample_size_of(rows);
      problem->sample_size.dimension -= work_of(confounds);
      problem->sample_size.test_samples -= work_of(confounds);
    }
    auto* sums =
        arena.made([&] { return Covariances<double>{{}, {}, {}, problem->sample_size, bases_}; });
    problem->sums = sums;
    for (const int s : {0, 1}) {
      Reader& reader = problem->sides[s];
      const Index cols = reader.table.cols;
      const Index first = s * y_start_;
      reader.rows = rows;
      if (confounds > 0)
        reader.confound_basis = reader.confound_basis.middle_rows(offset_of(window), rows.count);
      reader.rounding_verified &= window == first_;
      const auto state = sums->states[s] = reader.state = copied(arena, reader.state);
      for (Index j = 0; j < cols; ++j) {
        state(ColumnStats::square, j) = now(first + j, first + j);
        state(ColumnStats::drift, j) = now(width_, first + j) * (1 / rows.mass);
        watch(first + j);
      }
      sums->within[s] = now.block(first, first, cols, cols);
    }
    sums->between = now.block(y_start_, 0, sums->within[1].rows, sums->within[0].rows);
    for (Index c = 0; c < confounds; ++c) watch(basis_start_ + c);
    if (confounds > 0) cancellation = max(cancellation, refit(arena, *problem, now));
    for (const int s : {0, 1}) {
      if (!(cancellation < most_cancellation) || !is_sound(problem->sides[s], sums->bases[s]))
        return nullptr;
    }
    const double additions =
        work_of(2 + (window - first_) / steps_) +
        2 * rows_gathered * min(1, work_of(rows_gathered) / work_of(rows.count));
    const double growth = start_.sample_size.error_growth;
    sums->sample_size.error_growth =
        cancellation * std::sqrt(growth * growth + 2 * summing_variance(additions));
    return problem;
  }

  const Observations& sample_;
  const Options& options_;
  Index pairs_;
  Index y_start_;
  Index basis_start_;
  Index width_;
  Index steps_;          // Between two gatherings.
  Matrix<double> sums_;  // The products of the columns, then their totals.
  Matrix<double> change_;
  Matrix<double> moving_;  // With a column of the weights' roots.
  Matrix<double> signed_;
  double* peaks_;  // The largest that each sum of squares has been.
  std::array<std::optional<Arena>, 2 * lanes + 1> starts_;
  std::size_t restarts_ = 0;
  CentredData start_{};  // The first window, but its readers read the whole stretch.
  Bases bases_{};
  Stretch stretch_;
  Matrix<double> basis_loadings_;  // Q'Z for the confounds Z.
  Index first_ = 0;
  Index next_ = -1;
};

}  // namespace

bool running_sums_pay(const Observations& sample, const Options& options) {
  return options.solver == Solver::automatic && !options.x.shrinkage && !options.y.shrinkage &&
         4 * options.step <= options.window &&
         std::max({sample.sides[0].cols, sample.sides[1].cols, sample.confounds.cols}) <
             options.window;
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

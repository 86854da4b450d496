// A resample is the original rows with whole-number weights, fitted as one problem of a batch.
#include <numbers>

#include "cancor/resampling.hpp"
#include "pairs/degeneracy.hpp"
#include "resampling/aligner.hpp"
#include "resampling/estimator.hpp"
#include "resampling/intervals.hpp"
#include "resampling/units.hpp"
#include "runtime/message.hpp"
#include "runtime/parallel.hpp"
#include "runtime/random.hpp"
#include "scoring/paired_sums.hpp"

namespace cancor {
namespace {

/// The rows that a resample draws, weighted by how often, or else those that it leaves out.
Observations draw(Arena& arena, Observations sample, const SamplingUnits& units, std::uint64_t seed,
                  Index resample, bool in_bag) {
  double* weights = arena.take<double>(sample.sides[0].rows);
  Index* index = arena.take<Index>(sample.rows.count);
  const Scratch scratch(arena);
  auto* draws = arena.filled<std::int32_t>(units.count, 0);
  Random random(seed, resample);
  for (Index i = 0; i < units.count; ++i) ++draws[random.below(units.count)];
  Index count = 0;
  for (Index i = 0; i < sample.rows.count; ++i) {
    const std::int32_t times = draws[units.of_row[i]];
    index[count] = sample.rows.source(i);
    weights[index[count]] = times;
    const auto left_out = [&](Index row) {
      return draws[units.of_row[std::clamp<Index>(row, 0, sample.rows.count - 1)]] == 0;
    };
    count +=
        in_bag ? times > 0 : times == 0 && left_out(i - units.margin) && left_out(i + units.margin);
  }
  sample.rows = {count, index};
  if (in_bag) sample.weights = {weights, sample.sides[0].rows, 1, sizeof(double), sizeof(double)};
  sample.copies = true;
  return sample;
}

/// Refuses if over a tenth of the first resamples have too few distinct rows for these ranks. The
/// rest would be a biased choice. `spent` is what the mean and the confounds take.
void require_room(const Observations& sample, const SamplingUnits& units, const Resampling& plan,
                  const double* fitted, const Layout& layout, double spent) {
  const auto& [x, y] = layout.sides;
  const std::array ranks{fitted[x.rank], fitted[y.rank]};
  const std::array regs{fitted[x.reg], fitted[y.reg]};
  if (solvable(ranks, regs, work_of(units.count) / 4 - spent)) return;  // Draws keep about 63%.
  const Index tried = std::min<Index>(plan.resamples, 200);
  Index lost = 0;
  for (Index i = 0; i < tried; ++i) {
    const Scratch scratch;
    const Index distinct = draw(scratch, sample, units, plan.seed, i, true).rows.count;
    lost += !solvable(ranks, regs, work_of(distinct) - spent);
    checkpoint();
  }
  if (10 * lost <= tried) return;
  throw DegenerateError(message(lost, " of ", tried,
                                " resamples would be degenerate: each holds about 63% of the rows, "
                                "too few for these columns; use a penalty, such as reg=\"auto\""));
}

/// The bases in which every resample is measured.
Bases shared_bases(Arena& arena, CentredData& whole, const Options& options, Index pairs) {
  auto demands = demands_of(options, whole, pairs);
  if (whole.wide() || !demands) return {};
  for (AccuracyNeed& demand : *demands)
    demand.tolerance /= 2;  // A resample has fewer distinct rows.
  whole.foresee_bases(arena, *demands);
  whole.revise_bases(arena, whole.measured(arena).sums, *demands);
  return whole.bases.value_or(Bases{});
}

/// Whether pair c's out-of-bag correlations are above 0 at the level. A resample leaves out 1 / e
/// of the rows, so they vary e - 1 times as much as a correlation of all rows would.
bool shows_link(const std::vector<double>& oob, Index c, Index k, double confidence_level) {
  double count = 0;
  double sum = 0;
  double square = 0;
  for (Index i = c; i < std::ssize(oob); i += k) {
    if (std::isnan(oob[i])) continue;
    ++count;
    sum += oob[i];
    square += oob[i] * oob[i];
  }
  if (count < 2) return true;  // Nothing speaks against it.
  const double variance =
      max(square - sum * sum / count, 1e-300) / (count - 1) / (std::numbers::e - 1);
  return std::erf(sum / count / sqrt(2 * variance)) > confidence_level;
}

/// Joins each percentile interval to its reflection about the estimate, so that it covers whichever
/// way resampling is biased. A lone column's loading of 1 can only be missed from below.
void write_intervals(const Intervals& intervals, Index seen, const double* fitted,
                     const Layout& layout, Bootstrap& out) {
  const Index k = layout.components;
  for (const Quantity& field : quantities(layout)) {
    const Index first = std::ssize(out.low);
    const Index count = field.rows * k;
    for (auto* values : {&out.low, &out.high, &out.standard_error, &out.selected})
      values->resize(first + count);
    const double* estimates = fitted + field.offset;
    parallel_for(field.rows, work_of(10, count, seen), [&](Index column) {
      for (Index i = column * k; i < (column + 1) * k; ++i) {
        const Index j = first + i;
        const double reach =
            max(estimates[i] - intervals.end(j, 0, seen), intervals.end(j, 1, seen) - estimates[i]);
        const bool linked = out.linked[i % k];
        const double centre = linked ? estimates[i] : 0;
        const double rest = abs(estimates[i] - centre);
        out.low[j] = max(centre - rest - reach, -field.bound);
        out.high[j] = min(centre + rest + reach, field.bound);
        out.standard_error[j] = std::hypot(intervals.standard_error(j, seen), rest);
        out.selected[j] = intervals.nonzero_share(j, seen);
      }
    });
  }
}

}  // namespace

Bootstrap bootstrap(const Data& data, const Options& options, const Resampling& plan,
                    const double* fitted, double confidence_level) {
  if (data.weights.cols > 0) {
    throw Error("the bootstrap draws rows alike; repeat the rows instead of passing sample_weight");
  }
  if (plan.resamples < 2) throw Error("n_resamples must be at least 2");
  if (!(confidence_level > 0 && confidence_level < 1)) {
    throw Error("confidence_level must be between 0 and 1, such as 0.95");
  }
  Call call(options.execution);
  const Scratch scratch;
  const Observations sample = usable_sample(scratch, data, options, plan.groups, "bootstrap");
  const Index n = sample.rows.count;
  const SamplingUnits units =
      plan.memory > 0 && plan.groups.count == 0
          ? SamplingUnits(scratch, n, std::min(4 * plan.memory, ceil_div(n, 12)))
          : SamplingUnits(scratch, sample, plan.groups, "groups");
  if (units.count < 2) {
    throw Error("groups has one label, so every resample would be the same; it needs at least 2");
  }
  const Estimator& estimator = estimator_for(options);
  const Layout full = estimator.layout(sample, options);
  const Index p = full.sides[0].cols;
  const Index q = full.sides[1].cols;
  const Index k = full.components;
  // Two spare pairs, in case the last wanted one changes places with those after it.
  const Layout own =
      estimator.layout(sample, options, full.extras.sparse ? k : std::min({k + 2, p, q}));
  const Aligner aligner(scratch, sample, fitted, full, own);
  Options tolerant = options;
  tolerant.mark_failures = true;

  CentredData whole = open_problem(scratch, sample, false);
  if (!full.extras.sparse && !plan.tune_penalties)
    require_room(sample, units, plan, fitted, full,
                 work_of(sample.rows.count) - whole.sample_size.dimension);
  const Bases bases = plan.tune_penalties || !estimator.solves_from_sums(options)
                          ? Bases{}
                          : shared_bases(scratch, whole, options, own.components);

  const Index values = (p + q + full.inputs[0].cols + full.inputs[1].cols) * k;
  if (work_of(plan.resamples, values) > 1e17) throw std::bad_alloc();
  Bootstrap out;
  out.oob_correlations.assign(plan.resamples * k, not_a_number);
  const Intervals intervals(scratch, values, plan.resamples, confidence_level);
  const double work = fitting_work(sample);
  const auto affordable = static_cast<Index>(min(2e6 / work_of(own.size), 1e11 / work));
  const Index round = std::clamp<Index>(affordable / lanes * lanes, lanes, 256);
  double* records = scratch->take<double>(round * own.size);
  const auto aligned = matrix(scratch, round, values);
  bool* usable = scratch->take<bool>(round);
  for (Index first = 0; first < plan.resamples; first += round) {
    const Index count = std::min(round, plan.resamples - first);
    const auto open = [&](Arena& arena, Index i) {
      CentredData problem =
          open_problem(arena, draw(arena, sample, units, plan.seed, first + i, true), false);
      problem.bases = bases;
      return Opened{arena.filled(1, problem)};
    };
    const auto label = [](Index /*unused*/) { return std::string(); };
    const Batch batch{count, work_of(sample.rows.count), tolerant, own, records, open, label};
    if (plan.tune_penalties) {
      parallel_for(count, infinity, [&](Index i) {
        batch.guarded(i, [&](Arena& arena, double* record) {
          // Its folds deal out distinct rows, so the copies of a row stay together.
          const Observations drawn = draw(arena, sample, units, plan.seed, first + i, true);
          estimator.fit(drawn, with_tuned_penalties(drawn, options, plan), own, record);
        });
        call.advance(1);
      });
    } else {
      estimator.solve_all(batch);
      call.advance(count);
    }

    parallel_for(count, work_of(count, work), [&](Index i) {
      const double* record = records + i * own.size;
      usable[i] = aligner.usable(record);
      if (!usable[i]) return;
      const Scratch local;
      aligner.align(record, aligned.row(i));
      const Observations rest = draw(local, sample, units, plan.seed, first + i, false);
      if (rest.rows.count < 3) return;  // Two rows always correlate perfectly.
      const PairedSums sums = TestRows(local, rest, units.margin > 0).score(local, record, own);
      // In the resample's own order: the matching has seen the rows left out.
      for (Index c = 0; c < k; ++c) {
        out.oob_correlations[(first + i) * k + c] = c < aligner.live() ? sums.correlation(c) : 0;
      }
    });

    constexpr Index share = 32;
    parallel_for(ceil_div(values, share), work_of(200, values, count), [&](Index task) {
      for (Index i = 0, seen = first - out.degenerate; i < count; seen += usable[i++]) {
        for (Index j = task * share; usable[i] && j < std::min(values, (task + 1) * share); ++j) {
          intervals.add(j, seen, aligned(i, j));
        }
      }
    });
    out.degenerate += std::count(usable, usable + count, false);
    checkpoint();
  }

  const Index seen = plan.resamples - out.degenerate;
  if (seen < 2) {
    throw DegenerateError(
        message(out.degenerate, " of ", plan.resamples,
                " resamples are degenerate: each holds about 63% of the rows, which is too few for "
                "these columns or loses a rare category; use a penalty, such as reg=\"auto\""));
  }
  for (Index c = 0; c < k; ++c) {
    out.linked.push_back(shows_link(out.oob_correlations, c, k, confidence_level));
  }
  write_intervals(intervals, seen, fitted, full, out);
  return out;
}

}  // namespace cancor

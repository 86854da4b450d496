#include "fitting/batch.hpp"

#include "cancor/error.hpp"
#include "runtime/parallel.hpp"

namespace cancor {

void Batch::guarded(Index problem, FunctionRef<void(Arena&, double*)> solver) const {
  double* out = records + problem * layout.stride;
  const Scratch scratch;
  try {
    double* record = layout.correlations_only ? scratch->take<double>(layout.size) : out;
    solver(scratch, record);
    if (layout.correlations_only) std::copy_n(record, layout.stride, out);
  } catch (Error& error) {
    if (!options.mark_failures) {
      error.problem = problem;
      error.prefix(label(problem));
      throw;
    }
    std::fill_n(out, layout.stride, not_a_number);
    if (!layout.correlations_only) out[layout.ok] = 0;
  }
}

void Batch::solve_into(Arena& arena, Index problem, double* record) const {
  const Opened opened = open(arena, problem);
  if (opened.problem == nullptr) {
    return solve_measured(arena, *opened.measured, options, layout, record);
  }
  solve(arena, *opened.problem, options, layout, record);
}

void Batch::solve_one(Index problem) const {
  guarded(problem, [&](Arena& arena, double* record) { solve_into(arena, problem, record); });
}

// Each problem is measured alone; the rest happens in lanes. A lane without a problem, or whose
// problem is bad or wide, repeats another's.
void Batch::solve_group(Index first, Index size) const {
  const Scratch scratch;
  std::array<const Measured*, lanes> measured{};
  const Measured* stand_in = nullptr;
  for (Index l = 0; l < size; ++l) {
    try {
      const Opened opened = open(scratch, first + l);
      if (opened.problem != nullptr && opened.problem->wide()) continue;
      stand_in = measured[l] =
          opened.problem == nullptr
              ? opened.measured
              : new (scratch->take<Measured>(1))
                    Measured(measure_problem(scratch, *opened.problem, options));
    } catch (const Error&) {
      continue;  // It fails again below, in its turn.
    }
  }

  Mask doubtful = true;
  if (stand_in != nullptr) {
    const Scratch in_lane_form;
    const auto sums_in = [&](Index l) -> const Covariances<double>& {
      return (measured[l] == nullptr ? stand_in : measured[l])->sums;
    };
    Covariances<Pack> sums;
    for (const int s : {0, 1}) {
      sums.states[s] = gather_each(in_lane_form, [&](Index l) { return sums_in(l).states[s]; });
      sums.within[s] = gather_each(in_lane_form, [&](Index l) { return sums_in(l).within[s]; });
    }
    sums.between = gather_each(in_lane_form, [&](Index l) { return sums_in(l).between; });
    sums.facts = gather_facts(in_lane_form,
                              [&](Index l) -> const Facts<double>& { return sums_in(l).facts; });
    Pack* record = in_lane_form->take<Pack>(layout.size);
    doubtful = solve_by_cholesky<Pack>(in_lane_form, sums, correlate<Pack>(in_lane_form, sums),
                                       measured, options, layout, record);
    std::array<double*, lanes> targets{};
    for (Index l = 0; l < size; ++l) targets[l] = records + (first + l) * layout.stride;
    scatter(record, layout.stride, targets);
  }

  for (Index l = 0; l < size; ++l) {
    if (measured[l] == nullptr) {
      solve_one(first + l);
      continue;
    }
    if (lane(doubtful, l)) {
      guarded(first + l, [&](Arena& arena, double* record) {
        solve_measured(arena, *measured[l], options, layout, record);
      });
    }
    double* out = records + (first + l) * layout.stride;
    if (layout.confounds > 0 && !layout.correlations_only && out[layout.ok] != 0) {
      write_confounds(*measured[l]->problem, layout, out);
    }
  }
}

void Batch::solve_all() const {
  if (count == 1) return solve_one(0);
  const Index widest = std::max(layout.sides[0].cols, layout.sides[1].cols);
  const double cols = work_of(layout.sides[0].cols + layout.sides[1].cols + lanes);
  const double reading = rows * cols * (std::min(cols, rows) + 30);
  const double solving = 5e4 + 30 * std::pow(rows > 0 ? std::min(cols, rows) : cols, 3);
  const double work = work_of(count, reading + solving);
  // Lanes speed up the solving alone, so long problems are better spread over threads singly.
  const bool in_groups = options.solver == Solver::automatic && widest <= widest_in_lanes &&
                         (widest <= 12 ? 3 : 2) * count > lanes && reading < 30 * solving;
  if (!in_groups) {
    return parallel_over_problems(count, work, [&](Index problem) { solve_one(problem); });
  }
  // A few groups are made even in number and in size, so that they keep two threads equally busy.
  const Index groups =
      round_up(ceil_div(count, lanes), work_of(count, reading) < parallel_threshold ? 1 : 2);
  const auto per_task = std::clamp<Index>(static_cast<Index>(2e5 / (reading + solving)), 1, 8);
  parallel_for(ceil_div(groups, per_task), work, [&](Index task) {
    for (Index group = task * per_task; group < std::min(groups, (task + 1) * per_task); ++group) {
      const Index first = count / groups * group + std::min(group, count % groups);
      solve_group(first, count / groups + (group < count % groups ? 1 : 0));
    }
  });
}

}  // namespace cancor

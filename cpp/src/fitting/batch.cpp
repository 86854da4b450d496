#include "fitting/batch.hpp"

#include "cancor/error.hpp"
#include "pairs/canonical_pairs.hpp"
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
  if (opened.problem != nullptr) return solve(arena, *opened.problem, options, layout, record);
  solve_measured(arena, *opened.measured, options, layout, record);
}

void Batch::solve_one(Index problem) const {
  guarded(problem, [&](Arena& arena, double* record) { solve_into(arena, problem, record); });
}

void Batch::climb_together(Index first, const std::array<const CrossProducts*, lanes>& problems,
                           const Shortfall& shortfall) const {
  const Scratch scratch;
  std::array<std::optional<Whitener>, lanes> whiteners;
  std::array<const WhitenedViews*, lanes> offers{};
  std::array<WhitenedProblem, lanes> together;
  std::array<Index, lanes> places;  // Of each problem among those, or -1.
  Targets targets{};
  std::size_t joined = 0;
  for (Index l = 0; l < lanes; ++l) {
    places[l] = -1;
    if (problems[l] == nullptr) continue;
    Whitener& whitener =
        whiteners[l].emplace(scratch, *problems[l], goal_of(options, *problems[l]));
    for (const int s : {0, 1}) {
      const bool has_rows = problems[l]->evidence[s].reader != nullptr;
      if (has_rows && !any(problems[l]->sums.bases) && lane(shortfall.sides[s], l))
        whitener.skip_first_rung(s);
    }
    const WhitenedViews* offer = offers[l] = whitener.next();
    if (offer == nullptr || offer->k.rows != layout.sides[0].cols ||
        offer->k.cols != layout.sides[1].cols)
      continue;
    together[joined] = {
        {&offer->sides.front(), &offer->sides.back()}, offer->k, &whitener.sample_size()};
    targets[joined] = records + (first + l) * layout.stride;
    places[l] = static_cast<Index>(joined++);
  }
  const Mask doubtful =
      joined > 1 ? write_pairs_in_lanes({together.data(), joined}, layout, targets) : Mask(true);
  for (Index l = 0; l < lanes; ++l) {
    if (offers[l] == nullptr || (places[l] >= 0 && !lane(doubtful, places[l]))) continue;
    guarded(first + l, [&](Arena& arena, double* record) {
      if (write_pairs(arena, offers[l]->sides, offers[l]->k, whiteners[l]->sample_size(), layout,
                      record)) {
        solve_whitened(arena, *whiteners[l], layout, record);
      }
    });
  }
}

// Each problem is measured alone; the rest happens in lanes.
void Batch::solve_group(Index first, Index size) const {
  const Scratch scratch;
  std::array<Opened, lanes> opened{};
  std::array<const CrossProducts*, lanes> plain{};
  Targets targets{};
  WhiteningGoal goal;
  for (Index l = 0; l < size; ++l) {
    try {
      Opened& own = opened[l] = open(scratch, first + l);
      if (own.problem != nullptr && own.problem->wide()) continue;
      if (own.problem != nullptr) {
        own.measured = scratch->made(
            [&] { return measure_problem(scratch, *own.problem, options, layout.components); });
      }
      if (any(own.measured->sums.bases)) continue;
      plain[l] = own.measured;
      targets[l] = records + (first + l) * layout.stride;
      goal = goal_of(options, *own.measured);
    } catch (const Error&) {
      continue;  // It fails again below, in its turn.
    }
  }
  const Shortfall shortfall = solve_in_lanes(plain, goal, layout, targets);

  // Errors must come in the order of the problems, so those that raise one go between the others.
  std::array<const CrossProducts*, lanes> waiting{};
  const auto settle_waiting = [&] {
    if (std::ranges::count(waiting, nullptr) < lanes) climb_together(first, waiting, shortfall);
    waiting = {};
  };
  for (Index l = 0; l < size; ++l) {
    if (opened[l].measured == nullptr) {
      settle_waiting();
      solve_one(first + l);
    } else if (plain[l] == nullptr || lane(shortfall.unsolved, l)) {
      waiting[l] = opened[l].measured;
    }
  }
  settle_waiting();
  for (Index l = 0; l < size && layout.confounds > 0 && !layout.correlations_only; ++l) {
    double* out = records + (first + l) * layout.stride;
    if (opened[l].measured != nullptr && out[layout.ok] != 0) {
      write_confounds(*opened[l].problem, layout, out);
    }
  }
}

void Batch::solve_in_turn(Index first, Index size) const {
  const bool narrow = std::max(layout.sides[0].cols, layout.sides[1].cols) <= widest_in_lanes;
  for (Index i = 0; i < size; i += narrow ? lanes : 1) {
    narrow ? solve_group(first + i, std::min(lanes, size - i)) : solve_one(first + i);
    if (!narrow || i % 256 == 0) checkpoint();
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

#include "resampling/pairings.hpp"

#include "runtime/random.hpp"

namespace cancor {
namespace {

/// A series is shifted by up to this much each way, so that no stretch wraps round.
Index reach_of(const Selection& series) { return series.count / 4; }

std::vector<Selection> parts_of(Arena& arena, const Observations& sample, const Labels& labels,
                                const char* name) {
  if (labels.count == 0) return {Selection{sample.rows.count}};
  const Groups groups(arena, labels, sample.rows, sample.sides[0].rows, name);
  std::vector<Selection> parts;
  for (Index g = 0; g < groups.count(); ++g) {
    if (groups[g].count > 0) parts.push_back(groups[g]);
  }
  return parts;
}

}  // namespace

Pairings::Pairings(Arena& arena, const Observations& sample, const Resampling& plan)
    : plan_(plan), count_(plan.resamples) {
  if (!plan.permutations.empty() && plan.whole_groups.count + plan.groups.count > 0) {
    throw Error("permutations are the whole design; leave out blocks and groups");
  }
  if (are_shifts()) {
    choose_stretches(arena, sample);
    return;
  }
  x_rows_.resize(sample.rows.count);
  std::iota(x_rows_.begin(), x_rows_.end(), 0);
  run_ends_ = {sample.rows.count};
  if (plan.permutations.empty()) {
    sort_groups(arena, sample);
  } else {
    check_permutations(sample);
  }
}

void Pairings::sort_groups(Arena& arena, const Observations& sample) {
  parts_ = parts_of(arena, sample, plan_.whole_groups, "groups");
  const auto block_of = [&](Index position) {
    return plan_.groups.count > 0 ? plan_.groups.codes[sample.rows.source(position)] : 0;
  };
  const auto kind = [&](const Selection& g) { return std::pair(block_of(g.index[0]), g.count); };
  std::ranges::sort(parts_, {}, [&](const Selection& g) { return std::pair(kind(g), g.index[0]); });
  double shuffles = 1;
  for (Index g = 0, alike = 0; g < std::ssize(parts_); ++g) {
    const std::span rows(parts_[g].index, parts_[g].count);
    if (std::ranges::any_of(rows, [&](Index row) { return block_of(row) != block_of(rows[0]); })) {
      throw Error("a label of groups has rows in several blocks; each group must lie within one");
    }
    shuffles *= work_of(++alike);
    if (g + 1 < std::ssize(parts_) && kind(parts_[g + 1]) == kind(parts_[g])) continue;
    kind_ends_.push_back(g + 1);
    alike = 0;
  }
  if (shuffles >= 20) return;
  throw Error(message("groups are exchanged with groups of their size, which allows only ",
                      shuffles,
                      " shuffles, too few to reach p = 0.05; trim the groups to one size, or "
                      "test their means"));
}

void Pairings::check_permutations(const Observations& sample) {
  const Index n = sample.sides[0].rows;
  if (sample.rows.count < n) {
    throw Error(
        "permutations name rows that have missing values or lack a lag; drop those rows first");
  }
  count_ = std::ssize(plan_.permutations) / n;
  std::vector<Index> last_seen(n, -1);
  for (Index i = 0; i < std::ssize(plan_.permutations); ++i) {
    const Index row = plan_.permutations[i];
    if (i >= count_ * n || row < 0 || row >= n || std::exchange(last_seen[row], i / n) == i / n) {
      throw Error(
          message("each row of permutations must hold every number from 0 to ", n - 1, " once"));
    }
  }
}

void Pairings::choose_stretches(Arena& arena, const Observations& sample) {
  parts_ = parts_of(arena, sample, plan_.groups, "blocks");
  Index reach = 0;
  for (const Selection& series : parts_) {
    reach = std::max(reach, reach_of(series));
    for (Index i = reach_of(series); i < series.count - reach_of(series); ++i) {
      x_rows_.push_back(series.source(i));
    }
    run_ends_.push_back(std::ssize(x_rows_));
  }
  if (reach == 0) throw Error("a series of under 4 rows cannot be shifted");
  count_ = std::min(count_, 2 * reach);
}

const Index* Pairings::y_rows(Arena& arena, Index pairing) const {
  if (pairing == 0) return x_rows_.data();
  if (!plan_.permutations.empty()) return &plan_.permutations[(pairing - 1) * x_rows_.size()];
  Index* out = arena.take<Index>(std::ssize(x_rows_));
  if (are_shifts()) {
    shift(pairing, out);
  } else {
    shuffle_groups(pairing, out);
  }
  return out;
}

void Pairings::shuffle_groups(Index pairing, Index* out) const {
  const Scratch scratch;
  const Index count = std::ssize(parts_);
  Index* partner = scratch->take<Index>(count);
  std::iota(partner, partner + count, 0);
  Random random(plan_.seed, pairing);
  Index first = 0;
  for (const Index end : kind_ends_) {
    random.shuffle(partner + first, end - first);
    first = end;
  }
  for (Index g = 0; g < count; ++g) {
    for (Index i = 0; i < parts_[g].count; ++i) {
      out[parts_[g].index[i]] = parts_[partner[g]].index[i];
    }
  }
}

// The shifts are evenly spaced, forward and back in turn.
void Pairings::shift(Index pairing, Index* out) const {
  for (const Selection& series : parts_) {
    const Index reach = reach_of(series);
    const Index size = ceil_div(reach * ceil_div(pairing, 2), ceil_div(count_, 2));
    const Index offset = pairing % 2 == 0 ? -size : size;
    for (Index i = reach; i < series.count - reach; ++i) *out++ = series.source(i + offset);
  }
}

}  // namespace cancor

#include "cancor/moments.hpp"

#include "cancor/error.hpp"
#include "runtime/message.hpp"
#include "runtime/parallel.hpp"
#include "streaming/summary.hpp"
#include "summary/columns.hpp"

namespace cancor {

Moments::Moments() = default;
Moments::Moments(Moments&&) noexcept = default;
Moments& Moments::operator=(Moments&&) noexcept = default;
Moments::~Moments() = default;

Moments::Moments(const Snapshot& snapshot)
    : summary_(snapshot.p == 0 && snapshot.q == 0 ? nullptr : std::make_unique<Summary>(snapshot)) {
}

Moments::Snapshot Moments::snapshot() const { return summary_ ? summary_->snapshot() : Snapshot{}; }

double Moments::n_samples() const {
  return summary_ ? sample_size_of(summary_->rows()).n_samples : 0;
}

double Moments::rows_seen() const {
  return summary_ ? work_of(summary_->rows().count + summary_->rows().dropped) : 0;
}

Moments Moments::all_dropped() const {
  if (!summary_) return {};
  Snapshot none = Summary(summary_->cols[0], summary_->cols[1]).snapshot();
  none.rows_dropped = rows_seen();
  return Moments(none);
}

void Moments::update(const Data& data, const Options& options) {
  const Observations sample = single_sample(data, "Moments.update");
  if (data.confounds.cols > 0) throw Error("Moments take no confounds; use fit");
  const Call call(options.execution);
  auto first = summary_ ? nullptr : std::make_unique<Summary>(data.x.cols, data.y.cols);
  Summary& summary = first ? *first : *summary_;
  summary.require_columns(data.x.cols, data.y.cols);
  summary.add(sample, options.drop_missing);
  if (first) summary_ = std::move(first);
}

void Moments::merge(const Moments& other, const Execution& execution) {
  if (!other.summary_) return;
  const Call call(execution);
  auto first = summary_
                   ? nullptr
                   : std::make_unique<Summary>(other.summary_->cols[0], other.summary_->cols[1]);
  (first ? *first : *summary_).add(*other.summary_);
  if (first) summary_ = std::move(first);
}

void Moments::forget(double factor) {
  if (!(factor >= 0 && factor < infinity))
    throw Error(message("factor is ", factor, "; it must be 0 or more, and finite"));
  Snapshot own = snapshot();
  if (own.rows == 0) return;
  own.whole_weights &= factor == std::floor(factor);
  own.additions = max(own.additions * min(factor, 1), 1);
  for (const int part : {0, 1}) {
    std::vector<double>& values = part == 0 ? own.scatter : own.factor;
    as_vector(values.data(), std::ssize(values)) *= part == 0 ? factor : sqrt(factor);
    own.masses[part] *= factor;
    if (own.masses[part] > 1e-200) continue;
    own.masses[part] = 0;
    values.clear();
  }
  *this = own.masses[0] + own.masses[1] > 0 ? Moments(own) : all_dropped();
}

void Moments::fit(const Options& options, Output& output) const {
  const auto rows = static_cast<double>(summary_ ? summary_->rows().count : 0);
  require_two_rows(rows);
  if (options.x.shrinkage || options.y.shrinkage || options.solver != Solver::automatic) {
    throw Error(
        "reg=\"auto\" and named solvers need the rows themselves, which a stream or a Dask "
        "collection reads only once; give reg as a number, for example one estimated on a sample "
        "of the rows");
  }
  const auto [p, q] = summary_->cols;
  const Layout layout(p, q, checked_components(options, p, q, rows), 0, options.correlations_only);
  double* out = output.allocate({}, layout);
  const Call call(options.execution);
  const Scratch scratch;
  double* record = scratch->take<double>(layout.size);
  summary_->solve(options, layout, record);
  std::copy_n(record, layout.stride, out);
}

}  // namespace cancor

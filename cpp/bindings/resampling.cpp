#include <pybind11/stl.h>

#include "convert.hpp"

namespace cancor::python {
namespace {

using pybind11::literals::operator""_a;

/// Runs a procedure without the GIL. The plan is a dict of the fields of `Resampling`.
template <class Procedure, class... Extra>
auto run(const Procedure& procedure, const py::tuple& tables, const Options& options,
         const py::dict& fields, py::handle progress, const Extra&... extra) {
  std::vector<Indices> held;
  const auto indices = [&](py::handle values) {
    return span_of(held.emplace_back(values.cast<Indices>()));
  };
  const auto labels = [&](const char* name) {
    return Labels{indices(fields[name].attr("codes")), fields[name].attr("distinct").cast<Index>()};
  };
  std::vector<Split> splits;
  for (const py::handle split : fields["splits"]) {
    splits.push_back({indices(split[py::int_(0)]), indices(split[py::int_(1)])});
  }
  const Resampling plan{.seed = fields["seed"].cast<std::uint64_t>(),
                        .fold_seed = fields["fold_seed"].cast<std::uint64_t>(),
                        .groups = labels("groups"),
                        .folds = fields["folds"].cast<Index>(),
                        .splits = splits,
                        .resamples = fields["resamples"].cast<Index>(),
                        .tune_penalties = fields["tune_penalties"].cast<bool>(),
                        .memory = fields["memory"].cast<Index>(),
                        .whole_groups = labels("whole_groups"),
                        .permutations = indices(fields["permutations"]),
                        .roy = fields["roy"].cast<bool>(),
                        .over = static_cast<Setting>(fields["over"].cast<int>()),
                        .tuned_sides = fields["tuned_sides"].cast<std::array<bool, 2>>()};
  const Data data = view(tables[0], tables[1], tables[2], tables[3]);
  const Options watched = monitored(options, progress);
  const WithoutGil released;
  return procedure(data, watched, plan, extra...);
}

/// Binds a function of (tables, options, plan, progress, extra...) that returns describe(result).
template <class... Extra, class Procedure, class Describe>
void bind(py::module_& module, const char* name, Procedure procedure, Describe describe) {
  module.def(name, [=](const py::tuple& tables, const Options& options, const py::dict& plan,
                       py::handle progress, const Extra&... extra) {
    return describe(run(procedure, tables, options, plan, progress, extra...));
  });
}

}  // namespace

void bind_resampling(py::module_& module) {
  bind<bool>(module, "serial_memory", &serial_memory, [](Index memory) { return memory; });
  bind<std::array<std::vector<double>, 2>, bool>(module, "tune", &tune, [](const Tuning& out) {
    return py::dict("x_grid"_a = to_array(out.grid[0]), "y_grid"_a = to_array(out.grid[1]),
                    "scores"_a = to_array(out.scores), "best"_a = out.best);
  });
  bind(module, "cross_validate", &cross_validate, [](CrossValidation out) {
    return py::dict("correlations"_a = to_array(out.correlations),
                    "fold_correlations"_a = to_array(out.fold_correlations),
                    "fold_regs"_a = to_array(out.fold_regs), "pooled"_a = out.pooled,
                    "x_scores"_a = to_array(std::move(out.scores[0])),
                    "y_scores"_a = to_array(std::move(out.scores[1])));
  });
  bind(module, "permutation_test", &permutation_test, [](const PermutationTest& out) {
    return py::dict("statistics"_a = to_array(out.statistics), "pvalues"_a = to_array(out.pvalues),
                    "null_statistics"_a = to_array(out.null_statistics),
                    "null_correlations"_a = to_array(out.null_correlations));
  });
  module.def("bootstrap", [](const py::tuple& tables, const Options& options, const py::dict& plan,
                             py::handle progress, const py::tuple& fitted, double level) {
    const Bootstrap out =
        run(&bootstrap, tables, options, plan, progress, view_records(fitted).data, level);
    return py::dict("low"_a = to_array(out.low), "high"_a = to_array(out.high),
                    "standard_error"_a = to_array(out.standard_error),
                    "oob_correlations"_a = to_array(out.oob_correlations),
                    "selected"_a = to_array(out.selected), "linked"_a = out.linked,
                    "degenerate"_a = out.degenerate);
  });
}

}  // namespace cancor::python

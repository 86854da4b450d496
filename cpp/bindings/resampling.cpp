#include <pybind11/stl.h>

#include "convert.hpp"

namespace cancor::python {
namespace {

/// Everything that a procedure reads, held for as long as it runs.
class Job {
 public:
  Job(py::tuple tables, const Options& options, std::uint64_t seed, std::uint64_t fold_seed,
      Indices codes, Index label_count, Index folds,
      std::vector<std::pair<Indices, Indices>> splits, Index resamples, bool tune_penalties,
      Index memory)
      : tables_(std::move(tables)),
        codes_(std::move(codes)),
        split_rows_(std::move(splits)),
        options_(options) {
    for (const auto& [train, test] : split_rows_) {
      splits_.push_back({span_of(train), span_of(test)});
    }
    plan_ = {seed,           fold_seed, {span_of(codes_), label_count}, folds, splits_, resamples,
             tune_penalties, memory};
  }

  template <class Procedure, class... Extra>
  auto run(const Procedure& procedure, py::handle progress, const Extra&... extra) const {
    const Data data = view(tables_[0], tables_[1], tables_[2], tables_[3]);
    const Options options = monitored(options_, progress);
    const WithoutGil released;
    return procedure(data, options, plan_, extra...);
  }

 private:
  py::tuple tables_;
  Indices codes_;
  std::vector<std::pair<Indices, Indices>> split_rows_;
  std::vector<Split> splits_;
  Options options_;
  Resampling plan_;
};

}  // namespace

void bind_resampling(py::module_& module) {
  py::class_<Job>(module, "Job", py::module_local())
      .def(py::init<py::tuple, const Options&, std::uint64_t, std::uint64_t, Indices, Index, Index,
                    std::vector<std::pair<Indices, Indices>>, Index, bool, Index>())
      .def("serial_memory",
           [](const Job& job, bool known_series) {
             return job.run(&serial_memory, py::none(), known_series);
           })
      .def("tune",
           [](const Job& job, py::handle progress, const std::array<std::vector<double>, 2>& grid) {
             const Tuning out = job.run(&tune, progress, grid);
             return py::make_tuple(to_array(out.grid[0]), to_array(out.grid[1]),
                                   to_array(out.scores), out.best[0], out.best[1]);
           })
      .def("cross_validate",
           [](const Job& job, py::handle progress) {
             CrossValidation out = job.run(&cross_validate, progress);
             return py::make_tuple(to_array(out.correlations), to_array(out.fold_correlations),
                                   to_array(out.fold_regs), to_array(std::move(out.scores[0])),
                                   to_array(std::move(out.scores[1])), out.pooled);
           })
      .def("permutation_test",
           [](const Job& job, py::handle progress, const Indices& codes, Index label_count,
              const Indices& permutations, bool roy) {
             const Labels groups{span_of(codes), label_count};
             const auto orders = span_of(permutations);
             const auto test = [&](const Data& data, const Options& options, Resampling plan) {
               plan.whole_groups = groups;
               plan.permutations = orders;
               plan.roy = roy;
               return permutation_test(data, options, plan);
             };
             const PermutationTest out = job.run(test, progress);
             return py::make_tuple(to_array(out.statistics), to_array(out.pvalues),
                                   to_array(out.null_statistics), to_array(out.null_correlations));
           })
      .def("bootstrap", [](const Job& job, py::handle progress, const py::tuple& fitted,
                           double confidence_level) {
        const Bootstrap out =
            job.run(&bootstrap, progress, view_records(fitted).data, confidence_level);
        return py::make_tuple(to_array(out.low), to_array(out.high), to_array(out.standard_error),
                              to_array(out.oob_correlations), out.linked, out.degenerate);
      });
}

}  // namespace cancor::python

// What every call shares: errors, options, the layout of a record and the facts of the build.
#include "convert.hpp"

namespace cancor::python {
namespace {

void translate(std::exception_ptr pointer) {  // NOLINT(performance-unnecessary-value-param)
  try {
    std::rethrow_exception(std::move(pointer));
  } catch (const Error& error) {
    const bool degenerate = dynamic_cast<const DegenerateError*>(&error) != nullptr;
    park_at_exit([&] {
      const py::object exception = py::module_::import("cancor._errors")
                                       .attr("from_core")(error.what(), degenerate, error.argument,
                                                          error.row, error.column, error.problem);
      py::set_error(py::type::handle_of(exception), exception);
    });
  } catch (const std::bad_alloc&) {
    py::set_error(PyExc_MemoryError,
                  "cancor cannot get the memory that this job needs; use fewer columns, components "
                  "or problems at a time");
  }
}

py::dict offsets(Index p, Index q, Index k, Index confounds) {
  const Layout layout(p, q, k, confounds);
  py::dict fields;
  const auto add = [&](const std::string& name, Index offset, auto... shape) {
    fields[name.c_str()] = py::make_tuple(offset, py::make_tuple(shape...));
  };
  add("correlations", layout.correlations, k);
  add("penalized_correlations", layout.penalized_correlations, k);
  add("ok", layout.ok);
  add("n_samples", layout.n_samples);
  add("test_samples", layout.test_samples);
  add("rows_dropped", layout.rows_dropped);
  add("spectrum", layout.spectrum, std::min(p, q));
  add("confound_mean", layout.confound_mean, confounds);
  for (const auto& [prefix, at] :
       {std::pair<std::string, SideLayout>{"x_", layout.sides[0]}, {"y_", layout.sides[1]}}) {
    add(prefix + "rank", at.rank);
    add(prefix + "reg", at.reg);
    add(prefix + "scaled", at.scaled);
    add(prefix + "mean", at.mean, at.cols);
    add(prefix + "std", at.std, at.cols);
    add(prefix + "weights", at.weights, at.cols, k);
    add(prefix + "loadings", at.loadings, at.cols, k);
    add(prefix + "coupling", at.coupling, k);
    add(prefix + "confound_effects", at.confound_effects, confounds, at.cols);
  }
  return fields;
}

using RidgeFields = std::tuple<double, bool, bool>;

Ridge ridge_from(const RidgeFields& fields) {
  return {std::get<0>(fields), std::get<1>(fields), std::get<2>(fields)};
}

void bind_options(py::module_& module) {
  py::class_<Options>(module, "Options", py::module_local())
      .def(py::init([](Index components, const RidgeFields& x, const RidgeFields& y, int solver,
                       bool drop_missing, bool mark_failures, bool correlations_only, int threads) {
        return monitored({components,
                          ridge_from(x),
                          ridge_from(y),
                          static_cast<Solver>(solver),
                          drop_missing,
                          mark_failures,
                          correlations_only,
                          {threads}});
      }));
}

}  // namespace

void bind_core(py::module_& module) {
  py::register_local_exception_translator(&translate);
  bind_options(module);

  module.def("offsets", &offsets);
  module.def("default_threads", &default_threads);
  const BuildInfo info = build_info();
  module.attr("version") = info.version;
  module.attr("eigen") = info.eigen;
  module.attr("compiler") = info.compiler;
  module.attr("instruction_set") = info.instruction_set;
}

}  // namespace cancor::python

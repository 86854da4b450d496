// The bindings that fit and apply. Every binding does the same: view, allocate, release the GIL,
// call.
#include "convert.hpp"

namespace cancor::python {
namespace {

using Codes = py::array_t<Index, py::array::c_style>;

double cells(const Table& table) {
  return static_cast<double>(table.rows) * static_cast<double>(table.cols);
}
double cells(const Data& data) { return cells(data.x) + cells(data.y); }

void translate(std::exception_ptr pointer) {  // NOLINT(performance-unnecessary-value-param)
  try {
    std::rethrow_exception(std::move(pointer));
  } catch (const Error& error) {
    const bool degenerate = dynamic_cast<const DegenerateError*>(&error) != nullptr;
    const py::object exception = py::module_::import("cancor._errors")
                                     .attr("from_core")(error.what(), degenerate, error.argument,
                                                        error.row, error.column, error.problem);
    py::set_error(py::type::handle_of(exception), exception);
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

void bind_fitting(py::module_& module) {
  // Returns None for arrays that need converting first, which spares Python the check.
  module.def("fit", [](py::handle x, py::handle y, py::handle weights, py::handle confounds,
                       const Options& options) {
    const auto x_tables = try_view(x);
    const auto y_tables = try_view(y);
    if (!x_tables || !y_tables) return py::object(py::none());
    const Data data{*x_tables, *y_tables, view(weights), view(confounds)};
    NumpyOutput output(cells(data));
    fit(data, options, output);
    return output.fitted();
  });
  module.def("fit_groups", [](py::handle x, py::handle y, py::handle weights, py::handle confounds,
                              const Codes& codes, Index count, const Options& options) {
    const Data data = view(x, y, weights, confounds);
    NumpyOutput output(cells(data));
    fit_groups(data, {{codes.data(), static_cast<std::size_t>(codes.size())}, count}, options,
               output);
    return output.fitted();
  });
  module.def("fit_cov", [](py::handle xx, py::handle yy, py::handle xy, double n_samples,
                           const Options& options) {
    const CovarianceData data{view(xx), view(yy), view(xy), n_samples};
    NumpyOutput output(cells(data.xx) + cells(data.yy));
    fit_cov(data, options, output);
    return output.fitted();
  });
  py::class_<Prepared>(module, "Prepared", py::module_local())
      .def(py::init([](py::handle y, const Options& options) {
             const Tables tables = view(y);
             const py::gil_scoped_release released;
             return Prepared(tables, options.y, options.execution);
           }),
           py::keep_alive<1, 2>())
      .def("fit", [](const Prepared& prepared, py::handle x, py::handle weights,
                     py::handle confounds, const Options& options) {
        const auto x_tables = try_view(x);
        if (!x_tables) return py::object(py::none());
        NumpyOutput output(2 * cells(*x_tables));
        prepared.fit({*x_tables, {}, view(weights), view(confounds)}, options, output);
        return output.fitted();
      });
}

/// Calls apply(rows, confounds, output); returns None for rows that need converting first.
/// A 1-D input is one row if it has the length of one, and a column otherwise.
template <class Function>
py::object map_rows(py::handle rows, py::handle confounds, Index cols, const Function& apply) {
  auto tables = try_view(rows);
  if (!tables) return py::none();
  Tables confound_tables = view(confounds);
  const auto is_flat = [](py::handle object) {
    return py::isinstance<py::array>(object) &&
           py::reinterpret_borrow<py::array>(object).ndim() == 1;
  };
  const bool one_row = is_flat(rows) && tables->rows == cols;
  if (one_row) std::swap(tables->rows, tables->cols);
  if (one_row && is_flat(confounds)) std::swap(confound_tables.rows, confound_tables.cols);
  NumpyOutput output(cells(*tables), one_row);
  apply(*tables, confound_tables, output);
  return output.array();
}

void bind_applying(py::module_& module) {
  module.def("transform", [](const py::tuple& fitted, int side, py::handle rows,
                             py::handle confounds, const Options& options) {
    const Records records = view_records(fitted);
    return map_rows(rows, confounds, records.layout.sides.at(side).cols,
                    [&](const Tables& tables, const Tables& given, ArrayOutput& output) {
                      transform(records, side, tables, given, options, output);
                    });
  });
  py::class_<Predictor>(module, "Predictor", py::module_local())
      .def(py::init([](const py::tuple& fitted, int side, int target, const Options& options) {
             const Records records = view_records(fitted);
             const py::gil_scoped_release released;
             return Predictor(records, side, target, options.execution);
           }),
           py::keep_alive<1, 2>());
  module.def("predict", [](const Predictor& predictor, py::handle rows, py::handle confounds,
                           const Options& options) {
    return map_rows(rows, confounds, predictor.input_cols(),
                    [&](const Tables& tables, const Tables& given, ArrayOutput& output) {
                      predictor.apply(tables, given, options, output);
                    });
  });
  module.def("score", [](const py::tuple& fitted, py::handle x, py::handle y, py::handle weights,
                         py::handle confounds, const Options& options) {
    const Data data = view(x, y, weights, confounds);
    NumpyOutput output(cells(data));
    score(view_records(fitted), data, options, output);
    return output.array();
  });
  module.def("step_statistics", [](const py::tuple& fitted) {
    NumpyOutput output(0);
    step_statistics(view_records(fitted), output);
    return output.array();
  });
  module.def("cross_loadings", [](const py::tuple& fitted, int side) {
    NumpyOutput output(0);
    cross_loadings(view_records(fitted), side, output);
    return output.array();
  });
}

}  // namespace

void bind_core(py::module_& module) {
  py::register_local_exception_translator(&translate);
  bind_options(module);
  bind_fitting(module);
  bind_applying(module);
  module.def("offsets", &offsets);
  module.def("default_threads", &default_threads);
  const BuildInfo info = build_info();
  module.attr("version") = info.version;
  module.attr("eigen") = info.eigen;
  module.attr("compiler") = info.compiler;
  module.attr("instruction_set") = info.instruction_set;
}

}  // namespace cancor::python

// What every call shares: errors, options, the layout of a record and the facts of the build.
#include <pybind11/stl.h>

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

/// The offset and the shape of each field.
py::dict fields_of(const Layout& layout) {
  const Index k = layout.components;
  const Index confounds = layout.confounds;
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
  add("spectrum", layout.spectrum, std::min(layout.sides[0].cols, layout.sides[1].cols));
  add("confound_mean", layout.confound_mean, confounds);
  for (const int s : {0, 1}) {
    const std::string side = s == 0 ? "x_" : "y_";
    const SideLayout& at = layout.sides[s];
    const auto add_columns = [&](const std::string& prefix, const SideLayout& own) {
      add(prefix + "mean", own.mean, own.cols);
      add(prefix + "std", own.std, own.cols);
      add(prefix + "loadings", own.loadings, own.cols, k);
      add(prefix + "confound_effects", own.confound_effects, confounds, own.cols);
      if (own.cross_loadings > 0) add(prefix + "cross_loadings", own.cross_loadings, own.cols, k);
    };
    add(side + "rank", at.rank);
    add(side + "reg", at.reg);
    add(side + "scaled", at.scaled);
    add(side + "weights", at.weights, at.cols, k);
    add(side + "coupling", at.coupling, k);
    add_columns(side, layout.inputs[s]);
    if (layout.extras.sparse) add(side + "sparse_weights", at.sparse_weights, at.cols, k);
    if (const Index inputs = layout.extras.kernel_inputs[s]; inputs > 0) {
      add_columns(side + "feature_", at);
      add(side + "kernel", layout.kernels[s].parameters, 3);
      add(side + "kernel_scaling", layout.kernels[s].scaling, 2, inputs);
      add(side + "landmarks", layout.kernels[s].landmarks, at.cols, inputs);
      add(side + "kernel_map", layout.kernels[s].map, at.cols, at.cols);
    }
  }
  if (const Index sets = layout.extras.sets; sets > 0) {
    add("sets", layout.sets, sets, 3);
    add("pairwise", layout.pairwise, k, sets, sets);
  }
  return fields;
}

void bind_options(py::module_& module) {
  py::enum_<Solver>(module, "Solver", py::module_local());  // NOLINT(bugprone-unused-raii)
  py::class_<Ridge>(module, "Ridge", py::module_local())
      .def(py::init<>())
      .def_readwrite("value", &Ridge::value)
      .def_readwrite("shrinkage", &Ridge::shrinkage)
      .def_readwrite("scale", &Ridge::scale);
  py::enum_<Kernel>(module, "Kernel", py::module_local());  // NOLINT(bugprone-unused-raii)
  py::class_<Features>(module, "Features", py::module_local())
      .def(py::init<>())
      .def_readwrite("lags", &Features::lags)
      .def_readwrite("pca", &Features::pca)
      .def_readwrite("sparsity", &Features::sparsity)
      .def_readwrite("keep", &Features::keep)
      .def_readwrite("kernel", &Features::kernel)
      .def_readwrite("gamma", &Features::gamma)
      .def_readwrite("degree", &Features::degree)
      .def_readwrite("landmarks", &Features::landmarks)
      .def_readwrite("landmark_rows", &Features::landmark_rows);
  py::class_<Set>(module, "Set", py::module_local()).def(py::init<Index, Ridge, Features>());
  py::class_<Execution>(module, "Execution", py::module_local())
      .def_readwrite("threads", &Execution::threads);
  py::class_<Options>(module, "Options", py::module_local())
      .def(py::init([] { return monitored({}); }))
      .def_readwrite("components", &Options::components)
      .def_readwrite("x", &Options::x)
      .def_readwrite("y", &Options::y)
      .def_readwrite("solver", &Options::solver)
      .def_readwrite("drop_missing", &Options::drop_missing)
      .def_readwrite("mark_failures", &Options::mark_failures)
      .def_readwrite("correlations_only", &Options::correlations_only)
      .def_readwrite("fill_missing", &Options::fill_missing)
      .def_readwrite("features", &Options::features)
      .def_readwrite("window", &Options::window)
      .def_readwrite("step", &Options::step)
      .def_readwrite("tolerance", &Options::tolerance)
      .def_readwrite("sets", &Options::sets)
      .def_property_readonly("has_lags",
                             [](const Options& options) {
                               return !options.features[0].lags.empty() ||
                                      !options.features[1].lags.empty();
                             })
      .def_readwrite("execution", &Options::execution);
}

}  // namespace

void bind_core(py::module_& module) {
  py::register_local_exception_translator(&translate);
  bind_options(module);

  py::class_<Layout>(module, "Layout", py::module_local())
      .def(py::init([](Index p, Index q, Index k, Index confounds, bool cross_loadings, bool sparse,
                       Index sets, std::array<Index, 2> kernel_inputs) {
             return Layout(p, q, k, confounds, false,
                           {cross_loadings, sparse, sets, kernel_inputs});
           }),
           py::arg("p"), py::arg("q"), py::arg("k"), py::arg("confounds"), py::kw_only(),
           py::arg("cross_loadings"), py::arg("sparse"), py::arg("sets"), py::arg("kernel_inputs"))
      .def_property_readonly("p", [](const Layout& layout) { return layout.inputs[0].cols; })
      .def_property_readonly("q", [](const Layout& layout) { return layout.inputs[1].cols; })
      .def_readonly("k", &Layout::components)
      .def_readonly("confounds", &Layout::confounds)
      .def("cols", [](const Layout& layout, int side) { return layout.inputs.at(side).cols; })
      .def("fields", &fields_of);
  module.def("default_threads", &default_threads);
  const BuildInfo info = build_info();
  module.attr("version") = info.version;
  module.attr("eigen") = info.eigen;
  module.attr("compiler") = info.compiler;
  module.attr("instruction_set") = info.instruction_set;
}

}  // namespace cancor::python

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
    if (at.cross_loadings > 0) add(prefix + "cross_loadings", at.cross_loadings, at.cols, k);
  }
  return fields;
}

void bind_options(py::module_& module) {
  py::enum_<Solver>(module, "Solver", py::module_local());  // NOLINT(bugprone-unused-raii)
  py::class_<Ridge>(module, "Ridge", py::module_local())
      .def_readwrite("value", &Ridge::value)
      .def_readwrite("shrinkage", &Ridge::shrinkage)
      .def_readwrite("scale", &Ridge::scale);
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
      .def_readwrite("execution", &Options::execution);
}

}  // namespace

void bind_core(py::module_& module) {
  py::register_local_exception_translator(&translate);
  bind_options(module);

  py::class_<Layout>(module, "Layout", py::module_local())
      .def(py::init<Index, Index, Index, Index>())
      .def_property_readonly("p", [](const Layout& layout) { return layout.sides[0].cols; })
      .def_property_readonly("q", [](const Layout& layout) { return layout.sides[1].cols; })
      .def_readonly("k", &Layout::components)
      .def_readonly("confounds", &Layout::confounds)
      .def("cols", [](const Layout& layout, int side) { return layout.sides.at(side).cols; })
      .def("fields", &fields_of);
  module.def("default_threads", &default_threads);
  const BuildInfo info = build_info();
  module.attr("version") = info.version;
  module.attr("eigen") = info.eigen;
  module.attr("compiler") = info.compiler;
  module.attr("instruction_set") = info.instruction_set;
}

}  // namespace cancor::python

#include "convert.hpp"

#include <bit>
#include <mutex>

namespace cancor::python {
namespace {

static_assert(sizeof(Index) == sizeof(py::ssize_t));

std::optional<Type> type_of(char kind, Index size) {
  const int power = std::countr_zero(static_cast<std::size_t>(size));
  if (kind == 'f') {
    return power > 3 ? Type::extended
                     : std::array{Type::f16, Type::f16, Type::f32, Type::f64}[power];
  }
  if (kind == 'i') return std::array{Type::i8, Type::i16, Type::i32, Type::i64}.at(power);
  if (kind == 'u' || kind == 'b') {
    return std::array{Type::u8, Type::u16, Type::u32, Type::u64}.at(power);
  }
  return std::nullopt;
}

std::span<const Index> first_axes(const py::ssize_t* values, Index count) {
  return {reinterpret_cast<const Index*>(values), static_cast<std::size_t>(count)};
}

/// Making an object takes a tenth of the time of a small fit, so recent ones are used again.
py::object shared_layout(const Layout& layout) {
  static std::mutex mutex;
  static std::array<std::pair<Layout, PyObject*>, 61> recent;
  auto& [known, object] = recent[static_cast<std::size_t>(layout.size) % recent.size()];
  std::unique_lock lock(mutex);
  if (object != nullptr && known == layout) return py::reinterpret_borrow<py::object>(object);
  lock.unlock();  // Python may switch threads while it allocates or frees.
  py::object made = py::cast(layout);
  lock.lock();
  known = layout;
  const auto old = py::reinterpret_steal<py::object>(std::exchange(object, made.inc_ref().ptr()));
  lock.unlock();
  return made;
}

void check_in(void* progress, Index done) {
  WithoutGil::interlude([&] {
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (progress != nullptr) py::handle(static_cast<PyObject*>(progress))(done);
  });
}

}  // namespace

std::optional<Tables> try_view(py::handle object) {
  if (object.is_none()) return Tables{};
  if (PyTuple_Check(object.ptr())) {
    const auto pair = py::reinterpret_borrow<py::tuple>(object);
    Tables tables = view(pair[0]);
    const Tables epsilons = view(pair[1]);
    if (epsilons.type != Type::f64 || epsilons.rows != tables.cols) return std::nullopt;
    tables.epsilon = static_cast<const double*>(epsilons.data);
    return tables;
  }
  if (!py::isinstance<py::array>(object)) return std::nullopt;
  const auto array = py::reinterpret_borrow<py::array>(object);
  const py::dtype dtype = array.dtype();
  const auto type = type_of(dtype.kind(), dtype.itemsize());
  const Index axes = array.ndim();
  if (!type || axes == 0) return std::nullopt;
  const bool swapped =
      dtype.byteorder() == (std::endian::native == std::endian::little ? '>' : '<');
  const Index row_axis = std::max<Index>(axes - 2, 0);
  return Tables{{array.data(), array.shape(row_axis), axes == 1 ? 1 : array.shape(axes - 1),
                 array.strides(row_axis), array.strides(axes - 1), *type, swapped},
                first_axes(array.shape(), row_axis),
                first_axes(array.strides(), row_axis)};
}

Tables view(py::handle object) {
  if (const auto tables = try_view(object)) return *tables;
  throw py::type_error("expected an array of real numbers");
}

Data view(py::handle x, py::handle y, py::handle weights, py::handle confounds) {
  if (!PyList_Check(y.ptr())) return {view(x), view(y), view(weights), view(confounds)};
  std::vector<Table> sets = view_each(y);
  const Tables first{sets.at(0), {}, {}};
  sets.erase(sets.begin());
  return {view(x), first, view(weights), view(confounds), sets};
}

std::vector<Table> view_each(py::handle list) {
  std::vector<Table> tables;
  for (const py::handle item : list) tables.push_back(static_cast<const Table&>(view(item)));
  return tables;
}

Records view_records(const py::tuple& fitted) {
  const auto item = [&](Index i) { return py::handle(PyTuple_GetItem(fitted.ptr(), i)); };
  if (fitted.size() != 2 || !py::isinstance<py::array_t<double, py::array::c_style>>(item(0))) {
    throw py::type_error("expected contiguous records and their layout");
  }
  const auto array = py::reinterpret_borrow<py::array>(item(0));
  const auto& layout = item(1).cast<const Layout&>();
  if (array.shape(array.ndim() - 1) != layout.size) {
    throw py::value_error("the records do not match their layout");
  }
  return {static_cast<const double*>(array.data()), layout,
          first_axes(array.shape(), array.ndim() - 1)};
}

Options monitored(Options options, py::handle progress) {
  options.execution.monitor = &check_in;
  options.execution.context = progress.is_none() ? nullptr : progress.ptr();
  return options;
}

double* NumpyOutput::allocate(std::span<const Index> batch_shape, const Layout& layout) {
  layout_ = layout;
  return allocate(batch_shape, {&layout_.stride, 1});
}

double* NumpyOutput::allocate(std::span<const Index> batch_shape, std::span<const Index> shape) {
  if (drop_rows_) shape = shape.subspan(1);
  std::array<Py_intptr_t, 66> sizes;  // NumPy allows 64 axes.
  const auto end = std::ranges::copy(shape, std::ranges::copy(batch_shape, sizes.begin()).out).out;
  double problems = 1;
  for (const Index size : batch_shape) problems *= static_cast<double>(size);
  double values = problems;
  for (const Index size : shape) values *= static_cast<double>(size);
  if (values > 0x1p56) throw std::bad_alloc();
  // py::array's constructors would put the shape and strides on the heap.
  const auto& numpy = py::detail::npy_api::get();
  array_ = py::reinterpret_steal<py::object>(numpy.PyArray_NewFromDescr_(
      numpy.PyArray_Type_, py::dtype::of<double>().release().ptr(),
      static_cast<int>(end - sizes.begin()), sizes.data(), nullptr, nullptr, 0, nullptr));
  if (!array_) throw py::error_already_set();
  auto* data = reinterpret_cast<double*>(py::detail::array_proxy(array_.ptr())->data);
  if (problems * cost_ + values > 4000) released_.emplace();
  return data;
}

py::object NumpyOutput::array() {
  released_.reset();
  return array_;
}

py::object NumpyOutput::fitted() {
  released_.reset();
  if (layout_.correlations_only) return array_;
  py::detail::array_proxy(array_.ptr())->flags &= ~py::detail::npy_api::NPY_ARRAY_WRITEABLE_;
  return py::make_tuple(array_, shared_layout(layout_));
}

py::array_t<double> to_array(std::vector<double> values) {
  auto held = std::make_unique<std::vector<double>>(std::move(values));
  const py::capsule owner(held.get(), [](void* p) { delete static_cast<std::vector<double>*>(p); });
  const auto* kept = held.release();
  return py::array_t<double>(std::ssize(*kept), kept->data(), owner);
}

}  // namespace cancor::python

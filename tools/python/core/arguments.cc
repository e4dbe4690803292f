// Numbers, sizes and attributes, as Python writes them.
#include "absl/strings/str_cat.h"
#include "stillgraph/engine/core/internal/dim_algebra.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/tools/python/core/bindings.h"

namespace stillgraph::python {
namespace {

using internal::AttrKind;
using internal::AttrValue;

// Of an int, or of what acts as one; but a bool is no size.
std::optional<int64_t> IntegerOf(nb::handle object) {
  if (PyBool_Check(object.ptr()) || !PyIndex_Check(object.ptr())) return std::nullopt;
  const int64_t number = PyLong_AsLongLong(object.ptr());
  if (number != -1 || !PyErr_Occurred()) return number;
  PyErr_Clear();
  return std::nullopt;
}

std::optional<double> FloatOf(nb::handle object) {
  double number;
  return nb::try_cast(object, number) ? std::optional(number) : std::nullopt;
}

std::optional<Dim> TryDim(nb::handle object) {
  if (const std::optional<int64_t> number = IntegerOf(object)) return Dim(*number);
  if (std::string_view symbol; nb::try_cast(object, symbol)) return Dim(symbol);
  return nb::isinstance<Dim>(object) ? std::optional(nb::cast<Dim>(object)) : std::nullopt;
}

// One stands for a list of one.
template <class T>
std::optional<std::vector<T>> ListOf(nb::handle object, std::optional<T> (*convert)(nb::handle)) {
  if (const std::optional<T> only = convert(object)) return std::vector{*only};
  if (!PySequence_Check(object.ptr()) || PyBytes_Check(object.ptr())) return std::nullopt;
  std::vector<T> list;
  for (const nb::handle item : object) {
    const std::optional<T> converted = convert(item);
    if (!converted) return std::nullopt;
    list.push_back(*converted);
  }
  return list;
}

std::optional<AttrValue> ValueOf(AttrKind kind, nb::handle object) {
  switch (kind) {
    case AttrKind::kBool:
      if (PyBool_Check(object.ptr())) return object.is(Py_True);
      if (!object.type().is(nb::module_::import_("numpy").attr("bool_"))) return std::nullopt;
      return PyObject_IsTrue(object.ptr()) == 1;
    case AttrKind::kInt:
      return IntegerOf(object);
    case AttrKind::kFloat:
      return FloatOf(object);
    case AttrKind::kString:
      if (std::string text; nb::try_cast(object, text)) return text;
      return std::nullopt;
    case AttrKind::kDType:
      return static_cast<DType>(
          nb::cast<int>(CallPython("stillgraph._dtype", "number_of", object)));
    case AttrKind::kInts:
      return ListOf(object, IntegerOf);
    case AttrKind::kFloats:
      return ListOf(object, FloatOf);
    case AttrKind::kDims:
      if (const auto dims = ListOf(object, TryDim)) return internal::SizesAttr("", *dims).value;
      return std::nullopt;
    case AttrKind::kSize:
      if (const auto dim = TryDim(object)) return internal::SizeAttr("", *dim).value;
      return std::nullopt;
  }
  return std::nullopt;
}

[[noreturn]] void RaiseWrongType(std::string_view subject, std::string_view wanted,
                                 nb::handle given) {
  const auto shown = nb::cast<std::string>(CallPython("reprlib", "repr", given));
  throw nb::type_error(absl::StrCat(subject, " must be ", wanted, ", not ", shown).c_str());
}

// For pickle: the last step that would make it, as a function and its arguments.
nb::tuple Reduce(const Dim& dim) {
  using internal::DimAlgebra;
  const auto step = [](const char* module, const char* name, const Dim& x, const Dim& y) {
    return nb::make_tuple(nb::getattr(nb::module_::import_(module), name),
                          nb::make_tuple(SizeOf(x), SizeOf(y)));
  };
  internal::DimTerm term = DimAlgebra::Terms(dim).front();
  const Dim first = DimAlgebra::FromTerms({term});
  if (first != dim) return step("operator", "add", first, dim - first);
  const internal::DimFactor factor = term.factors.back();
  term.factors.pop_back();
  if (term.coefficient != 1 || !term.factors.empty()) {
    return step("operator", "mul", DimAlgebra::FromTerms({term}),
                DimAlgebra::FromTerms({{1, {factor}}}));
  }
  if (factor.kind == factor.kQuotient)
    return step("operator", "floordiv", factor.left, factor.right);
  if (factor.kind == factor.kMinimum)
    return step("stillgraph._dtype", "smaller", factor.left, factor.right);
  if (factor.kind == factor.kBroadcast)
    return step("stillgraph._dtype", "broadcast", factor.left, factor.right);
  return nb::make_tuple(nb::type<Dim>(), nb::make_tuple(factor.symbol));
}

template <class Operation>
void BindOperator(nb::class_<Dim>& type, const char* name, const char* reflected) {
  const auto apply = [](nb::handle x, nb::handle y) -> nb::object {
    const std::optional<Dim> left = TryDim(x), right = TryDim(y);
    return left && right ? SizeOf(Operation()(*left, *right)) : nb::borrow(Py_NotImplemented);
  };
  type.def(name, apply).def(reflected, [=](nb::handle y, nb::handle x) { return apply(x, y); });
}

}  // namespace

std::optional<Scalar> ScalarOf(nb::handle object) {
  PyObject* number = object.ptr();
  if (PyBool_Check(number)) return number == Py_True;
  if (PyFloat_CheckExact(number)) return PyFloat_AsDouble(number);
  if (!PyLong_Check(number)) return std::nullopt;
  if (int64_t small; nb::try_cast(object, small)) return small;
  if (uint64_t large; nb::try_cast(object, large)) return large;
  Raise(internal::Invalid("an int must fit in 64 bits; write a larger number as a float"),
        Stage::kBuild);
}

Dim DimOf(nb::handle object) {
  if (const std::optional<Dim> dim = TryDim(object)) return *dim;
  RaiseWrongType("a size", "an int of 64 bits or a name such as \"rows\"", object);
}

nb::object SizeOf(const Dim& dim) {
  if (!internal::DimAlgebra::IsValid(dim)) {
    Raise(internal::Invalid("the size overflows, divides by zero or is too complex"),
          Stage::kBuild);
  }
  return dim.size() ? nb::cast(*dim.size()) : nb::cast(dim, nb::rv_policy::copy);
}

nb::tuple TypeTuple(const TensorType& type) {
  nb::list sizes;
  for (const Dim& dim : type.shape) sizes.append(SizeOf(dim));
  return nb::make_tuple(static_cast<int>(type.dtype), nb::tuple(sizes));
}

std::vector<internal::Attr> AttrsOf(const internal::OpDef& op, const nb::tuple& values) {
  constexpr std::string_view kWanted[] = {"a bool", "an int",  "a number", "a string", "a dtype",
                                          "ints",   "numbers", "sizes",    "a size"};
  std::vector<internal::Attr> attrs;
  size_t index = 0;
  for (const internal::AttrDef& def : op.attr_defs()) {
    const nb::object given = values[index++];
    // A standard op's flags are all false by default.
    const bool is_off = def.kind == AttrKind::kBool && given.is(Py_False) && op.custom == nullptr;
    if (given.is_none() || is_off) continue;
    std::optional<AttrValue> value = ValueOf(def.kind, given);
    if (!value) {
      RaiseWrongType(absl::StrCat(op.name, ": ", def.name), kWanted[static_cast<int>(def.kind)],
                     given);
    }
    const auto* text = std::get_if<std::string>(&*value);
    const bool is_default =
        text && !def.required && def.choices.size() > 0 && *text == *def.choices.begin();
    if (!is_default) attrs.push_back({std::string(def.name), *std::move(value)});
  }
  return attrs;
}

void BindDim(nb::module_& module) {
  nb::class_<Dim> type(module, "Dim",
                       "A size that only a run will know: Dim(\"rows\"), or what +, -, * and //\n"
                       "make of such. A lone symbol equals its name.");
  type.def("__init__",
           [](Dim* self, std::string_view symbol) {
             if (!internal::IsValidName(symbol)) {
               Raise(internal::Invalid(internal::Quoted(symbol), " cannot name a symbol"),
                     Stage::kBuild);
             }
             new (self) Dim(symbol);
           })
      .def("__repr__", &Dim::ToString)
      .def("__hash__", [](const Dim& dim) { return nb::hash(nb::cast(dim.ToString())); })
      .def(
          "__eq__", [](const Dim& dim, nb::handle other) { return TryDim(other) == dim; },
          nb::arg().none())
      .def("__reduce__", Reduce)
      .def("__neg__", [](const Dim& dim) { return SizeOf(Dim(0) - dim); });
  type.attr("__module__") = "stillgraph";
  module.def("broadcast", [](nb::handle x, nb::handle y) {
    return SizeOf(internal::BroadcastOf(DimOf(x), DimOf(y)));
  });
  module.def("smaller", [](nb::handle x, nb::handle y) {
    return SizeOf(internal::MinOf(DimOf(x), DimOf(y)));
  });
  BindOperator<std::plus<>>(type, "__add__", "__radd__");
  BindOperator<std::minus<>>(type, "__sub__", "__rsub__");
  BindOperator<std::multiplies<>>(type, "__mul__", "__rmul__");
  BindOperator<std::divides<>>(type, "__floordiv__", "__rfloordiv__");
}

}  // namespace stillgraph::python

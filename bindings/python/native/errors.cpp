#include "errors.hpp"

namespace perdure::python {

nb::object exception_of(const Error& error) {
  return nb::module_::import_("perdure._errors")
      .attr("from_native")(static_cast<int>(error.kind), to_text(error.message),
                           to_text(error.path), error.system_error);
}

void raise(const Error& error) {
  const nb::object exception = exception_of(error);
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
  throw nb::python_error();
}

Error error_of(nb::handle exception) {
  const nb::object parts = nb::module_::import_("perdure._errors").attr("to_native")(exception);
  return {static_cast<ErrorKind>(nb::cast<int>(parts[0])), from_text(parts[1]), from_text(parts[2]),
          nb::cast<int>(parts[3])};
}

nb::str to_text(std::string_view bytes) {
  return nb::steal<nb::str>(
      PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "surrogateescape"));
}

std::string from_text(nb::handle text) {
  const auto bytes =
      nb::steal<nb::bytes>(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape"));
  if (!bytes.is_valid()) throw nb::python_error();
  return {bytes.c_str(), bytes.size()};
}

}  // namespace perdure::python

#pragma once

#include "errors.hpp"
#include "storage/store/store.hpp"

namespace perdure::python {

/// The fields of a perdure.Version for each complete version of a series, or with "" of all.
nb::list list_versions(const Store& store, const std::string& name);

}  // namespace perdure::python

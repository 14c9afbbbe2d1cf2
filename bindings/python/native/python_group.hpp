#pragma once

#include "checkpoint/client/group.hpp"
#include "errors.hpp"

namespace perdure::python {

/// The ranks of a perdure._groups.Ranks. Its methods take the interpreter's lock as they need it.
std::unique_ptr<Group> make_python_group(nb::object ranks);

}  // namespace perdure::python

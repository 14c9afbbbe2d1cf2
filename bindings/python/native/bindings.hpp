#pragma once

// perdure/_native.pyi describes what these define.

#include "base/settings.hpp"
#include "errors.hpp"

namespace perdure {
class Session;
}

namespace perdure::python {

void bind_heap(nb::module_& module);
void bind_regions(nb::module_& module);
void bind_reader(nb::module_& module);
void bind_session(nb::module_& module);
void bind_store(nb::module_& module);
void bind_models(nb::module_& module);
void bind_far(nb::module_& module);
void bind_pool(nb::module_& module);
void bind_tables(nb::module_& module);

/// From a _native.Session.
Session& session_of(nb::handle session);

/// From a perdure._settings.Sources.
SettingsSources sources_of(nb::handle sources);

}  // namespace perdure::python

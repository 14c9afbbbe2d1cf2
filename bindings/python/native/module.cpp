#include "bindings.hpp"

namespace perdure::python {

SettingsSources sources_of(nb::handle sources) {
  SettingsSources converted{.file = from_text(sources.attr("file"))};
  for (const auto& [key, value] : nb::cast<nb::dict>(sources.attr("overrides"))) {
    converted.overrides.emplace_back(from_text(key), from_text(value));
  }
  return converted;
}

}  // namespace perdure::python

NB_MODULE(_native, module) {
  using namespace perdure::python;
  // A session in a forked child, or one whose disk hangs, is rightly never destroyed.
  nb::set_leak_warnings(false);
  module.attr("version") = PERDURE_VERSION_TEXT;
  bind_heap(module);
  bind_regions(module);
  bind_reader(module);
  bind_session(module);
  bind_store(module);
  bind_models(module);
  bind_far(module);
  bind_pool(module);
  bind_tables(module);
}

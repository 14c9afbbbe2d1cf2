#include "cluster/fabric/refusal.hpp"

#include "base/text.hpp"

namespace perdure::fabric {

Refusal missing(std::string_view type, const std::string& id) {
  return {reason::not_found,
          fmt::format("there is no {} {}", type, in_quotes(id)),
          {std::string(type), id}};
}

}  // namespace perdure::fabric

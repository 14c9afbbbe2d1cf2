#include "output/json.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace perdure::cli {
namespace {

using Document = nlohmann::ordered_json;

struct Convert {
  Document operator()(const Json::Array& items) const {
    Document array = Document::array();
    for (const Json& item : items) array.push_back(std::visit(*this, item.value()));
    return array;
  }

  Document operator()(const Json::Object& fields) const {
    Document object = Document::object();
    for (const auto& [key, field] : fields) object[key] = std::visit(*this, field.value());
    return object;
  }

  template <class Scalar>
  Document operator()(const Scalar& value) const {
    return value;
  }
};

}  // namespace

void print_json(const Json::Object& document) {
  fmt::print("{}\n", Convert{}(document).dump(2, ' ', false, Document::error_handler_t::replace));
}

}  // namespace perdure::cli

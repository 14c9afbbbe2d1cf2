#include "cluster/http/document.hpp"

#include "base/text.hpp"

namespace perdure::http {
namespace {

/// Copying and printing a document recurse.
bool is_too_deep(std::string_view text) {
  std::size_t depth = 0;
  bool is_quoted = false;
  for (std::size_t index = 0; index < text.size(); ++index) {
    const char c = text[index];
    if (c == '\\') ++index;
    if (c == '"') is_quoted = !is_quoted;
    if (is_quoted) continue;
    if ((c == '[' || c == '{') && ++depth > deepest_nesting) return true;
    if ((c == ']' || c == '}') && depth > 0) --depth;
  }
  return false;
}

}  // namespace

Result<Document> parse_document(std::string_view text) {
  if (is_too_deep(text)) {
    return make_error(ErrorKind::invalid_argument, "it is nested over {} deep", deepest_nesting);
  }
  try {
    return Document::parse(text);
  } catch (const Document::parse_error& error) {
    return make_error(ErrorKind::invalid_argument, "it is not JSON, from byte {} on", error.byte);
  } catch (const Document::exception&) {
    return Error{ErrorKind::invalid_argument, "it has a number that is too large"};
  }
}

std::string text_of(const Document& document, int indent) {
  return document.dump(indent, ' ', false, Document::error_handler_t::replace);
}

const Document& part_at(const Document& document, std::string_view path) {
  static const Document none;
  const Document* part = &document;
  for (const std::string_view key : split(path, '/')) {
    if (key.empty()) continue;
    const auto found = part->find(key);
    if (found == part->end()) return none;
    part = &*found;
  }
  return *part;
}

std::string text_at(const Document& document, std::string_view path) {
  const Document& part = part_at(document, path);
  return part.is_string() ? part.get<std::string>() : "";
}

double number_at(const Document& document, std::string_view path) {
  const Document& part = part_at(document, path);
  return part.is_number() ? part.get<double>() : 0;
}

std::uint64_t count_at(const Document& document, std::string_view path) {
  return static_cast<std::uint64_t>(std::clamp(number_at(document, path), 0.0, 0x1p62));
}

bool flag_at(const Document& document, std::string_view path) {
  return part_at(document, path) == true;
}

const Document::array_t& items_at(const Document& document, std::string_view path) {
  static const Document::array_t none;
  const Document& part = part_at(document, path);
  return part.is_array() ? part.get_ref<const Document::array_t&>() : none;
}

const Document::object_t& fields_at(const Document& document, std::string_view path) {
  static const Document::object_t none;
  const Document& part = part_at(document, path);
  return part.is_object() ? part.get_ref<const Document::object_t&>() : none;
}

std::vector<std::string> texts_at(const Document& document, std::string_view path) {
  std::vector<std::string> texts;
  for (const Document& item : items_at(document, path)) texts.push_back(text_at(item, ""));
  return texts;
}

Document link_to(const std::string& uri) { return {{"@odata.id", uri}}; }

std::vector<std::string> links_at(const Document& document, std::string_view path) {
  std::vector<std::string> uris;
  for (const Document& item : items_at(document, path)) {
    if (std::string uri = text_at(item, "@odata.id"); !uri.empty()) uris.push_back(std::move(uri));
  }
  return uris;
}

std::string last_segment(std::string_view uri) {
  if (uri.ends_with('/')) uri.remove_suffix(1);
  return std::string(uri.substr(uri.rfind('/') + 1));
}

}  // namespace perdure::http

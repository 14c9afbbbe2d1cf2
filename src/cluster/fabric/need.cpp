#include "cluster/fabric/need.hpp"

#include "base/text.hpp"
#include "base/units.hpp"

namespace perdure::fabric {
namespace {

/// In lower case, with a space at each end and for all that parts words.
std::string spaced_words(std::string_view text) {
  std::string words = ' ' + lower_case(text) + ' ';
  for (char& c : words) c = c == '-' || c == '_' || c == '(' || c == ')' || c == ',' ? ' ' : c;
  return words;
}

}  // namespace

std::string_view Need::mismatch(const Device& device) const {
  if (kind != device.kind) return "kind";
  if (!model.empty() && spaced_words(device.model).find(spaced_words(model)) == std::string::npos) {
    return "model";
  }
  for (const auto& [name, value] : labels) {
    const auto found = device.labels.find(name);
    if (found == device.labels.end() || found->second != value) return "labels";
  }
  if (!enclosure.empty() && enclosure != device.enclosure) return "enclosure";
  const auto fits = [&](std::uint64_t wanted, std::uint64_t has) {
    return wanted == 0 || (is_exact ? has == wanted : has >= wanted);
  };
  const bool has_memory = device.bytes == 0 || device.bytes >= host_bytes;
  const bool is_right = fits(cores, device.cores) && fits(bytes, device.bytes) && has_memory;
  return is_right && amount_in(device) > 0 ? "" : "size";
}

std::string Need::format_amount(std::uint64_t amount) const {
  return total_bytes > 0 ? format_size(amount) : std::to_string(amount);
}

std::string Need::describe() const {
  std::string text = format_amount(amount()) + (total_bytes > 0 ? " of " : " ") + kind;
  const char* const how = is_exact ? "exactly" : "at least";
  if (!model.empty()) text += " of model " + in_quotes(model);
  if (cores > 0) text += fmt::format(" with {} {} cores", how, cores);
  if (bytes > 0) text += fmt::format(" of {} {}", how, format_size(bytes));
  if (host_bytes > 0) text += fmt::format(" with {} of its own", format_size(host_bytes));
  for (const auto& [name, value] : labels) text += fmt::format(" with {}={}", name, value);
  return enclosure.empty() ? text : text + " in " + enclosure;
}

Need need_like(const Device& device) {
  // Drives and folders that are sold as one size differ a little.
  return {.kind = device.kind,
          .count = device.units,
          .model = device.model,
          .cores = device.cores,
          .bytes = device.bytes - device.bytes / 20};
}

}  // namespace perdure::fabric

#include "memory/far/geometry.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "base/text.hpp"
#include "base/units.hpp"

namespace perdure::far {
namespace {

constexpr std::uint64_t largest_page = 16 * mib;
constexpr std::uint64_t largest_crate = mib;
constexpr std::uint64_t most_pages = std::numeric_limits<std::int32_t>::max();
constexpr std::size_t longest_region_name = 127;

bool is_share(double share) { return share >= 0 && share <= 1; }

std::optional<double> parse_share(std::string_view text) {
  double share = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, share);
  if (error != std::errc{} || stop != end || !is_share(share)) return std::nullopt;
  return share;
}

}  // namespace

Result<Geometry> plan_geometry(std::uint64_t size, const Wishes& wishes,
                               std::uint64_t system_page) {
  if (!is_share(wishes.local_share)) {
    return make_error(ErrorKind::invalid_argument, "its local share is {}, and not from 0 to 1",
                      wishes.local_share);
  }
  if (wishes.page_size > largest_page || std::popcount(wishes.page_size) > 1) {
    return make_error(ErrorKind::invalid_argument,
                      "its page size is {}, and not a power of two up to {}", wishes.page_size,
                      format_size(largest_page));
  }
  const std::uint64_t page = std::max(wishes.page_size, system_page);
  if (size > most_pages * page) {
    return make_error(ErrorKind::invalid_argument,
                      "{} is too much for pages of {}; use larger ones", format_size(size),
                      format_size(page));
  }
  const std::uint64_t pages = round_up(size, page) / page;
  std::uint64_t cache = static_cast<std::uint64_t>(wishes.local_share * static_cast<double>(pages));
  if (wishes.local_bytes != 0)
    cache = wishes.local_bytes >= size ? pages : wishes.local_bytes / page;
  cache = std::min(std::max<std::uint64_t>(cache, least_cache_pages), pages);

  const std::uint64_t crate =
      std::bit_floor(std::max<std::uint64_t>(std::min(largest_crate / page, cache / 32), 1));
  // An eighth of the cache is parked, perhaps few pages to a crate. Empty ones cost no memory.
  const std::uint64_t crates = cache / 2 / std::min<std::uint64_t>(crate, 32) + 32;
  const std::uint64_t ahead = std::min(wishes.prefetch_bytes / page, cache / 8);
  const auto narrow = [](std::uint64_t count) { return static_cast<std::uint32_t>(count); };
  return Geometry{size,          page,           narrow(pages), narrow(cache),
                  narrow(crate), narrow(crates), narrow(ahead)};
}

Status check_region_name(std::string_view name) {
  const auto is_allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '.' || c == '-';
  };
  if (!name.empty() && name.size() <= longest_region_name &&
      std::all_of(name.begin(), name.end(), is_allowed)) {
    return {};
  }
  return make_error(ErrorKind::invalid_argument,
                    "its name must be of 1 to {} letters, digits, '_', '.' and '-'",
                    longest_region_name);
}

Result<std::optional<double>> share_for(std::string_view name, std::string_view shares) {
  std::optional<double> own;
  std::optional<double> for_all;
  if (trimmed(shares).empty()) return own;
  for (const std::string_view entry : split(shares, ',')) {
    const std::size_t sign = entry.find('=');
    const bool is_named = sign != std::string_view::npos;
    const std::string_view whose = is_named ? trimmed(entry.substr(0, sign)) : "*";
    const std::optional<double> share = parse_share(trimmed(entry.substr(is_named ? sign + 1 : 0)));
    if (!share || (whose != "*" && !check_region_name(whose).ok())) {
      return make_error(ErrorKind::invalid_argument,
                        R"({} has {}, but takes shares from 0 to 1, as in "grid=0.25,*=0.5")",
                        local_variable, in_quotes(entry));
    }
    if (whose == name) own = share;
    if (whose == "*") for_all = share;
  }
  return own ? own : for_all;
}

}  // namespace perdure::far

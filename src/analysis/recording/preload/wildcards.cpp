#include "wildcards.hpp"

#include <pthread.h>

#include <atomic>

namespace perdure::recording {
namespace {

/// A request may lie in any place of the one row that its handle picks.
constexpr std::size_t wildcard_row_bits = 10;
using WildcardRow = std::array<Wildcard, 16>;

constinit std::array<WildcardRow, 1 << wildcard_row_bits> wildcard_rows{};
constinit std::atomic<std::size_t> wildcard_count;
pthread_mutex_t wildcard_mutex = PTHREAD_MUTEX_INITIALIZER;

/// Puts `replacement` in the first place of the request's row that holds `sought`.
std::optional<Wildcard> replace_wildcard(Word request, Word sought, const Wildcard& replacement) {
  std::optional<Wildcard> found;
  ::pthread_mutex_lock(&wildcard_mutex);
  for (Wildcard& place : wildcard_rows[request * 0x9e3779b97f4a7c15 >> (64 - wildcard_row_bits)]) {
    if (place.request != sought) continue;
    found = place;
    place = replacement;
    break;
  }
  ::pthread_mutex_unlock(&wildcard_mutex);
  return found;
}

}  // namespace

bool keep_wildcard(const Wildcard& wildcard) {
  if (wildcard.request == 0 || !replace_wildcard(wildcard.request, 0, wildcard)) return false;
  ++wildcard_count;
  return true;
}

std::optional<Wildcard> take_wildcard(Word request) {
  if (request == 0) return std::nullopt;
  const std::optional<Wildcard> found = replace_wildcard(request, request, {});
  if (found) --wildcard_count;
  return found;
}

bool has_wildcards() { return wildcard_count != 0; }

}  // namespace perdure::recording

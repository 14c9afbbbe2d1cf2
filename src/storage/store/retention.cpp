#include "storage/store/retention.hpp"

#include <algorithm>
#include <set>

namespace perdure {

std::vector<WriteId> plan_retention(std::span<const WriteFacts> writes, const WriteId& anchor,
                                    std::uint32_t keep) {
  std::vector<WriteId> doomed;
  std::set<std::uint64_t> kept_versions{anchor.version};
  for (auto facts = writes.rbegin(); facts != writes.rend(); ++facts) {
    if (facts->write >= anchor) continue;
    const bool wanted = !facts->marked && !kept_versions.contains(facts->write.version) &&
                        (keep == 0 || kept_versions.size() < keep);
    if (wanted && facts->complete && !facts->passed_over) {
      kept_versions.insert(facts->write.version);
    } else if (!(wanted && (facts->uncertain || facts->passed_over)) && !facts->pinned &&
               !facts->in_use) {
      doomed.push_back(facts->write);
    }
  }
  std::reverse(doomed.begin(), doomed.end());
  return doomed;
}

}  // namespace perdure

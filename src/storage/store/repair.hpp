#pragma once

#include <cstdint>
#include <vector>

#include "storage/store/removal.hpp"
#include "storage/store/verify.hpp"

namespace perdure {

enum class Remedy : std::uint8_t {
  rewrite_pack,    ///< Or a part; see mend_pack.
  rewrite_record,  ///< Only its name matters, so nothing is lost.
  drop_file,       ///< A slot, which a sound pack makes needless.
};

struct RepairStep {
  Remedy remedy = Remedy::rewrite_pack;
  Finding finding;
};

/// The steps, in the order to take them. Leaves alone the slot of a shard that can't be restored,
/// and files that are merely unreadable.
std::vector<RepairStep> plan_repair(const Verdict& verdict);

/// Takes one step for the write that was verified. Before it drops a slot, it reads a pack of that
/// shard in full and finds it sound. Fails with `busy` on a slot that a running job owns. A dry run
/// finds out whether a pack can be mended.
Status repair(const Store& store, const Series& series, const WriteId& write,
              const RepairStep& step, DryRun dry_run = DryRun::no);

}  // namespace perdure

#pragma once

#include <cstdint>
#include <vector>

#include "storage/store/verify.hpp"

namespace perdure {

enum class Remedy : std::uint8_t {
  rewrite_pack,    ///< From whichever copy of each chunk is sound.
  rewrite_record,  ///< Only its name matters, so nothing is lost.
  drop_file,       ///< A slot or a part, which a sound pack makes needless.
};

struct RepairStep {
  Remedy remedy = Remedy::rewrite_pack;
  Finding finding;
};

/// The steps, in the order to take them. Leaves alone every file of a shard that can't be made
/// whole, and files that are merely unreadable.
std::vector<RepairStep> plan_repair(const Verdict& verdict);

/// Takes one step. Before it drops a file, it reads a pack of that shard in full and finds it
/// sound. Fails with `busy` on a slot that a running job owns.
Status repair(const Store& store, const Series& series, const WriteId& write,
              const RepairStep& step);

}  // namespace perdure

#include "cluster/fabric/rules.hpp"

namespace perdure::fabric {

int judge_rule(const Rule& rule, std::size_t blocks, std::optional<double> reading, Streak& streak,
               Instant now) {
  if (blocks < rule.least) return 1;
  if (blocks > rule.most) return -1;
  int side = 0;
  if (reading && *reading > rule.grow_above && blocks < rule.most) side = 1;
  if (reading && *reading < rule.shrink_below && blocks > rule.least) side = -1;
  if (side != streak.side) streak = {side, now};
  if (side == 0 || now - streak.since < rule.hold) return 0;
  streak.since = now;
  return side;
}

}  // namespace perdure::fabric

#include "machine.hpp"

namespace perdure {

Status Machine::launch(const std::vector<std::uint32_t>& node_of, const std::string& opening,
                       const Body& body) {
  std::vector<Work*> work_of;
  for (const std::uint32_t number : node_of) {
    Work& work = nodes_.try_emplace(number, *this, number).first->second.work;
    std::ranges::fill(work, 0);
    work_of.push_back(&work);
  }
  leader_ = node_of.front();
  return run_in_lockstep(work_of, [&](LockstepGroup& group) -> Status {
    Node& node = nodes_.at(node_of[group.rank()]);
    Settings own = settings;
    own.failure_domain = node.name;
    PERDURE_ASSIGN(const auto rank,
                   SimulatedRank::open(group, own, {&node.files, &clock_, &node.network}, zeros));
    PERDURE_TRY(end_phase(group, opening));
    PERDURE_TRY(body(*rank, group));
    return group.pause();  // Until then, others may need its server.
  });
}

Status Machine::end_phase(LockstepGroup& group, const std::string& name) {
  PERDURE_TRY(group.pause());
  if (group.rank() != 0) return {};
  PhaseWork& phase = phases.emplace_back(PhaseWork{name});
  for (auto& [number, node] : nodes_) {
    auto& most = number == leader_ ? phase.leader : phase.others;
    for (std::size_t measure = 0; measure < measures; ++measure) {
      most[measure] = std::max(most[measure], node.work[measure].exchange(0));
    }
  }
  return {};
}

}  // namespace perdure

#include "worker.hpp"

#include <algorithm>

namespace workloads {
namespace {

Placement placement_of(const Options& options, const std::string& name) {
  const std::vector<RegionPlan>& plans = options.workload->regions;
  const Use use = std::find_if(plans.begin(), plans.end(), [&](const RegionPlan& plan) {
                    return name == plan.name;
                  })->use;
  const auto given = [](const auto& values, const std::string& key, double otherwise) {
    return values.contains(key) ? values.at(key) : otherwise;
  };
  const double share = use == Use::hot ? 1 : given(options.local_shares, "", 0.25);
  const double block = given(options.block_bytes, "", use == Use::in_order ? 65536 : 4096);
  return {given(options.local_shares, name, share),
          static_cast<std::size_t>(given(options.block_bytes, name, block))};
}

}  // namespace

Worker::Worker(const Options& options, std::string folder, std::uint32_t index)
    : options_(options), folder_(std::move(folder)), index_(index) {
  const std::uint32_t workers = options.whole("workers");
  if (workers > 1 || options.mode == Mode::objects) pool_.emplace(options.url);
  if (workers > 1) exchange_.emplace(*pool_, folder_, index, workers);
}

Region& Worker::add_region(const std::string& name, Shape shape) {
  const Placement placement = placement_of(options_, name);
  if (options_.mode == Mode::pages) {
    return regions_.emplace_back(shape, placement, options_.url, name);
  }
  if (options_.mode == Mode::objects && placement.local_share < 1) {
    const std::string prefix = folder_ + "/" + name + "." + std::to_string(index_) + "/";
    return regions_.emplace_back(shape, placement, *pool_, prefix);
  }
  return regions_.emplace_back(shape);
}

void Worker::start() {
  trade({});
  setup_traffic_ = traffic();
  started_ = Clock::now();
}

Cost Worker::cost() const {
  using Seconds = std::chrono::duration<double>;
  const Traffic all = traffic();
  return {Seconds(started_ - made_).count(),
          Seconds(Clock::now() - started_).count(),
          {all.transfers - setup_traffic_.transfers, all.bytes - setup_traffic_.bytes}};
}

Traffic Worker::traffic() const {
  Traffic all = exchange_ ? exchange_->traffic() : Traffic{};
  for (const Region& region : regions_) all += region.traffic();
  return all;
}

}  // namespace workloads

#include "veloc/client.hpp"

#include <tuple>

namespace perdure::drop_in {
namespace {

Error not_begun(std::string_view what) {
  return make_error(ErrorKind::wrong_state, "no {} has begun", what);
}

}  // namespace

Client::Client(std::unique_ptr<Session> session, analysis::LiveCheck live)
    : originals_(std::make_shared<Originals>(session->group().rank() == 0)),
      session_(std::move(session)),
      live_(std::move(live)),
      finder_(*session_),
      outcome_(*session_) {
  live_.follow(*session_);
}

Status Client::protect(const std::string& set, int id, void* memory, std::size_t count,
                       std::size_t element_size) {
  PERDURE_ASSIGN(RegionSet* const regions, regions_.named(set));
  PERDURE_TRY(regions->protect(id, memory, count, element_size));
  session_->expect(regions->size_bytes(), regions->regions().size());
  return {};
}

Status Client::protect(const std::string& set, int id, const Serializer& serializer,
                       const Deserializer& deserializer) {
  PERDURE_ASSIGN(RegionSet* const regions, regions_.named(set));
  PERDURE_TRY(regions->protect(id, serializer, deserializer));
  session_->expect(regions->size_bytes(), regions->regions().size());
  return {};
}

Status Client::unprotect(const std::string& set, int id) {
  PERDURE_ASSIGN(RegionSet* const regions, regions_.named(set));
  PERDURE_TRY(regions->unprotect(id));
  session_->forget_region(region_name(id));
  return {};
}

Status Client::clear(const std::string& set) {
  PERDURE_ASSIGN(RegionSet* const regions, regions_.named(set));
  for (const auto& [id, region] : regions->regions()) session_->forget_region(region_name(id));
  *regions = {};
  return {};
}

Status Client::observe(int type, veloc::client_t::observer_t observer) {
  if (type != VELOC_OBSERVE_CKPT_END) {
    return make_error(ErrorKind::invalid_argument, "{} is not an event that can be observed", type);
  }
  observer_ = std::move(observer);
  return {};
}

Status Client::checkpoint(const std::string& name, int version) {
  PERDURE_TRY(check_not_writing());
  const Status earlier = session_->wait_here(/*before_checkpoint=*/true);

  Status taken = checkpoint_begin(name, version);
  if (taken.ok()) {
    taken = checkpoint_mem({});
    taken.also(checkpoint_end(taken.ok()));
  }
  if (earlier.ok() || taken.ok()) return earlier.ok() ? taken : earlier;
  return taken.error().within(earlier.error().message + "; and then");
}

Status Client::checkpoint_begin(const std::string& name, int version) {
  PERDURE_TRY(check_not_writing());
  stop_reading();
  if (version < 0) {
    const Error error =
        make_error(ErrorKind::invalid_argument, "version {} of {} is negative", version, name);
    session_->skip_failed(name, 0, error);
    return error;
  }
  const RegionSet& set = regions_.used_by(name);
  PERDURE_TRY(session_->begin(name, static_cast<std::uint64_t>(version), set.size_bytes(),
                              set.regions().size()));
  checkpoint_.emplace(*session_, name, version);
  return {};
}

Status Client::checkpoint_mem(const Selection& selection) {
  if (!checkpoint_) return not_begun("checkpoint");
  return checkpoint_->add(regions_.used_by(checkpoint_->name()), selection);
}

Status Client::checkpoint_end(bool success) {
  if (!checkpoint_) return not_begun("checkpoint");
  OpenCheckpoint ending = std::move(*checkpoint_);
  checkpoint_.reset();
  if (!success) return session_->abort();

  PERDURE_ASSIGN(const Taken taken, ending.commit(*originals_));
  if (observer_) notification_ = std::bind_front(observer_, ending.name(), ending.version());
  if (!taken.earlier_failure) return {};
  session_->forget_reported_failures();
  return *taken.earlier_failure;
}

Status Client::checkpoint_wait() {
  PERDURE_TRY(check_not_writing());
  return session_->wait_here();
}

Result<bool> Client::checkpoint_finished() {
  return !checkpoint_ && session_->is_idle() && originals_->is_idle();
}

Result<int> Client::restart_test(const RestartRequest& request) {
  const Status ready = check_not_writing();
  if (request.target_rank < 0) outcome_.leave();
  PERDURE_TRY(request.target_rank < 0 ? session_->group().agree(ready) : ready);
  return finder_.offer(request);
}

Status Client::restart(const RestartRequest& request) {
  PERDURE_TRY(restart_begin(request));
  Group& group = session_->group();
  const auto plan =
      without_exceptions([&] { return restart_->plan(regions_.used_by(request.name), {}); });
  Status status = group.agree(status_of(plan));
  if (status.ok()) {
    status = group.agree(without_exceptions([&] { return restart_->recover(*plan); }));
    if (!status.ok()) outcome_.note_failure();
  } else {
    outcome_.note_misfit();
    (void)group.agree({});  // No rank may abort the job while it still counts as restarting.
  }
  outcome_.end_as_agreed();
  restart_.reset();
  session_->done_reading();
  return status;
}

Status Client::restart_begin(const RestartRequest& request) {
  outcome_.leave();
  PERDURE_TRY(session_->group().agree(check_not_writing()));
  restart_.reset();
  extracted_.clear();
  PERDURE_ASSIGN(auto reader, finder_.open(request));
  restart_.emplace(std::move(reader));
  outcome_.begin(restart_->shard());
  return {};
}

Result<std::uint64_t> Client::recover_size(int id) {
  if (!restart_) return not_begun("restart");
  return restart_->size_of(id);
}

Status Client::recover_mem(const Selection& selection) {
  if (!restart_) return not_begun("restart");
  const auto plan = restart_->plan(regions_.used_by(restart_->name()), selection);
  if (!plan.ok()) {
    outcome_.note_misfit();
    return plan.error();
  }
  Status recovered = restart_->recover(*plan);
  if (!recovered.ok()) outcome_.note_failure();
  return recovered;
}

Status Client::restart_end(bool success) {
  outcome_.end(success);
  // Other ranks may still be reading.
  if (restart_ && session_->group().size() == 1) session_->done_reading();
  restart_.reset();
  return {};
}

Result<std::string> Client::route_file(const std::string& original) {
  if (checkpoint_) return checkpoint_->route(original);
  if (!restart_) return not_begun("checkpoint or restart");
  PERDURE_ASSIGN(std::string resolved, resolve_original(original));
  if (const RoutedFile* known = find_routed(extracted_, resolved)) return known->path();
  PERDURE_ASSIGN(auto file, restart_->extract(*session_, std::move(resolved)));
  return extracted_.emplace_back(std::move(file))->path();
}

Status Client::cleanup(const std::string& name) {
  PERDURE_TRY(check_not_writing());
  PERDURE_TRY(check_series_name(name));
  finder_.forget_offer();
  return session_->discard_local(name);
}

Status Client::close(bool drain) {
  Status status = check_not_writing();
  if (checkpoint_) std::ignore = checkpoint_end(false);
  stop_reading();
  if (drain) live_.finish(*session_);
  status.also(session_->close(drain));
  return status;
}

Status Client::check_not_writing() const {
  if (!checkpoint_) return {};
  return make_error(ErrorKind::wrong_state, "the checkpoint of version {} of {} has not been ended",
                    checkpoint_->version(), checkpoint_->name());
}

void Client::stop_reading() {
  outcome_.leave();
  finder_.forget_offer();
  restart_.reset();
  extracted_.clear();
}

}  // namespace perdure::drop_in

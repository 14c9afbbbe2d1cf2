#include "cluster/jobs/petition.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/host.hpp"

namespace perdure::jobs {
namespace {

using namespace std::chrono_literals;

/// Past the deadline: for the supervisor to take a request up, and to finish with it.
constexpr Duration patience_for_answer = 5s;
constexpr Duration patience_for_outcome = 60s;
constexpr Duration between_renewals = 5s;

}  // namespace

Petition::Petition(JobFolder folder, Clock& clock, Request request)
    : folder_(std::move(folder)),
      clock_(clock),
      request_(std::move(request)),
      id_(fmt::format("{:016x}", random_id())) {
  request_.holders = {Signer::of(::getpid())};
}

Petition::~Petition() { folder_.withdraw(id_); }

Status Petition::send() {
  request_.renewed = clock_.wall();
  return folder_.send(id_, request_);
}

Result<std::optional<JobStatus>> Petition::look() {
  const WallTime now = clock_.wall();
  const Result<JobStatus> status = folder_.status(now);
  if (status.is(ErrorKind::not_found)) {
    return make_error(ErrorKind::busy, "job {} has been started anew meanwhile", folder_.name());
  }
  PERDURE_TRY(status);
  const bool is_mine = status->suspension && status->suspension->request == id_;
  is_taken_up_ |= is_mine;
  if (is_mine && status->suspension->is_over) return std::optional(*status);

  const auto refusal = std::ranges::find(status->refusals, id_, &Refusal::request);
  if (refusal != status->refusals.end()) return Error{ErrorKind::denied, refusal->reason};
  if (!is_supervised(status->state)) {
    return Error{ErrorKind::wrong_state, status->objection(folder_.name(), status->owner, false)};
  }
  if (now - request_.sent >
      request_.deadline + (is_taken_up_ ? patience_for_outcome : patience_for_answer)) {
    return make_error(ErrorKind::timeout, "the supervisor of job {}, process {} on {}, {}",
                      folder_.name(), status->supervisor.pid, status->supervisor.host,
                      is_taken_up_ ? "has not got it to end" : "doesn't answer");
  }
  return is_mine ? std::optional(*status) : std::nullopt;
}

Status Petition::hurry(Duration left) {
  const Duration deadline = clock_.wall() - request_.sent + left;
  if (deadline + 1s > request_.deadline) return {};
  request_.deadline = deadline;
  return send();
}

void Petition::add_holder(pid_t process) {
  request_.holders.push_back(Signer::of(process));
  (void)send();
}

void Petition::renew() {
  if (clock_.wall() - request_.renewed >= between_renewals) (void)send();
}

}  // namespace perdure::jobs

#include "memory/pool/workplace.hpp"

namespace perdure::pool {

Result<Service::Answer> Workplace::take(const remote::Header& header, Bytes part,
                                        const MakeService& make) {
  const std::uint64_t whole = header.handle;
  if (whole > remote::most_work_bytes || header.offset > whole ||
      part.size() > whole - header.offset) {
    return make_error(ErrorKind::invalid_argument,
                      "a request of {} bytes is too large, or malformed", whole);
  }
  if (header.offset == 0) request_.clear();
  if (header.offset != request_.size()) {
    return Error{ErrorKind::not_found, "it lacks the start of that request"};
  }
  return without_exceptions([&]() -> Result<Service::Answer> {
    if (part.size() < whole) request_.insert(request_.end(), part.begin(), part.end());
    if (header.offset + part.size() < whole) return Service::Answer{};
    if (!service_) service_ = make(segment_);
    Result<Service::Answer> answer = service_->answer(part.size() < whole ? request_ : part);
    request_.clear();
    return answer;
  });
}

bool Workplace::try_stop() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return false;
  service_.reset();
  request_ = Bytes();
  return true;
}

}  // namespace perdure::pool

// The fabric service's routes, with their bodies and query options.

#include <future>
#include <stdexcept>

#include "cluster/drivers/drivers.hpp"
#include "cluster/redfish/routes.hpp"
#include "cluster/redfish/system_request.hpp"
#include "input.hpp"
#include "targets.hpp"

namespace perdure::fuzz {
namespace {

template <class Outcome>
auto must(Outcome outcome) {
  if (!outcome.ok()) throw std::runtime_error(outcome.error().message);
  return *std::move(outcome);
}

/// Over one simulated rack. It has no server, and may send events nowhere, so it opens no socket.
class UnpluggedService {
 public:
  UnpluggedService() {
    using namespace fabric;
    std::vector<Fabric> fabrics;
    fabrics.push_back(
        must(make_fabric("simulated:racks=1,delay=0", {folder_.path(), ledger_.get()})));
    parts_.accounts = must(Accounts::open(*ledger_, real_clock()));
    parts_.events = must(Events::open(*ledger_, {.wake_streams = [] {}}));
    ComposerOptions& options = parts_.options.composer;
    options.quota_of = [](const std::string&) { return Quota(); };
    options.tell = [](const Notice&) {};
    parts_.composer = must(Composer::open(*ledger_, std::move(fabrics), options));
    parts_.tasks = must(Tasks::open(*ledger_, *parts_.events));
    parts_.warden = std::make_unique<Warden>(*parts_.composer, parts_.options.warden);
    (void)parts_.accounts->update("admin", [](std::optional<Account>& account) {
      account = {"admin", "", fabric::Role::administering};
      return Answer<>();
    });
    token_ = must(parts_.accounts->log_in({"admin", fabric::Role::administering}, "")).second;
  }
  UnpluggedService(const UnpluggedService&) = delete;
  UnpluggedService& operator=(const UnpluggedService&) = delete;

  ~UnpluggedService() {
    parts_.composer->close();
    parts_.tasks.reset();
    parts_.warden.reset();
  }

  unsigned status_of(http::Request request) {
    request.headers = {{"x-auth-token", token_}, {"content-type", "application/json"}};
    const auto status = std::make_shared<std::promise<unsigned>>();
    fabric::dispatch(parts_, std::move(request),
                     [status](const http::Response& reply) { status->set_value(reply.status); });
    return status->get_future().get();
  }

 private:
  Folder folder_;
  std::unique_ptr<fabric::Ledger> ledger_ = must(fabric::Ledger::open(folder_.path() + "/ledger"));
  fabric::Parts parts_{*ledger_};
  std::string token_;
};

std::string take_until(std::string_view& text, char end) {
  const std::string_view first = text.substr(0, text.find(end));
  text.remove_prefix(std::min(first.size() + 1, text.size()));
  return std::string(first);
}

}  // namespace

bool read_redfish(std::string_view input) {
  const Result<http::Document> body = http::parse_document(input);
  if (!body.ok() || !body->is_object()) return false;
  fabric::Fields fields(*body);
  Duration patience{0};
  fabric::read_system_request(fields, {}, patience);
  return fields.verdict().ok();
}

/// The input is lines of "METHOD TARGET BODY". A service that they have changed isn't used again.
bool serve_redfish(std::string_view input) {
  static std::unique_ptr<UnpluggedService> unchanged;
  auto service = unchanged ? std::move(unchanged) : std::make_unique<UnpluggedService>();
  bool has_changed = false;
  unsigned status = 200;
  for (int left = 8; left > 0 && !input.empty() && status < 300 && status != 202; --left) {
    const std::string line = take_until(input, '\n');
    std::string_view rest = line;
    const http::Request request{
        take_until(rest, ' '), take_until(rest, ' '), {}, std::string(rest)};
    status = service->status_of(request);
    if (status == 500) throw std::runtime_error("an internal error");
    has_changed |= request.method != "GET" && status < 300;
  }
  if (!has_changed) unchanged = std::move(service);
  return status < 300;
}

}  // namespace perdure::fuzz

#include "cluster/redfish/service.hpp"

#include "cluster/http/secrets.hpp"
#include "cluster/redfish/routes.hpp"

namespace perdure::fabric {
namespace {

Result<std::string> service_uuid(Ledger& ledger) {
  PERDURE_ASSIGN(auto settings, ledger.read("setting"));
  std::string& uuid = settings["uuid"];
  if (!uuid.empty()) return uuid;
  const auto digits = [](std::size_t count) { return http::random_token(count).substr(0, count); };
  uuid = fmt::format("{}-{}-4{}-8{}-{}", digits(8), digits(4), digits(3), digits(3), digits(12));
  PERDURE_TRY(ledger.write({"setting", "uuid", uuid}));
  return uuid;
}

class RedfishService final : public Service {
 public:
  RedfishService(Ledger& ledger, ServiceOptions options) : parts_{ledger, std::move(options)} {}

  /// Whatever may reply or publish ends before the server does, and that before its streams'
  /// source.
  ~RedfishService() override {
    if (server_) server_->stop();
    if (parts_.composer) parts_.composer->close();
    parts_.tasks.reset();
    parts_.warden.reset();
    is_serving_ = false;
    server_.reset();
  }

  Status open(std::vector<Fabric> fabrics) {
    ServiceOptions& options = parts_.options;
    http::ServerOptions serving{options.listen, options.certificate, options.key,
                                options.client_patience};
    serving.handle = [this](http::Request request, const http::Reply& reply) {
      dispatch(parts_, std::move(request), reply);
    };
    serving.refuse = [this](http::Fault fault) { return refuse_fault(parts_, fault); };
    PERDURE_ASSIGN(server_, http::Server::open(std::move(serving)));
    PERDURE_ASSIGN(parts_.uuid, service_uuid(parts_.ledger));
    PERDURE_ASSIGN(parts_.accounts, Accounts::open(parts_.ledger, real_clock()));
    const auto wake = [this] {
      if (is_serving_) server_->wake_feeds();
    };
    PERDURE_ASSIGN(parts_.events, Events::open(parts_.ledger, {options.allowed_destinations,
                                                               options.event_authority, wake}));
    options.composer.quota_of = [this](const std::string& name) {
      return parts_.accounts->quota_of(name);
    };
    options.composer.tell = [this](const Notice& notice) {
      parts_.events->publish(event_of(notice));
    };
    PERDURE_ASSIGN(parts_.composer,
                   Composer::open(parts_.ledger, std::move(fabrics), options.composer));
    PERDURE_ASSIGN(parts_.tasks, Tasks::open(parts_.ledger, *parts_.events));
    // Last, so that a start that fails doesn't use up a password that was never shown.
    PERDURE_TRY(provide_admin());
    parts_.warden = std::make_unique<Warden>(*parts_.composer, options.warden);
    is_serving_ = true;
    server_->start();
    return {};
  }

  net::Endpoint endpoint() const override { return server_->endpoint(); }

 private:
  Status provide_admin() const {
    if (!parts_.accounts->all().empty() && !parts_.options.resets_admin) return {};
    const std::string hash = http::hash_password(parts_.options.admin_password());
    const Answer<> made = parts_.accounts->update("admin", [&](std::optional<Account>& account) {
      account = {"admin", hash, Role::administering};
      return Answer<>();
    });
    return made.ok() ? Status() : Error{ErrorKind::io, made.error().message};
  }

  std::atomic<bool> is_serving_ = false;
  Parts parts_;
  std::unique_ptr<http::Server> server_;
};

}  // namespace

Result<std::unique_ptr<Service>> Service::start(Ledger& ledger, std::vector<Fabric> fabrics,
                                                ServiceOptions options) {
  auto service = std::make_unique<RedfishService>(ledger, std::move(options));
  PERDURE_TRY(service->open(std::move(fabrics)));
  return service;
}

}  // namespace perdure::fabric

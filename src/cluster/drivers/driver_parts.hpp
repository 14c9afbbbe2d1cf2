#pragma once

// What the drivers share.

#include "base/bytes.hpp"
#include "cluster/drivers/drivers.hpp"
#include "cluster/http/redfish_client.hpp"

namespace perdure::fabric {

/// A driver's options, and the first fault among those that have been read.
class DriverOptions {
 public:
  static Result<DriverOptions> parse(std::string_view text);

  Names all(const std::string& key);
  std::string text(const std::string& key, const std::string& otherwise = "");
  std::uint32_t number(const std::string& key, std::uint32_t otherwise, std::uint32_t most);
  std::uint64_t size(const std::string& key, std::uint64_t otherwise);
  Duration time(const std::string& key, Duration otherwise);
  bool flag(const std::string& key);
  /// From `url`, `user`, `password-file`, `ca` and `timeout`.
  http::RedfishClient::Options service();

  /// Also fails for a key that nothing has read.
  Status check() const;

 private:
  template <class T>
  T checked(const std::string& key, const Result<T>& value);

  std::multimap<std::string, std::string> values_;
  std::set<std::string> known_;
  Status status_;
};

/// For a fabric that has no staging of its own.
class BufferingDriver : public Driver {
 public:
  Status stage(const Change& change) override;
  Status commit() override { return carry_out(std::exchange(staged_, {})); }
  Status abort() override;

 protected:
  virtual Status carry_out(const std::vector<Change>& changes) = 0;

 private:
  std::vector<Change> staged_;
};

/// By device, with "" for none.
using Holders = std::map<std::string, std::string>;

Holders holders_in(const std::vector<Device>& devices);
/// Fails for a device that is unknown, or whose holder isn't the one that a change expects.
Result<Holders> holders_after(Holders holders, const std::vector<Change>& changes);

/// What a driver remembers between starts, in the service's ledger.
class Notes {
 public:
  Notes(Ledger& ledger, const std::string& fabric) : ledger_(ledger), kind_(notes_kind + fabric) {}

  Result<std::map<std::string, std::string>> read() const { return ledger_.read(kind_); }
  /// An empty value removes its key.
  Status write(const std::map<std::string, std::string>& values) const;

 private:
  Ledger& ledger_;
  std::string kind_;
};

using MadeDriver = Result<std::unique_ptr<Driver>>;

MadeDriver make_local_driver(DriverOptions& options, const DriverContext& context, Notes notes);
MadeDriver make_simulated_driver(DriverOptions& options, const std::string& path);
MadeDriver make_redfish_driver(DriverOptions& options, Notes notes);
MadeDriver make_liqid_driver(DriverOptions& options, Notes notes);
/// For a Redfish service that has fabrics and connections, and no composition service.
std::unique_ptr<Driver> make_agent_driver(http::RedfishClient& client, Notes notes);

Health health_in(const http::Document& resource);

}  // namespace perdure::fabric

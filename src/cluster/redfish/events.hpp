#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "cluster/fabric/ledger.hpp"
#include "cluster/fabric/state.hpp"
#include "cluster/http/client.hpp"
#include "cluster/redfish/protocol.hpp"

namespace perdure::fabric {

struct Event {
  std::string type;  ///< With the next, of the resource that it is about.
  std::string origin;
  std::string message_id;
  std::string text;
  Names arguments;
  Health severity = Health::ok;
};

Event event_of(const Notice& notice);

/// An event passes if it is in each list that isn't empty.
struct EventFilter {
  Names registries;
  Names message_ids;  ///< With or without the registry's version.
  Names types;
  Names origins;
  bool includes_subordinates = false;

  bool passes(const Event& event) const;
};

struct Subscription {
  std::string id;
  std::string client;
  std::string destination;  ///< None for a stream.
  std::string context;
  http::Headers headers;
  EventFilter filter;
  bool gives_up = false;  ///< It ends after a few failed deliveries.
};

struct EventOptions {
  std::vector<http::Url> allowed;
  std::string authority;
  std::function<void()> wake_streams;
};

/// Keeps the latest events, and gets them to subscribers, each at its own pace. One that falls too
/// far behind is told that it has missed some. Thread-safe.
class Events {
 public:
  static constexpr std::uint32_t retries = 3;

  static Result<std::unique_ptr<Events>> open(Ledger& ledger, EventOptions options);
  ~Events();

  void publish(Event event);

  /// Gives it its id, and stores it.
  Answer<Subscription> subscribe(Subscription subscription);
  /// A subscription for as long as the feed exists. It ends once `holds` is false.
  Answer<std::shared_ptr<http::Feed>> open_stream(Subscription subscription,
                                                  std::optional<std::uint64_t> last_seen,
                                                  std::function<bool()> holds);
  Status set_context(const std::string& id, const std::string& context);
  Status unsubscribe(const std::string& id);
  Records<Subscription> subscriptions() const;

 private:
  class Stream;
  struct Entry {
    std::uint64_t number;
    Event event;
    std::string record;
  };
  struct Courier {
    std::jthread thread;
    bool is_done = false;
  };

  Events(Ledger& ledger, EventOptions options);
  Answer<> admit(Subscription& subscription);
  bool is_allowed(const std::string& destination) const;
  /// The next payload for that subscriber, or "". It moves `seen` on.
  std::string next_payload(const Subscription& subscription, std::uint64_t& seen,
                           std::size_t most) const;
  void start_courier(const std::string& id);
  void deliver(const std::stop_token& stop, const std::string& id, std::uint64_t seen);

  Ledger& ledger_;
  const EventOptions options_;
  mutable std::mutex mutex_;
  std::condition_variable_any published_;
  std::deque<Entry> latest_;
  std::uint64_t last_number_;
  Records<Subscription> subscriptions_;
  Records<Courier> couriers_;
};

}  // namespace perdure::fabric

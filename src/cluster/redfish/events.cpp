#include "cluster/redfish/events.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/text.hpp"
#include "cluster/http/secrets.hpp"

namespace perdure::fabric {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kept_events = 4096;
constexpr std::size_t most_in_payload = 100;
constexpr std::size_t most_in_stream_write = 256 * 1024;
constexpr Duration between_stream_comments = 15s;

struct SubscriptionLimits {
  std::size_t each;
  std::size_t all;
};
constexpr SubscriptionLimits posting_limits{32, 256};
constexpr SubscriptionLimits stream_limits{1024, 1536};

std::string without_version(std::string_view id) {
  return fmt::format("{}.{}", id.substr(0, id.find('.')), id.substr(id.rfind('.') + 1));
}

Ledger::Entry entry_of(const Subscription& one) {
  return {"subscription", one.id,
          http::text_of({{"client", one.client},
                         {"destination", one.destination},
                         {"context", one.context},
                         {"headers", one.headers},
                         {"registries", one.filter.registries},
                         {"message_ids", one.filter.message_ids},
                         {"types", one.filter.types},
                         {"origins", one.filter.origins},
                         {"includes_subordinates", one.filter.includes_subordinates},
                         {"gives_up", one.gives_up}})};
}

Subscription subscription_in(const std::string& id, const std::string& text) {
  using namespace http;
  const Document record = parse_document(text).value_or(Document());
  Subscription one{id, text_at(record, "client"), text_at(record, "destination"),
                   text_at(record, "context")};
  for (const auto& [name, value] : fields_at(record, "headers"))
    one.headers[name] = text_at(value, "");
  one.filter = {texts_at(record, "registries"), texts_at(record, "message_ids"),
                texts_at(record, "types"), texts_at(record, "origins"),
                flag_at(record, "includes_subordinates")};
  one.gives_up = flag_at(record, "gives_up");
  return one;
}

std::string event_record(std::uint64_t number, const Event& event) {
  Document record = message(event.message_id, event.text, event.arguments, event.severity);
  record.update({{"EventType", "Other"},
                 {"EventId", std::to_string(number)},
                 {"MemberId", std::to_string(number)},
                 {"EventTimestamp", format_moment(real_clock().wall())}});
  if (!event.origin.empty()) record["OriginOfCondition"] = link_to(event.origin);
  return http::text_of(record);
}

}  // namespace

Event event_of(const Notice& notice) {
  // In the order of Notice::About, and of Notice::What.
  const std::array<std::pair<const char*, std::string>, 4> subjects{
      {{"ComputerSystem", uri::systems},
       {"ResourceBlock", uri::blocks},
       {"Chassis", uri::chassis},
       {"Fabric", uri::fabrics}}};
  constexpr std::array messages{"Created",
                                "Removed",
                                "Changed",
                                "StatusChangedOK",
                                "StatusChangedWarning",
                                "StatusChangedCritical"};
  const auto& [type, parent] = subjects.at(static_cast<std::size_t>(notice.about));
  Event event{type, parent / notice.id,
              fmt::format("ResourceEvent.1.4.Resource{}",
                          messages.at(static_cast<std::size_t>(notice.what))),
              notice.text};
  if (notice.what == Notice::What::warning) event.severity = Health::warning;
  if (notice.what == Notice::What::failed) event.severity = Health::critical;
  if (notice.what >= Notice::What::recovered)
    event.arguments = {notice.id, name_of(event.severity)};
  if (notice.what == Notice::What::changed && notice.about == Notice::About::block) {
    event.message_id = "Composition.1.1.ResourceBlockStateChanged";
    event.arguments = {notice.id};
  }
  return event;
}

bool EventFilter::passes(const Event& event) const {
  const auto is_in = [](const Names& list, auto is_it) {
    return list.empty() || std::ranges::any_of(list, is_it);
  };
  using Name = const std::string&;
  return is_in(registries, [&](Name one) { return event.message_id.starts_with(one + '.'); }) &&
         is_in(
             message_ids,
             [&](Name one) { return without_version(one) == without_version(event.message_id); }) &&
         is_in(types, [&](Name one) { return one == event.type; }) && is_in(origins, [&](Name one) {
           return one == event.origin ||
                  (includes_subordinates && event.origin.starts_with(one + '/'));
         });
}

class Events::Stream final : public http::Feed {
 public:
  Stream(Events& events, std::string id, std::uint64_t seen, std::function<bool()> holds)
      : events_(events), id_(std::move(id)), seen_(seen), holds_(std::move(holds)) {}
  ~Stream() override {
    const std::lock_guard lock(events_.mutex_);
    events_.subscriptions_.erase(id_);
  }

  std::optional<std::string> next() override {
    if (!holds_()) return std::nullopt;
    const std::lock_guard lock(events_.mutex_);
    const Subscription* const subscription = find_in(events_.subscriptions_, id_);
    if (subscription == nullptr) return std::nullopt;
    std::string frames;
    while (frames.size() < most_in_stream_write) {
      const std::string payload = events_.next_payload(*subscription, seen_, most_in_payload);
      if (payload.empty()) break;
      frames += fmt::format("id: {}\ndata: {}\n\n", seen_, payload);
    }
    if (seen_ < events_.last_number_) events_.options_.wake_streams();
    const Instant now = real_clock().now();
    if (frames.empty() && now - written_ >= between_stream_comments) frames = ":\n\n";
    if (!frames.empty()) written_ = now;
    return frames;
  }

 private:
  Events& events_;
  const std::string id_;
  std::uint64_t seen_;
  const std::function<bool()> holds_;
  Instant written_;
};

// Numbers start from the time, so that none is used again after a restart.
Events::Events(Ledger& ledger, EventOptions options)
    : ledger_(ledger),
      options_(std::move(options)),
      last_number_(static_cast<std::uint64_t>(real_clock().wall().time_since_epoch() / 1us)) {}

Events::~Events() {
  for (auto& [id, courier] : couriers_) courier.thread.request_stop();
  for (auto& [id, courier] : couriers_) courier.thread.join();
}

Result<std::unique_ptr<Events>> Events::open(Ledger& ledger, EventOptions options) {
  std::unique_ptr<Events> self(new Events(ledger, std::move(options)));
  PERDURE_ASSIGN(const auto stored, ledger.read("subscription"));
  const std::lock_guard lock(self->mutex_);
  for (const auto& [id, text] : stored) {
    const Subscription& one = self->subscriptions_[id] = subscription_in(id, text);
    if (self->is_allowed(one.destination)) {
      self->start_courier(id);
    } else {
      warn(fmt::format("subscription {} gets no events: {} is no longer allowed", id,
                       printable(one.destination)));
    }
  }
  return self;
}

bool Events::is_allowed(const std::string& destination) const {
  const Result<http::Url> url = http::Url::parse(destination);
  return url.ok() &&
         std::ranges::any_of(options_.allowed, [&](auto& one) { return url->is_within(one); });
}

void Events::publish(Event event) {
  const std::lock_guard lock(mutex_);
  std::string record = event_record(++last_number_, event);
  latest_.push_back({last_number_, std::move(event), std::move(record)});
  if (latest_.size() > kept_events) latest_.pop_front();
  published_.notify_all();
  options_.wake_streams();
}

std::string Events::next_payload(const Subscription& subscription, std::uint64_t& seen,
                                 std::size_t most) const {
  if (seen >= last_number_) return "";
  const std::uint64_t first = last_number_ + 1 - latest_.size();
  std::string records;
  if (seen + 1 < first) {
    seen = first - 1;
    records = event_record(seen, {.message_id = "Base.1.22.EventBufferExceeded",
                                  .text = "some events may have been missed",
                                  .severity = Health::warning});
  }
  for (std::size_t count = 0; seen < last_number_ && count < most;) {
    const Entry& entry = latest_[++seen - first];
    if (!subscription.filter.passes(entry.event)) continue;
    if (!records.empty()) records += ',';
    records += entry.record;
    ++count;
  }
  if (records.empty()) return "";
  return fmt::format(
      R"({{"@odata.type":"#Event.v1_13_0.Event","Id":"{}","Name":"Events","Context":{},"Events":[{}]}})",
      seen, http::text_of(subscription.context), records);
}

Answer<> Events::admit(Subscription& subscription) {
  const bool is_stream = subscription.destination.empty();
  const SubscriptionLimits most = is_stream ? stream_limits : posting_limits;
  SubscriptionLimits count{};
  for (const auto& [id, other] : subscriptions_) {
    if (other.destination.empty() != is_stream) continue;
    ++count.all;
    count.each += other.client == subscription.client ? 1 : 0;
  }
  if (count.each >= most.each || count.all >= most.all) {
    return Refusal({503, "Base.1.22.EventSubscriptionLimitExceeded"},
                   fmt::format("a client may have {} {}, and all together {}", most.each,
                               is_stream ? "streams" : "subscriptions", most.all));
  }
  subscription.id = http::random_token(8);
  return {};
}

Answer<Subscription> Events::subscribe(Subscription subscription) {
  if (!is_allowed(subscription.destination)) {
    return Refusal(
        reason::wrong_value,
        fmt::format("{} is not among the destinations that the operator has allowed with "
                    "--allow-events",
                    in_quotes(subscription.destination)),
        {"Destination"});
  }
  const std::lock_guard lock(mutex_);
  PERDURE_TRY(admit(subscription));
  PERDURE_TRY(ledger_.write(entry_of(subscription)));
  subscriptions_[subscription.id] = subscription;
  start_courier(subscription.id);
  return subscription;
}

Answer<std::shared_ptr<http::Feed>> Events::open_stream(Subscription subscription,
                                                        std::optional<std::uint64_t> last_seen,
                                                        std::function<bool()> holds) {
  const std::lock_guard lock(mutex_);
  PERDURE_TRY(admit(subscription));
  subscriptions_[subscription.id] = subscription;
  const std::uint64_t seen = std::min(last_seen.value_or(last_number_), last_number_);
  return std::shared_ptr<http::Feed>(
      std::make_shared<Stream>(*this, subscription.id, seen, std::move(holds)));
}

Status Events::set_context(const std::string& id, const std::string& context) {
  const std::lock_guard lock(mutex_);
  if (!subscriptions_.contains(id)) return {};
  Subscription changed = subscriptions_[id];
  changed.context = context;
  if (!changed.destination.empty()) PERDURE_TRY(ledger_.write(entry_of(changed)));
  subscriptions_[id] = std::move(changed);
  return {};
}

Status Events::unsubscribe(const std::string& id) {
  const std::lock_guard lock(mutex_);
  PERDURE_TRY(ledger_.write({"subscription", id, ""}));
  subscriptions_.erase(id);
  published_.notify_all();
  options_.wake_streams();
  return {};
}

Records<Subscription> Events::subscriptions() const {
  const std::lock_guard lock(mutex_);
  return subscriptions_;
}

void Events::start_courier(const std::string& id) {
  std::erase_if(couriers_, [](const auto& one) { return one.second.is_done; });
  couriers_[id].thread = std::jthread([this, id, seen = last_number_](std::stop_token stop) {
    deliver(stop, id, seen);
    const std::lock_guard lock(mutex_);
    couriers_.at(id).is_done = true;
  });
}

void Events::deliver(const std::stop_token& stop, const std::string& id, std::uint64_t seen) {
  http::Client client({.authority = options_.authority, .timeout = 10s, .stop = stop});
  const auto is_gone = [&] { return stop.stop_requested() || !subscriptions_.contains(id); };
  std::unique_lock lock(mutex_);
  for (std::uint32_t failures = 0;;) {
    published_.wait(lock, stop, [&] { return is_gone() || seen < last_number_; });
    if (is_gone()) return;
    const Subscription subscription = subscriptions_.at(id);
    std::uint64_t sent = seen;
    const http::Url url = *http::Url::parse(subscription.destination);
    http::Request request{"POST", url.origin + url.path, subscription.headers,
                          next_payload(subscription, sent, most_in_payload)};
    request.headers["Content-Type"] = "application/json";
    lock.unlock();
    const bool is_delivered =
        request.body.empty() || client.call(request).value_or({0}).is_success();
    failures = is_delivered ? 0 : failures + 1;
    if (is_delivered) seen = sent;
    if (failures > retries && subscription.gives_up) (void)unsubscribe(id);
    lock.lock();
    if (failures > 0)
      published_.wait_for(lock, stop, 1s * (1 << std::min(failures - 1, 6U)), is_gone);
  }
}

}  // namespace perdure::fabric

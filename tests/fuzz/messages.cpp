// What ranks, daemons, peers, supervisors and pools tell each other.

#include <algorithm>
#include <deque>

#include "checkpoint/elastic/messages.hpp"
#include "checkpoint/engine/protocol.hpp"
#include "checkpoint/redundancy/inventory.hpp"
#include "checkpoint/redundancy/peer_protocol.hpp"
#include "checkpoint/redundancy/recipe.hpp"
#include "checkpoint/stopping/mailbox.hpp"
#include "checkpoint/stopping/record.hpp"
#include "cluster/jobs/job.hpp"
#include "input.hpp"
#include "memory/pool/holdings.hpp"
#include "memory/pool/visit.hpp"
#include "storage/remote/protocol.hpp"
#include "targets.hpp"
#include "training/neardata/table_service.hpp"

namespace perdure::fuzz {
namespace {

constexpr std::size_t most_pool_requests = 32;

template <class Record>
bool is_record(std::string_view input) {
  Record value;
  return record::from_text(input, value);
}

/// A client that sends some requests, and then hangs up. It counts the answers.
class ScriptedClient final : public net::Channel {
 public:
  /// For each request: its code, handle, offset and size, and then its fields and its data as
  /// texts.
  explicit ScriptedClient(std::string_view script) {
    using remote::Op;
    for (Decoder in(bytes_of(script)); in.ok() && !in.finished() && sent_ < most_pool_requests;) {
      remote::Header header{in.number32(), 0, in.number(), in.number(), in.number()};
      const std::string fields = in.text();
      Encoder data;
      data.raw(bytes_of(in.text()));
      const auto op = static_cast<Op>(header.code);
      // These would reach out to a socket that the input names, or take the machine's memory.
      if (op == Op::map || op == Op::drain || op == Op::resize) continue;
      if (op == Op::work && header.size == 0) {
        data.hash(hash_bytes(data.bytes()));
        header.handle = header.size = data.bytes().size();
      }
      header.fields_size = static_cast<std::uint32_t>(fields.size());
      std::string& request = requests_.emplace_back(text_of(std::as_bytes(std::span(&header, 1))));
      request.append(fields).append(text_of(data.bytes()));
      ++sent_;
    }
  }

  bool was_served() const { return sent_ > 0 && done_ == sent_; }

  Status send(ByteView head, ByteView) override {
    if (static_cast<remote::Answer>(Decoder(head).fixed32()) == remote::Answer::done) ++done_;
    return {};
  }

  Result<std::uint64_t> next_message(std::uint64_t, Duration) override {
    if (requests_.empty()) return Error{ErrorKind::io, "the client has hung up"};
    unread_ = std::move(requests_.front());
    requests_.pop_front();
    return unread_.size();
  }

  Status read(MutableBytes into) override {
    if (into.size() > unread_.size()) return Error{ErrorKind::io, "the message is too short"};
    std::ranges::copy(bytes_of(unread_).first(into.size()), into.begin());
    unread_.erase(0, into.size());
    return {};
  }

  void interrupt() override {}

 private:
  std::deque<std::string> requests_;
  std::string unread_;
  std::size_t sent_ = 0;
  std::size_t done_ = 0;
};

}  // namespace

bool read_messages(std::string_view input) {
  const ByteView bytes = bytes_of(input);
  return any(protocol::decode(bytes), protocol::parse_greeting(bytes), peer::decode_request(bytes),
             decode_holdings(bytes).ok(), decode_wishes(bytes).ok(), decode_plan(bytes).ok(),
             decodes(decode_inventory, input), decodes(decode_recipe, input),
             decodes(remote::decode_hello, input), decodes(remote::decode_commit, input),
             decodes(remote::decode_listing, input));
}

bool read_job_records(std::string_view input) {
  return any(is_record<Report>(input), is_record<Order>(input), is_record<jobs::Recipe>(input),
             is_record<jobs::Request>(input), is_record<jobs::JobStatus>(input));
}

/// A new pool, which keeps tables too, serves one connection.
bool serve_pool(std::string_view input) {
  const pool::ServerOptions options{.size = mib, .make_service = tables::make_table_service};
  pool::Holdings holdings(options, net::real_network(), *pool::Backing::open({}, options.size));
  if (!holdings.arena.resize(options.size).ok()) throw std::bad_alloc();
  ScriptedClient client(input);
  pool::serve_visit(holdings, client);
  return client.was_served();
}

}  // namespace perdure::fuzz

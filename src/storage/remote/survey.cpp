#include "storage/remote/survey.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace perdure::remote {
namespace {

/// Below this, setting up a mapping costs more than it saves.
constexpr std::uint64_t least_mapped_bytes = 2 * mib;

/// Asks until enough pools have answered. A session may turn out to have ended long ago, with a
/// pool that has been restarted since, so that is worth one more try.
template <class Ask>
Result<Sessions> ask_enough(Client& client, const Ask& ask) {
  const std::uint32_t needed = client.url().data_pieces();
  for (bool is_first = true;; is_first = false) {
    PERDURE_ASSIGN(Sessions sessions, client.sessions(needed));
    PERDURE_TRY(ask(sessions));
    if (count_sessions(sessions) >= needed) return sessions;
    const Error error = client.shortfall(needed);
    if (!is_first || error.kind == ErrorKind::timeout) return error;
  }
}

/// A handle for each sighting, so that those which aren't needed are released.
using OpenedPieces = std::vector<std::pair<Piece, std::shared_ptr<Part>>>;

/// Of another kind than `not_found`, which would pass for a missing object.
Error name_is_gone() { return {ErrorKind::io, unknown_name().message}; }

Result<Survey> survey_once(Client& client, const std::string& key, bool opens) {
  Encoder out;
  out.text(key);
  out.number(opens ? 1 : 0);
  Survey found;
  OpenedPieces opened;
  const auto ask = [&](Sessions& sessions) -> Status {
    const auto replies = call_all(sessions, {Op::look, 0, 0, 0, out.bytes()});
    found.views.assign(sessions.size(), {});
    opened.clear();
    for (std::size_t index = 0; index < sessions.size(); ++index) {
      if (!replies[index].ok()) continue;
      Decoder in(replies[index]->fields);
      found.views[index] = {true, in.number(1) != 0, decode_sightings(in)};
      PERDURE_TRY(check_decoded(in));
      for (Sighting& sighting : found.views[index].sightings) {
        const bool may_map = client.url().direct && sighting.piece.size >= least_mapped_bytes;
        opened.emplace_back(sighting.piece, std::make_shared<Part>(
                                                sessions[index], std::exchange(sighting.handle, 0),
                                                Part::Use::object, may_map));
      }
    }
    return first_refusal(sessions, replies);
  };
  PERDURE_ASSIGN(found.sessions, ask_enough(client, ask));
  if (client.has_lost_name(found.knows_name()) && key != name_key &&
      count_sessions(found.sessions) == found.sessions.size()) {
    return name_is_gone();
  }
  found.verdict = judge(found.views, client.url().data_pieces());
  if (opens && found.verdict.kind == Verdict::Kind::present) {
    found.parts.resize(found.verdict.piece->total);
    for (const auto& [piece, part] : opened) {
      if (piece.stamp == found.verdict.piece->stamp) found.parts.at(piece.index) = part;
    }
  }
  return found;
}

Error cannot_tell(Client& client) {
  return client.shortfall(client.url().pools.size())
      .within("the pools that answer are new to this name or await a rebuild");
}

Status list_pool(Session& session, const std::string& prefix, bool is_deep, Listing& all) {
  for (all = {.has_more = true}; all.has_more;) {
    Encoder out;
    out.text(prefix);
    out.text(all.items.empty() ? "" : all.items.back().key);
    out.number(is_deep ? 1 : 0);
    PERDURE_ASSIGN(const Message reply, session.call({Op::list, 0, 0, 0, out.bytes()}));
    Decoder in(reply.fields);
    Listing page = decode_listing(in);
    PERDURE_TRY(check_decoded(in));
    std::ranges::move(page.items, std::back_inserter(all.items));
    all.knows_name = page.knows_name;
    all.has_more = page.has_more;
  }
  return {};
}

}  // namespace

bool Survey::knows_name() const { return std::ranges::any_of(views, &View::knows_name); }

Status Survey::check_present() const {
  if (verdict.kind == Verdict::Kind::present) return {};
  if (verdict.kind == Verdict::Kind::absent) {
    return Error{ErrorKind::not_found, "there is no such object"};
  }
  // A pool that is only out of reach may still have the rest.
  return make_error(
      count_sessions(sessions) == sessions.size() ? ErrorKind::damaged : ErrorKind::io,
      "it takes {} of its {} pieces, and the {} pools that answer have {}", verdict.piece->data,
      verdict.piece->total, count_sessions(sessions), verdict.pieces);
}

Result<Survey> survey(Client& client, const std::string& key, bool opens) {
  const Instant start = real_clock().now();
  std::vector<View> before;
  for (;;) {
    PERDURE_ASSIGN(Survey found, survey_once(client, key, opens));
    const Verdict::Kind kind = found.verdict.kind;
    if (kind == Verdict::Kind::present || kind == Verdict::Kind::absent) return found;
    // The pools answer at slightly different times, so only a picture that stays counts.
    if (std::ranges::equal(before, found.views, {}, &View::sightings, &View::sightings)) {
      if (kind == Verdict::Kind::unknown) return cannot_tell(client);
      return found;
    }
    if (!before.empty() && real_clock().now() - start > client.url().timeout) {
      return Error{ErrorKind::timeout, "it is replaced faster than it can be opened"};
    }
    before = std::move(found.views);
    // A pool that has just come back may have what is missing.
    client.freshest_sessions();
  }
}

Result<std::map<std::string, std::vector<View>>> survey_keys(Client& client,
                                                             const std::string& prefix,
                                                             bool is_deep) {
  std::vector<Listing> listings(client.url().pools.size());
  const auto ask = [&](Sessions& sessions) -> Status {
    for (std::size_t index = 0; index < sessions.size(); ++index) {
      if (!sessions[index]) continue;
      Status listed = list_pool(*sessions[index], prefix, is_deep, listings[index]);
      if (listed.ok()) continue;
      if (!sessions[index]->has_ended()) return listed;
      sessions[index].reset();
    }
    return {};
  };
  PERDURE_ASSIGN(const Sessions sessions, ask_enough(client, ask));
  std::vector<View> blank(sessions.size());
  for (std::size_t index = 0; index < sessions.size(); ++index) {
    if (sessions[index]) blank[index] = {true, listings[index].knows_name};
  }
  if (judge(blank, client.url().data_pieces()).kind == Verdict::Kind::unknown) {
    return cannot_tell(client);
  }
  if (client.has_lost_name(std::ranges::any_of(blank, &View::knows_name))) return name_is_gone();
  std::map<std::string, std::vector<View>> keys;
  for (std::size_t index = 0; index < sessions.size(); ++index) {
    if (!sessions[index]) continue;
    for (Listing::Item& item : listings[index].items) {
      keys.try_emplace(item.key, blank).first->second[index].sightings = std::move(item.sightings);
    }
  }
  return keys;
}

Status first_refusal(Sessions& sessions, const std::vector<Result<Message>>& replies) {
  Status refusal;
  for (std::size_t index = 0; index < sessions.size(); ++index) {
    if (!sessions[index] || replies[index].ok()) continue;
    if (!sessions[index]->has_ended()) refusal.also(replies[index].error());
    sessions[index].reset();
  }
  return refusal;
}

std::size_t count_sessions(const Sessions& sessions) {
  return sessions.size() - static_cast<std::size_t>(std::ranges::count(sessions, nullptr));
}

std::vector<std::size_t> agreed_order(const Sessions& sessions) {
  std::map<std::uint64_t, std::size_t> by_id;
  for (std::size_t index = 0; index < sessions.size(); ++index) {
    if (sessions[index]) by_id[sessions[index]->pool_id()] = index;
  }
  std::vector<std::size_t> order;
  for (const auto& entry : by_id) order.push_back(entry.second);
  return order;
}

Request request_on(Op op, const std::string& key, const Stamp& stamp) {
  Encoder out;
  out.text(key);
  encode(out, stamp);
  return {op, 0, 0, 0, std::move(out).bytes()};
}

Request commit_request(const Commit& commit, std::uint64_t handle) {
  Encoder out;
  encode(out, commit);
  return {Op::commit, handle, 0, 0, std::move(out).bytes()};
}

Status check_key(const std::string& key) {
  const auto is_bad = [](std::string_view part) { return part.empty(); };
  if (key.size() <= longest_key && std::ranges::none_of(split(key, '/'), is_bad)) return {};
  return make_error(ErrorKind::invalid_argument,
                    "a key has 1 to {} bytes, and a slash only between two names", longest_key);
}

Error unknown_name() {
  return {ErrorKind::not_found,
          "its pools don't know that name; if they once did, they have been restarted or it was "
          "removed"};
}

Error object_failure(std::string_view action, const Url& url, const std::string& key,
                     const Error& cause) {
  const std::string path = url.locate(key.substr(0, longest_key));
  Error error = cause.within(fmt::format("cannot {} {}", action, printable(path)));
  error.path = path;
  return error;
}

}  // namespace perdure::remote

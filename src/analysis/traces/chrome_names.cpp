#include "analysis/traces/chrome_names.hpp"

#include <algorithm>
#include <utility>

#include "analysis/traces/call_names.hpp"

namespace perdure {

ChromeProcess& ChromeNames::process(const ChromeEvent& event) {
  if (on_host_ == nullptr || (event.args.hhash && !event.args.hhash.is(host_hash_))) {
    host_hash_ = event.args.hhash.text;
    on_host_ = &processes_by_host_.at(host_hash_, [&] { return ByPid(budget_); });
  }
  return *on_host_->at(event.pid.text, [&] {
    budget_.charge(2 * sizeof(ChromeProcess) + host_hash_.size());
    ChromeProcess& added = processes_.emplace_back();
    added.host_hash = host_hash_;
    if (const auto pid = event.pid.number()) {
      added.facts.pid = *pid;
    } else {
      added.facts.command = event.pid.string();
    }
    added.id = added.usage.process = sink_.add_process(added.facts);
    return &added;
  });
}

std::int32_t ChromeNames::thread(const ChromeProcess& process, const ChromeEvent& event) {
  if (!event.tid) return 0;
  const auto tid = event.tid.number();
  if (!tid || !std::in_range<std::int32_t>(*tid) || *tid < 0) {
    return named_threads_.at(event.tid.text, [&] { return --last_named_thread_; });
  }
  const auto track = process.thread_of_track.find(*tid);
  return track == process.thread_of_track.end() ? static_cast<std::int32_t>(*tid) : track->second;
}

ChromeOperation ChromeNames::operation(const ChromeEvent& event) {
  using ByName = NameTable<ChromeOperation>;
  auto& by_category =
      operations_.at(event.args.effect.text, [&] { return NameTable<ByName>(budget_); });
  auto& by_name = by_category.at(event.cat.text, [&] { return ByName(budget_); });
  return by_name.at(event.name.text, [&] {
    const std::string name = event.name.string();
    const Layer layer = layer_of_call(event.cat.text, name);
    const Effect effect =
        effect_named(event.args.effect.text).value_or(effect_of_call(layer, name));
    return ChromeOperation{sink_.operation(layer, effect, name), effect};
  });
}

TraceId ChromeNames::file(const ChromeEvent& event) {
  if (const JsonScalar path = event.args.file; !path.text.empty()) {
    return files_.at(path.text, [&] { return sink_.file(path.string()); });
  }
  // DFTracer's hash for no file is 0.
  const std::string_view hash = event.args.fhash.text;
  if (hash.empty() || hash == "0") return no_id;
  HashedFile& hashed = hashed_files_.at(hash);
  if (hashed.id == no_id) {
    if (hashed.path.empty()) ++unnamed_files_;
    hashed.id = sink_.file(hashed.path.empty() ? fmt::format("<file {}>", hash) : hashed.path);
  }
  return hashed.id;
}

TraceId ChromeNames::site(const ChromeEvent& event) {
  const JsonScalar place = event.args.site;
  if (place.text.empty()) return no_id;
  return sites_.at(place.text, [&] { return sink_.site(place.string()); });
}

void ChromeNames::define_file(JsonScalar hash, JsonScalar path) {
  HashedFile& hashed = hashed_files_.at(hash.text);
  std::string name = path.string();
  if (name.empty() || name == hashed.path) return;
  budget_.charge(name.size());
  if (hashed.id != no_id && hashed.path.empty()) {
    sink_.rename_file(hashed.id, name);
    --unnamed_files_;
  } else {
    // Early versions' hashes have 16 bits, so one may come to mean another file.
    hashed.id = no_id;
  }
  hashed.path = std::move(name);
}

void ChromeNames::define_string(JsonScalar hash, JsonScalar text) {
  std::string& known = hashed_strings_.at(hash.text);
  if (known.size() < text.text.size()) budget_.charge(text.text.size());
  known = text.string();
}

void ChromeNames::define_track(ChromeProcess& process, const ChromeEvent& event) {
  const auto track = event.tid.number();
  const auto thread = event.args.thread.number();
  if (!track || !thread) return;
  budget_.charge(0);
  process.thread_of_track[*track] = static_cast<std::int32_t>(*thread);
}

void ChromeNames::start_file() {
  processes_by_host_.clear();
  on_host_ = nullptr;
}

std::string ChromeNames::describe_processes() {
  std::string first_command;
  for (const ChromeProcess& process : processes_) {
    TracedProcess facts = process.facts;
    if (!process.host_hash.empty()) facts.host = hashed_strings_.at(process.host_hash);
    if (!process.command_hash.empty()) {
      facts.command = hashed_strings_.at(process.command_hash);
      std::replace(facts.command.begin(), facts.command.end(), ';', ' ');
    }
    sink_.describe(process.id, facts);
    if (first_command.empty()) first_command = facts.command;
  }
  return first_command;
}

}  // namespace perdure

#include "serve_helpers.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "memory/advisor/notebook.hpp"
#include "memory/advisor/placement.hpp"
#include "memory/advisor/plan_file.hpp"
#include "system/child_process.hpp"
#include "system/programs.hpp"

namespace perdure::cli {
namespace {

fabric::Names hook_variables(const fabric::HookCall& call, std::string_view point) {
  fabric::Names hosts;
  for (const fabric::Device& host : call.hosts) {
    const std::string name = host.labels.contains("node") ? host.labels.at("node") : host.id;
    if (std::ranges::count(hosts, name) == 0) hosts.push_back(name);
  }
  const fabric::Device& device = call.device;
  return {fmt::format("FABRIC_HOOK={}", point),
          "FABRIC_SYSTEM=" + call.system,
          "FABRIC_HOSTS=" + fabric::listed(hosts, " "),
          "FABRIC_BLOCK=" + device.id,
          "FABRIC_KIND=" + device.kind,
          "FABRIC_MODEL=" + device.model,
          "FABRIC_HANDLE=" + device.handle,
          fmt::format("FABRIC_FAILED={}", device.has_failed() ? 1 : 0)};
}

}  // namespace

Result<std::function<Status(const fabric::HookCall&)>> make_hook(const std::string& before_detach,
                                                                 const std::string& after_attach,
                                                                 Duration limit) {
  std::array programs{before_detach, after_attach};
  for (std::string& program : programs) {
    if (program.empty()) continue;
    const std::optional<std::string> path = find_program(program);
    if (!path)
      return make_error(ErrorKind::not_found, "the hook {} is not a program that can be run",
                        in_quotes(program));
    program = *path;
  }
  if (before_detach.empty() && after_attach.empty()) return nullptr;
  return [programs, limit](const fabric::HookCall& call) -> Status {
    const bool is_before = call.point == fabric::HookPoint::before_detach;
    const char* const point = is_before ? "before-detach" : "after-attach";
    if (programs[is_before ? 0 : 1].empty()) return {};
    const auto output =
        run_to_end({programs[is_before ? 0 : 1]}, hook_variables(call, point), limit);
    const std::string what = fmt::format("the {} hook for block {}", point, call.device.id);
    if (!output.ok()) return output.error().within(what);
    if (output->status == 0) return {};
    return make_error(
        ErrorKind::io, "{} ended with status {}{}", what, output->status,
        output->lines.empty() ? "" : ": " + printable(output->lines.back().substr(0, 300)));
  };
}

Result<fabric::Names> ask_program(const fabric::Names& command, bool must_succeed) {
  fabric::Names words = command;
  words.front() = find_program(command.front()).value_or("");
  if (words.front().empty())
    return make_error(ErrorKind::not_found, "{} is not on PATH", command.front());
  PERDURE_ASSIGN(ProgramOutput output, run_to_end(words));
  if (output.status == 0 || !must_succeed) return std::move(output.lines);
  return make_error(ErrorKind::io, "{} ended with status {}", command.front(), output.status);
}

Result<fabric::Advisor> make_advisor(const std::string& folder, const std::string& link) {
  const std::vector<std::string_view> parts = split(link, ',');
  if (parts.size() < 2 || parts.size() > 3) {
    return Error{ErrorKind::invalid_argument,
                 "--advice-link takes LATENCY,BANDWIDTH[,LOAD], as in 20us,10GB/s"};
  }
  const advisor::LinkWords words{"", std::string(parts[0]), std::string(parts[1]),
                                 std::string(parts.size() == 3 ? parts[2] : "")};
  PERDURE_ASSIGN(const advisor::Link stated, advisor::stated_link(words));
  PERDURE_TRY(advisor::Notebook::open(folder));
  // It is opened each time, so that new runs count.
  return [folder, stated, mutex = std::make_shared<std::mutex>()](
             const std::string& name, double limit) -> Result<fabric::FarAdvice> {
    const std::lock_guard lock(*mutex);
    PERDURE_ASSIGN(const advisor::Notebook notebook, advisor::Notebook::open(folder));
    PERDURE_ASSIGN(const auto workload, notebook.find(name));
    PERDURE_ASSIGN(const advisor::Model model, notebook.model());
    const auto forecast = [&](const auto& questions) {
      return model.forecast(questions, advisor::default_confidence);
    };
    PERDURE_ASSIGN(const auto placed, advisor::place({{workload.get(), limit}}, stated, forecast));
    const advisor::Shares& shares = placed.front().shares;
    return fabric::FarAdvice{workload->used(), placed.front().freed(),
                             pooled_bytes(*workload, shares), format_shares(*workload, shares)};
  };
}

}  // namespace perdure::cli

// plan, apply and destroy, and Slurm's hooks, which do the same for a job.

#include "actions.hpp"
#include "base/environment.hpp"
#include "base/text.hpp"
#include "connection.hpp"
#include "output/phrases.hpp"
#include "output/table.hpp"
#include "serve_helpers.hpp"
#include "stack_file.hpp"

namespace perdure::cli {
namespace {

using http::Document;

constexpr Parameter stack_argument{"FILE", Arity::required, "The systems, in YAML"};
constexpr Parameter wait_option{"--wait", Arity::optional, "For blocks to become free", "TIME"};
constexpr Parameter hook_argument{"HOOK", Arity::required, "prolog or epilog"};
constexpr Parameter node_flag{
    "--on-nodes", Arity::flag,
    "Put the compute block whose label `node` names each node in its system"};

Result<Document> converge(const Arguments& arguments, Document body) {
  PERDURE_ASSIGN(const Duration patience, arguments.time(wait_option, Duration(0)));
  body["WaitSeconds"] = to_seconds(patience);
  PERDURE_ASSIGN(const auto client, connect(arguments));
  PERDURE_ASSIGN(
      http::Resource answer,
      client->send("POST", "/redfish/v1/CompositionService/Actions/Oem/Perdure.Converge", body));
  return std::move(answer.body);
}

Result<Exit> converge_and_report(const Arguments& arguments, Document body, bool is_dry_run) {
  body["DryRun"] = is_dry_run;
  const std::string stack = http::text_at(body, "Stack");
  PERDURE_ASSIGN(const Document answer, converge(arguments, body));
  Document changes = Document::array();
  Table table({{"SYSTEM"}, {"ACTION"}, {"BLOCKS"}});
  for (const Document& change : http::items_at(answer, "Changes")) {
    const std::string action = lower_case(http::text_at(change, "Action"));
    const bool is_drift = http::flag_at(change, "Drift");
    changes.push_back({{"system", change["System"]},
                       {"action", action},
                       {"added", change["Added"]},
                       {"removed", change["Removed"]},
                       {"drift", is_drift}});
    fabric::Names blocks;
    for (const std::string& id : http::texts_at(change, "Added")) blocks.push_back('+' + id);
    for (const std::string& id : http::texts_at(change, "Removed")) blocks.push_back('-' + id);
    table.add(
        {http::text_at(change, "System"), is_drift ? "mend drift" : action, joined(blocks, " ")});
  }
  if (arguments.has(json_flag)) {
    fmt::print("{}\n",
               http::text_of({{"stack", stack}, {"dry_run", is_dry_run}, {"changes", changes}}, 2));
  } else if (changes.empty()) {
    fmt::print("stack {} needs no change\n", stack);
  } else {
    table.print();
    fmt::print("\n{} of stack {} {}\n", counted(changes.size(), "system"), stack,
               is_dry_run ? "would change" : "changed");
  }
  return changes.empty() ? Exit::success : Exit::negative;
}

Result<Exit> plan_stack(const Arguments& arguments) {
  PERDURE_ASSIGN(const Document body, read_stack_file(arguments.text(stack_argument)));
  return converge_and_report(arguments, body, true);
}

Result<Exit> apply_stack(const Arguments& arguments) {
  PERDURE_ASSIGN(const Document body, read_stack_file(arguments.text(stack_argument)));
  PERDURE_TRY(converge_and_report(arguments, body, arguments.has(dry_run_flag)));
  return Exit::success;
}

Result<Exit> destroy_stack(const Arguments& arguments) {
  PERDURE_ASSIGN(Document body, read_stack_file(arguments.text(stack_argument)));
  body["Systems"].clear();
  PERDURE_TRY(converge_and_report(arguments, body, arguments.has(dry_run_flag)));
  return Exit::success;
}

/// One for each node, from a comment such as "fabric: gpu=2 memory=128GiB".
Result<Document> slurm_systems(const Arguments& arguments, const std::string& job,
                               std::string wishes) {
  std::ranges::replace(wishes, ',', ' ');
  Document needs = Document::array();
  for (const std::string_view word : split(wishes, ' ')) {
    const std::size_t equals = word.find('=');
    if (word.empty()) continue;
    if (equals == std::string_view::npos)
      return make_error(ErrorKind::invalid_argument, "{} is not KIND=AMOUNT", in_quotes(word));
    PERDURE_ASSIGN(needs.emplace_back(), need_of(std::string(word.substr(0, equals)),
                                                 std::string(word.substr(equals + 1))));
  }
  PERDURE_ASSIGN(const fabric::Names nodes, ask_program({"scontrol", "show", "hostnames",
                                                         environment_value("SLURM_JOB_NODELIST")},
                                                        /*must_succeed=*/true));
  Document systems = Document::array();
  for (const std::string& node : nodes) {
    Document own{{"Needs", needs}, {"Occupant", "Slurm job " + job}};
    if (arguments.has(node_flag))
      own["Needs"].push_back({{"Kind", "compute"}, {"Labels", {{"node", node}}}});
    systems.push_back(
        {{"Name", fmt::format("slurm-{}-{}", job, node)}, {"Oem", {{"Perdure", own}}}});
  }
  return systems;
}

Result<Exit> run_slurm_hook(const Arguments& arguments) {
  const std::string hook = arguments.text(hook_argument);
  const std::string job = environment_value("SLURM_JOB_ID");
  if ((hook != "prolog" && hook != "epilog") || job.empty()) {
    return Error{
        ErrorKind::invalid_argument,
        "Slurm runs this, with prolog as PrologSlurmctld and with epilog as EpilogSlurmctld"};
  }
  constexpr std::string_view mark = "fabric:";
  const std::string comment = environment_value("SLURM_JOB_COMMENT");
  Document body{{"Stack", "slurm-" + job}, {"Systems", Document::array()}};
  if (hook == "prolog") {
    if (!comment.starts_with(mark)) return Exit::success;
    PERDURE_ASSIGN(body["Systems"], slurm_systems(arguments, job, comment.substr(mark.size())));
  }
  // An epilog asks whatever the comment says, since its user can change that.
  PERDURE_ASSIGN(const Duration patience, arguments.time(wait_option, Duration(0)));
  const Instant limit = real_clock().now() + patience;
  Result<Exit> done = converge_and_report(arguments, body, false);
  // Nothing else would release the blocks.
  while (hook == "epilog" && !done.ok() && !done.is(ErrorKind::denied) &&
         real_clock().now() < limit) {
    real_clock().sleep(std::chrono::milliseconds(500));
    done = converge_and_report(arguments, body, false);
  }
  PERDURE_TRY(done);
  return Exit::success;
}

}  // namespace

std::vector<Verb> stack_actions() {
  return {{"plan", "Say how the systems differ from a file; exits with 1 if they do",
           with_connection({stack_argument, json_flag}), plan_stack},
          {"apply", "Make the systems as a file says, all or nothing",
           with_connection({stack_argument, wait_option, dry_run_flag, json_flag}), apply_stack},
          {"destroy", "Decompose the systems of a file's stack",
           with_connection({stack_argument, dry_run_flag, json_flag}), destroy_stack},
          {"slurm", "Compose at a Slurm job's start, and release at its end",
           with_connection({hook_argument, node_flag, wait_option}), run_slurm_hook}};
}

}  // namespace perdure::cli

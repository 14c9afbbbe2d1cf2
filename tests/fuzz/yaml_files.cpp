// The files that the programs read as YAML.

#include "input.hpp"
#include "stack_file.hpp"
#include "stagger/files.hpp"
#include "targets.hpp"

namespace perdure::fuzz {

bool read_yaml_files(std::string_view input) {
  const std::string path = file_with(input);
  const Result<cli::YamlValue> file = cli::read_yaml(path);
  if (!file.ok()) return false;
  if (cli::is_plan_file(*file)) return cli::read_plan_file(*file, path).ok();
  return any(cli::read_jobs_file(*file, path).ok(), cli::read_stack_file(path).ok());
}

}  // namespace perdure::fuzz

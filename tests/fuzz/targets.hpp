#pragma once

// Each target gives any bytes to a family of parsers, which must neither crash nor throw, and says
// whether one of them took those. Its seeds are in the folder of its name. One whose name starts
// with "refused" is an input that once did harm.

#include <map>
#include <string>
#include <string_view>

namespace perdure::fuzz {

using Target = bool (*)(std::string_view input);

bool meet_peer(std::string_view input);
bool read_advice(std::string_view input);
bool read_arrays(std::string_view input);
bool read_chunk(std::string_view input);
bool read_fingerprints(std::string_view input);
bool read_job_records(std::string_view input);
bool read_jobs(std::string_view input);
bool read_messages(std::string_view input);
bool read_models(std::string_view input);
bool read_names(std::string_view input);
bool read_pack(std::string_view input);
bool read_parity(std::string_view input);
bool read_recorded_process(std::string_view input);
bool read_recorded_run(std::string_view input);
bool read_redfish(std::string_view input);
bool read_redo_log(std::string_view input);
bool read_s3(std::string_view input);
bool read_settings(std::string_view input);
bool read_slot(std::string_view input);
bool read_symbols(std::string_view input);
bool read_tables(std::string_view input);
bool read_traces(std::string_view input);
bool read_undo_cells(std::string_view input);
bool read_veloc(std::string_view input);
bool read_yaml_files(std::string_view input);
bool serve_pool(std::string_view input);
bool serve_redfish(std::string_view input);

inline const std::map<std::string, Target>& targets() {
  static const std::map<std::string, Target> all{
      {"advice", read_advice},
      {"arrays", read_arrays},
      {"chunk", read_chunk},
      {"fingerprints", read_fingerprints},
      {"jobs", read_jobs},
      {"messages", read_messages},
      {"models", read_models},
      {"names", read_names},
      {"net", meet_peer},
      {"pack", read_pack},
      {"parity", read_parity},
      {"pool", serve_pool},
      {"recording", read_recorded_process},
      {"records", read_job_records},
      {"redfish", read_redfish},
      {"redo", read_redo_log},
      {"routes", serve_redfish},
      {"run", read_recorded_run},
      {"s3", read_s3},
      {"settings", read_settings},
      {"slot", read_slot},
      {"symbols", read_symbols},
      {"tables", read_tables},
      {"traces", read_traces},
      {"undo", read_undo_cells},
      {"veloc", read_veloc},
      {"yaml", read_yaml_files},
  };
  return all;
}

}  // namespace perdure::fuzz

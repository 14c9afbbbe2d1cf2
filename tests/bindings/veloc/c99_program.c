/* Compiled as C99, with no header but veloc.h, as some of VeloC's users are. */
#include <veloc.h>

int round_trip_in_c(const char* settings_file, char* text);

int round_trip_in_c(const char* settings_file, char* text) {
  const size_t length = strlen(text);
  if (VELOC_Init_single(0, settings_file) != VELOC_SUCCESS ||
      VELOC_Mem_protect(0, text, length, 1) != VELOC_SUCCESS ||
      VELOC_Checkpoint("text", 1) != VELOC_SUCCESS) {
    return VELOC_FAILURE;
  }
  memset(text, '?', length);
  return VELOC_Restart("text", VELOC_Restart_test("text", 0));
}

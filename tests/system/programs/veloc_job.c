/* Restores the newest version through VeloC's API, and prints its number (0 for none). After a
 * line or the end of input it writes the next version, and finalizes.
 *
 *     veloc_job [--no-drain] */
#include <stdio.h>
#include <stdlib.h>
#include <veloc.h>

enum { count = 1 << 18 };

static int values[count];

static void require(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "veloc_job: %s failed\n", what);
  exit(EXIT_FAILURE);
}

int main(int argc, char** argv) {
  const int drain = argc < 2 || strcmp(argv[1], "--no-drain") != 0;
  require(VELOC_Init_single(0, "") == VELOC_SUCCESS, "init");
  require(VELOC_Mem_protect(0, values, count, sizeof *values) == VELOC_SUCCESS, "protect");

  int version = VELOC_Restart_test("state", 0);
  require(version != VELOC_FAILURE, "the search");
  if (version < 0) version = 0;
  if (version > 0) require(VELOC_Restart("state", version) == VELOC_SUCCESS, "restart");
  for (int index = 0; index < count; ++index) {
    require(values[index] == version * index, "the check of what was restored");
    values[index] += index;
  }
  printf("%d\n", version);
  fflush(stdout);

  getchar();
  require(VELOC_Checkpoint("state", version + 1) == VELOC_SUCCESS, "checkpoint");
  require(VELOC_Finalize(drain) == VELOC_SUCCESS, "finalize");
  return EXIT_SUCCESS;
}

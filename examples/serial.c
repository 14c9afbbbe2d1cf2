/* Estimates pi from random points, in one process. Kill it and run it again: it carries on from
 * its last checkpoint, and prints the same estimate.
 *
 *     PERDURE_INTERVAL=1s perdure-serial-example [ROUNDS] */
#include <inttypes.h>
#include <perdure/perdure.h>
#include <stdio.h>
#include <stdlib.h>

enum { points_per_round = 1000000 };

struct estimate {
  uint64_t generator;
  int64_t rounds;
  int64_t hits;
};

static double next_random(uint64_t* generator) {
  *generator = *generator * 6364136223846793005U + 1442695040888963407U;
  return (double)(*generator >> 11) * 0x1p-53;
}

static void play_round(struct estimate* estimate) {
  for (int point = 0; point < points_per_round; ++point) {
    const double x = next_random(&estimate->generator);
    const double y = next_random(&estimate->generator);
    estimate->hits += x * x + y * y < 1;
  }
  ++estimate->rounds;
}

static perdure_status check(perdure_status status) {
  if (status >= 0) return status;
  fprintf(stderr, "%s\n", perdure_last_error());
  exit(EXIT_FAILURE);
}

int main(int argc, char** argv) {
  const int64_t rounds = argc > 1 ? strtoll(argv[1], NULL, 10) : 3000;
  struct estimate estimate = {1, 0, 0};

  perdure_checkpointer* pi = NULL;
  check(perdure_open("pi", NULL, &pi));
  check(perdure_protect(pi, "estimate", &estimate, sizeof estimate, NULL));
  if (check(perdure_restore(pi, PERDURE_NEWEST, NULL)) != PERDURE_NO_CHECKPOINT) {
    printf("resumed at round %" PRId64 "\n", estimate.rounds);
  }

  while (estimate.rounds < rounds) {
    play_round(&estimate);
    int stop = 0;
    check(perdure_should_stop(pi, &stop));
    if (stop) {
      check(perdure_suspend(pi, estimate.rounds));
      return PERDURE_EXIT_SUSPENDED;
    }
    int due = 0;
    check(perdure_due(pi, &due));
    if (due || estimate.rounds == rounds) check(perdure_checkpoint(pi, estimate.rounds));
  }
  check(perdure_close(pi));

  printf("pi is about %.6f\n",
         4 * (double)estimate.hits / ((double)estimate.rounds * points_per_round));
  return EXIT_SUCCESS;
}

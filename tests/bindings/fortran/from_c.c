/* What a C program makes of the Fortran tests' checkpoints. */

#include <perdure/perdure.h>

/* Fortran stored field(2, 3, 4), with 100 * i + 10 * j + k in each cell. */
int c_restores_field(perdure_checkpointer* run) {
  int32_t field[4][3][2];
  const uint64_t shape[] = {4, 3, 2};
  perdure_layout layout = PERDURE_LAYOUT_INIT;
  layout.type = PERDURE_INT32;
  layout.dimensions = 3;
  layout.shape = layout.global_shape = shape;
  layout.offset = (const uint64_t[]){0, 0, 0};
  if (perdure_protect(run, "field", field, sizeof field, &layout) != PERDURE_OK ||
      perdure_restore(run, PERDURE_NEWEST, NULL) != PERDURE_OK) {
    return 0;
  }
  for (int cell = 0; cell < 24; ++cell) {
    const int i = cell % 2, j = cell / 2 % 3, k = cell / 6;
    if (field[k][j][i] != 100 * (i + 1) + 10 * (j + 1) + k + 1) return 0;
  }
  return perdure_unprotect(run, "field") == PERDURE_OK;
}

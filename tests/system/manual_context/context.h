/* What the C fragments of the manual take for granted. */
#ifndef MANUAL_CONTEXT_H
#define MANUAL_CONTEXT_H

#include <perdure/perdure_mpi.h>
#include <stdio.h>
#include <veloc.h>

extern double *grid, *matrix;
extern size_t rows, cols, n, first_row, cells, size;
extern int step, steps;

void advance(double* values);
void assemble(double* values);
void die(const char* message);
int write_state(const char* path);

#endif

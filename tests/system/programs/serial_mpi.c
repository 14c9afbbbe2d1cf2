/* Stands for an MPI whose binary interface the recorder doesn't know, such as the stubs that codes
 * carry for runs on one process. */
int MPI_Sendrecv(long a, long b, long c, long d, long e, long f, long g, long h, long source,
                 long j, long k, long status) {
  return a + b + c + d + e + f + g + h + j + k == 10 && source == -1 && status == 0 ? 42 : 1;
}

int main(void) { return MPI_Sendrecv(1, 1, 1, 1, 1, 1, 1, 1, -1, 1, 1, 0); }

/* Programs for `perdure profile record`, by the name in the first argument. They work in the
 * current folder, where "in" has at least 100,000 bytes, and fail if a call does other than it
 * should. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <perdure/profile.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition, __LINE__))

ssize_t __read_chk(int fd, void* to, size_t size, size_t room);
ssize_t __pread64_chk(int fd, void* to, size_t size, off_t offset, size_t room);
int __open_2(const char* path, int flags);

static char buffer[8192];
static int shared_input;

static void fail(const char* condition, int line) {
  fprintf(stderr, "line %d: not so: %s (errno %d)\n", line, condition, errno);
  _exit(1);
}

static int create(const char* name) { return open(name, O_RDWR | O_CREAT | O_TRUNC, 0640); }

static void await(pid_t child) {
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void transfers(void) {
  const int in = __open_2("in", O_RDONLY), out = create("out");
  const struct iovec parts[] = {{buffer, 3}, {buffer + 3, 4}};
  int ends[2];
  off_t from = 7000, to = 9000;
  CHECK(read(in, buffer, 10) == 10 && __read_chk(in, buffer, 20, sizeof buffer) == 20);
  CHECK(pread(in, buffer, 30, 1000) == 30 && pread64(in, buffer, 40, 2000) == 40);
  CHECK(__pread64_chk(in, buffer, 50, 3000, sizeof buffer) == 50);
  CHECK(readv(in, parts, 2) == 7 && preadv(in, parts, 2, 4000) == 7);
  CHECK(preadv2(in, parts, 2, -1, 0) == 7 && lseek(in, 5000, SEEK_SET) == 5000);
  CHECK(write(out, buffer, 11) == 11 && pwrite(out, buffer, 12, 100) == 12);
  CHECK(writev(out, parts, 2) == 7 && pwritev(out, parts, 2, 200) == 7);
  CHECK(sendfile(out, in, NULL, 60) == 60);
  CHECK(copy_file_range(in, &from, out, &to, 70, 0) == 70);
  CHECK(pipe(ends) == 0 && splice(in, NULL, ends[1], NULL, 80, 0) == 80);
  CHECK(read(ends[0], buffer, 80) == 80 && write(in, buffer, 1) == -1 && errno == EBADF);
  CHECK(fsync(out) == 0 && close(out) == 0 && close(in) == 0);
}

static void streams(void) {
  FILE* out = fopen("text", "w");
  CHECK(fwrite("abcdef", 2, 3, out) == 3 && fprintf(out, "%d %.1f\n", 12, 0.5) == 7);
  CHECK(fputc('x', out) == 'x' && fputs("yz\n", out) >= 0 && fclose(out) == 0);
  FILE* in = fopen("text", "r");
  char* line = NULL;
  size_t room = 0;
  CHECK(fread(buffer, 1, 4, in) == 4 && fgets(buffer, 100, in) && getline(&line, &room, in) == 4);
  rewind(in);
  CHECK(fread(buffer, 1, 100, in) == 17 && fclose(in) == 0);
  free(line);
  FILE* memory = open_memstream(&line, &room);
  CHECK(fputs("not a file", memory) >= 0 && fclose(memory) == 0 && room == 10);
  free(line);
}

/* Each file gets 1 byte, then 2, then 4, and so on, through another kind of descriptor. */
static void descriptors(void) {
  const int first = create("a"), copy = dup(first), high = fcntl(first, F_DUPFD_CLOEXEC, 100);
  int ends[2];
  CHECK(write(first, buffer, 1) == 1 && write(copy, buffer, 2) == 2 && write(high, buffer, 4) == 4);
  const int other = create("b");
  CHECK(dup2(other, copy) == copy && write(copy, buffer, 1) == 1 && write(first, buffer, 8) == 8);
  CHECK(syscall(SYS_close, first) == 0 && syscall(SYS_close, copy) == 0 && pipe(ends) == 0);
  CHECK(ends[1] == copy && write(ends[1], buffer, 99) == 99 && read(ends[0], buffer, 99) == 99);
  CHECK(close_range(3, ~0U, 0) == 0);
  CHECK(dup2(syscall(SYS_openat, AT_FDCWD, "b", O_WRONLY | O_APPEND), 9) == 9);
  CHECK(write(first, buffer, 2) == 2 && write(open("b", O_WRONLY | O_APPEND), buffer, 4) == 4);
}

/* Likewise, by another kind of child. */
static void children(void) {
  const int out = create("out"), other = create("other");
  char* command[] = {"sh", "-c", "printf 12345678 >&3", NULL};
  CHECK(out == 3 && write(out, buffer, 1) == 1);
  pid_t child = fork();
  if (child == 0) _exit(write(out, buffer, 2) != 2);
  await(child);
  child = _Fork();
  if (child == 0) _exit(write(out, buffer, 4) != 4);
  await(child);
  child = vfork();
  if (child == 0) {
    dup2(out, other);
    close_range(4, ~0U, 0);
    execv("/bin/sh", command);
    _exit(1);
  }
  await(child);
  CHECK(write(out, buffer, 16) == 16 && write(other, buffer, 1) == 1);
  command[2] = "printf 12 >&4";
  CHECK(posix_spawn(&child, "/bin/sh", NULL, NULL, command, environ) == 0);
  await(child);
  CHECK(write(other, buffer, 4) == 4);
  execl("/bin/sh", "sh", "-c", "printf 12345678 >&4", NULL);
}

/* No two are adjacent, so each takes a record. */
static void* read_scattered(void* count) {
  char bytes[8];
  for (long turn = 0; turn < (long)count; ++turn) {
    errno = EDOM;
    CHECK(pread(shared_input, bytes, 8, turn * 16 % 100000) == 8 && errno == EDOM);
  }
  return NULL;
}

static long interruptions;

static void on_alarm(int signal) {
  const int kept = errno;
  char byte;
  CHECK(signal == SIGALRM && pread(shared_input, &byte, 1, 0) == 1);
  CHECK(close(open("in", O_RDONLY)) == 0);
  __atomic_fetch_add(&interruptions, 1, __ATOMIC_RELAXED);
  errno = kept;
}

static void* block_in_read(void* ends) { return (void*)read(*(int*)ends, buffer, 1); }

static void crowd(void) {
  const struct itimerval often = {{0, 500}, {0, 500}}, never = {{0, 0}, {0, 0}};
  pthread_t threads[4];
  int ends[2];
  void* outcome = NULL;
  CHECK(pipe(ends) == 0 && pthread_create(threads, NULL, block_in_read, ends) == 0);
  CHECK(pthread_cancel(*threads) == 0 && pthread_join(*threads, &outcome) == 0);
  CHECK(outcome == PTHREAD_CANCELED);

  signal(SIGALRM, on_alarm);
  setitimer(ITIMER_REAL, &often, NULL);
  for (int at = 0; at < 4; ++at) pthread_create(&threads[at], NULL, read_scattered, (void*)10000);
  read_scattered((void*)10000);
  for (int at = 0; at < 4; ++at) pthread_join(threads[at], NULL);
  setitimer(ITIMER_REAL, &never, NULL);
  signal(SIGALRM, SIG_IGN);
  printf("%ld\n", interruptions);
}

static void scattered(void) { read_scattered((void*)10000); }

static void limited(void) {
  const struct rlimit small = {20000, 20000};
  CHECK(setrlimit(RLIMIT_FSIZE, &small) == 0);
  scattered();
}

static void killed(void) {
  perdure_phase_end();
  perdure_phase_begin("outer");
  for (int turn = 0; turn < 2; ++turn) {
    perdure_phase_begin("inner");
    CHECK(read(shared_input, buffer, 100) == 100);
    perdure_phase_end();
  }
  scattered();
  raise(SIGKILL);
}

/* Reads 1 MiB past the cache, touches 32 MiB, and computes for 20 ms. */
static void hungry(void) {
  const size_t mib = 1 << 20;
  char* memory = aligned_alloc(4096, 32 * mib);
  memset(memory, 1, 32 * mib);
  const int direct = open("direct", O_RDWR | O_CREAT | O_DIRECT, 0600);
  if (direct < 0) exit(77);
  CHECK(write(direct, memory, 2 * mib) == (ssize_t)(2 * mib));
  CHECK(pread(direct, memory, mib, 0) == (ssize_t)mib);
  free(memory);
  while (clock() < CLOCKS_PER_SEC / 50) {
  }
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } programs[] = {{"transfers", transfers}, {"streams", streams}, {"descriptors", descriptors},
                  {"children", children},   {"crowd", crowd},     {"scattered", scattered},
                  {"limited", limited},     {"killed", killed},   {"hungry", hungry}};
  CHECK(errno == 0 && argc == 2);
  shared_input = dup2(open("in", O_RDONLY), 50);
  close(3);
  for (size_t at = 0; at < sizeof programs / sizeof *programs; ++at) {
    if (strcmp(argv[1], programs[at].name) != 0) continue;
    programs[at].run();
    return 0;
  }
  return 2;
}

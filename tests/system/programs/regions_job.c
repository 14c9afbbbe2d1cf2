/* Writes version 1 of the series "job", with the regions that FOLDER/RANK.regions describes and the
 * files in FOLDER/RANK.files, if there is one: regions_job FOLDER
 *
 * Each region is a Record, its name and its bytes. */

#include <mpi.h>
#include <perdure/perdure_mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_AXES = 4, LONGEST_PATH = 4096 };

typedef struct {
  uint64_t name_bytes, data_bytes, is_serialized, type, element_size, distribution, dimensions;
  uint64_t shape[MOST_AXES], global_shape[MOST_AXES], offset[MOST_AXES], ghosts[MOST_AXES];
} Record;

static void require(int condition) {
  if (condition) return;
  fprintf(stderr, "regions_job failed: %s\n", perdure_last_error());
  MPI_Abort(MPI_COMM_WORLD, 1);
}

static char* read_bytes(FILE* file, size_t count) {
  char* bytes = calloc(count + 1, 1);
  require(bytes != NULL && fread(bytes, 1, count, file) == count);
  return bytes;
}

static perdure_status save_text(void* text, perdure_sink* sink) {
  return perdure_write(sink, text, strlen(text));
}

static perdure_status load_nothing(void* text, const void* bytes, size_t size) {
  (void)text, (void)bytes, (void)size;
  return PERDURE_OK;
}

static void protect(perdure_checkpointer* job, FILE* file, const Record* record) {
  const char* name = read_bytes(file, record->name_bytes);
  char* data = read_bytes(file, record->data_bytes);
  if (record->is_serialized) {
    perdure_serializer serializer = PERDURE_SERIALIZER_INIT;
    serializer.context = data;
    serializer.save = save_text;
    serializer.load = load_nothing;
    require(perdure_protect_serialized(job, name, &serializer) == PERDURE_OK);
    return;
  }
  perdure_layout layout = PERDURE_LAYOUT_INIT;
  layout.type = (perdure_type)record->type;
  layout.element_size = record->element_size;
  layout.distribution = (perdure_distribution)record->distribution;
  layout.dimensions = (uint32_t)record->dimensions;
  layout.shape = record->shape;
  if (record->global_shape[0] > 0) {
    layout.global_shape = record->global_shape;
    layout.offset = record->offset;
  }
  if (record->ghosts[0] > 0) layout.ghosts_before = layout.ghosts_after = record->ghosts;
  require(perdure_protect(job, name, data, record->data_bytes, &layout) == PERDURE_OK);
}

int main(int argc, char** argv) {
  int provided = 0;
  int rank = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  perdure_checkpointer* job = NULL;
  require(argc == 2 && perdure_open_mpi("job", MPI_COMM_WORLD, NULL, &job) == PERDURE_OK);

  char path[LONGEST_PATH];
  snprintf(path, sizeof path, "%s/%d.regions", argv[1], rank);
  FILE* file = fopen(path, "rb");
  require(file != NULL);
  for (Record record; fread(&record, sizeof record, 1, file) == 1;) protect(job, file, &record);
  fclose(file);

  require(perdure_begin(job, 1) == PERDURE_OK && perdure_add_all(job) == PERDURE_OK);
  snprintf(path, sizeof path, "%s/%d.files", argv[1], rank);
  require(access(path, F_OK) != 0 || perdure_files_add(job, path) == PERDURE_OK);
  require(perdure_commit(job) == PERDURE_OK && perdure_close(job) == PERDURE_OK);
  return MPI_Finalize();
}

// Passes every struct of the released header, with rubbish in its padding and in the bytes after it. A
// library whose structs have grown since must read neither.
#include <cubefold/c/cubefold.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(cubefold_status status) {
  if (status == CUBEFOLD_OK) return;
  fprintf(stderr, "%s\n", cubefold_last_error());
  exit(1);
}

static void expect(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "wrong: %s\n", what);
  exit(1);
}

/// Room for a struct, whose fields up to `end` are zero and whose other bytes are not.
static void* amid_rubbish(size_t end) {
  enum { room = 256 };
  void* bytes = malloc(room);
  expect(bytes != NULL, "malloc");
  memset(bytes, 0xFF, room);
  return memset(bytes, 0, end);
}
#define FIELDS_END(type, last) (offsetof(type, last) + sizeof(((type*)0)->last))

typedef struct Calls {
  int allocations, tasks;
} Calls;

static void* allocate(void* user, size_t bytes, void* stream) {
  (void)stream;
  ++((Calls*)user)->allocations;
  return aligned_alloc(256, (bytes / 256 + 1) * 256);
}

static void release(void* user, void* data, void* stream) {
  (void)user, (void)stream;
  free(data);
}

static void parallel_for(void* user, size_t count, void (*task)(void*, size_t), void* closure) {
  for (size_t i = 0; i < count; ++i, ++((Calls*)user)->tasks) task(closure, i);
}

static cubefold_device* open_hosted(Calls* calls) {
  cubefold_host* host = amid_rubbish(FIELDS_END(cubefold_host, threads));
  host->size = sizeof *host;
  host->user = calls;
  host->allocate = allocate;
  host->release = release;
  host->parallel_for = parallel_for;
  host->threads = 4;
  cubefold_device* device;
  check(cubefold_device_open("cpu", host, &device));
  free(host);
  return device;
}

static cubefold_parameters* new_parameters(void) {
  cubefold_parameters* parameters = amid_rubbish(FIELDS_END(cubefold_parameters, reproducible));
  parameters->size = sizeof *parameters;
  return parameters;
}

static cubefold_options* new_options(void) {
  cubefold_options* options = amid_rubbish(FIELDS_END(cubefold_options, first_index));
  options->size = sizeof *options;
  options->strategy = "inferred";
  return options;
}

/// Reduces one input, and frees the parameters and the options.
static void reduce(cubefold_device* device, const char* name, cubefold_parameters* parameters,
                   cubefold_options* options, cubefold_tensor input, const cubefold_tensor* outputs) {
  cubefold_operation* operation;
  check(cubefold_operation_find(name, parameters, &operation));
  check(cubefold_reduce(device, operation, &input, 1, outputs, cubefold_operation_outputs(operation), options,
                        NULL));
  check(cubefold_synchronize(device, NULL));
  cubefold_operation_destroy(operation);
  free(parameters);
  free(options);
}

static const float rows[2][3] = {{1, 7, 4}, {9, 3, 6}};
static const int64_t two_by_three[] = {2, 3};

static void smallest_of_columns(cubefold_device* device) {
  cubefold_parameters* parameters = new_parameters();
  parameters->k = 1;
  parameters->smallest = 1;
  parameters->with_indices = 1;
  const int32_t axis = 1;
  cubefold_options* options = new_options();
  options->axes = &axis;
  options->axis_count = 1;
  options->first_index = 100;

  float values[3];
  int64_t indices[3];
  const int64_t transposed[] = {3, 2}, strides[] = {1, 3}, shape[] = {3, 1};
  const cubefold_tensor outputs[] = {{values, CUBEFOLD_F32, 2, shape, NULL},
                                     {indices, CUBEFOLD_I64, 2, shape, NULL}};
  reduce(device, "topk", parameters, options, (cubefold_tensor){rows, CUBEFOLD_F32, 2, transposed, strides},
         outputs);
  expect(values[0] == 1 && values[1] == 3 && values[2] == 4, "topk's values");
  expect(indices[0] == 100 && indices[1] == 101 && indices[2] == 100, "topk's indices");
}

static void variance_of_segments(cubefold_device* device) {
  cubefold_parameters* parameters = new_parameters();
  parameters->correction = 1;
  cubefold_options* options = new_options();
  options->accumulation_type = CUBEFOLD_F64;
  options->segments = CUBEFOLD_SEGMENT_SIZE;
  options->segment_size = 3;

  float variances[2];
  const int64_t six = 6;
  const cubefold_tensor output = {variances, CUBEFOLD_F32, 1, two_by_three, NULL};
  reduce(device, "var", parameters, options, (cubefold_tensor){rows, CUBEFOLD_F32, 1, &six, NULL}, &output);
  expect(variances[0] == 9 && variances[1] == 9, "var");
}

static void long_sum(cubefold_device* device) {
  const int64_t count = 1 << 22;
  float* x = calloc(count, sizeof(float));
  expect(x != NULL, "calloc");
  x[0] = 1e8F, x[1] = 1, x[count - 1] = -1e8F;
  cubefold_parameters* parameters = new_parameters();
  parameters->reproducible = 1;

  float sum;
  const cubefold_tensor output = {&sum, CUBEFOLD_F32, 0, NULL, NULL};
  reduce(device, "sum", parameters, new_options(), (cubefold_tensor){x, CUBEFOLD_F32, 1, &count, NULL},
         &output);
  expect(sum == 1, "the reproducible sum");
  free(x);
}

static void prepared_max_of_nothing(cubefold_device* device) {
  cubefold_options* options = new_options();
  options->output_type = CUBEFOLD_F64;
  options->identity_if_empty = 1;
  const int64_t none = 0;
  const cubefold_tensor input = {NULL, CUBEFOLD_F32, 1, &none, NULL};
  cubefold_operation* max;
  cubefold_reduction* reduction;
  cubefold_tensor output;
  check(cubefold_operation_find("max", NULL, &max));
  check(cubefold_reduction_prepare(device, max, &input, 1, NULL, 0, options, &reduction));
  check(cubefold_reduction_output(reduction, 0, &output));
  expect(output.type == CUBEFOLD_F64 && output.rank == 1 && output.shape[0] == 1, "the prepared output");
  cubefold_reduction_destroy(reduction);
  cubefold_operation_destroy(max);
  free(options);
}

int main(void) {
  static Calls calls;
  cubefold_device* device = open_hosted(&calls);
  smallest_of_columns(device);
  variance_of_segments(device);
  long_sum(device);
  prepared_max_of_nothing(device);
  expect(calls.allocations > 0 && calls.tasks > 1, "the calls of the host's functions");
  return 0;
}

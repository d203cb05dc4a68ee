// The maximum of each row and its index, through the C interface.
#include <cubefold/c/cubefold.h>

#include <stdio.h>
#include <stdlib.h>

static void check(cubefold_status status) {
  if (status == CUBEFOLD_OK) return;
  fprintf(stderr, "%s\n", cubefold_last_error());
  exit(1);
}

int main(void) {
  const float rows[2][3] = {{1, 7, 3}, {9, 4, 9}};
  float maxima[2];
  int64_t indices[2];

  cubefold_device* device;
  void *x, *y, *where;
  check(cubefold_device_open(NULL, NULL, &device));
  check(cubefold_allocate(device, sizeof rows, &x));
  check(cubefold_allocate(device, sizeof maxima, &y));
  check(cubefold_allocate(device, sizeof indices, &where));
  check(cubefold_upload(device, x, rows, sizeof rows, NULL));

  cubefold_operation* max;
  const cubefold_parameters parameters = {.size = sizeof parameters, .with_indices = 1};
  check(cubefold_operation_find("max", &parameters, &max));

  const int64_t shape[] = {2, 3};
  const int32_t axis = 1;
  const cubefold_tensor input = {x, CUBEFOLD_F32, 2, shape, NULL};
  const cubefold_tensor outputs[] = {{y, CUBEFOLD_F32, 1, shape, NULL},
                                     {where, CUBEFOLD_I64, 1, shape, NULL}};
  const cubefold_options options = {.size = sizeof options, .axes = &axis, .axis_count = 1};
  check(cubefold_reduce(device, max, &input, 1, outputs, 2, &options, NULL));

  check(cubefold_download(device, maxima, y, sizeof maxima, NULL));
  check(cubefold_download(device, indices, where, sizeof indices, NULL));
  printf("on %s: %g at %d, %g at %d\n", cubefold_device_name(device), maxima[0], (int)indices[0], maxima[1],
         (int)indices[1]);

  cubefold_operation_destroy(max);
  cubefold_release(device, x);
  cubefold_release(device, y);
  cubefold_release(device, where);
  return maxima[0] == 7 && indices[0] == 1 && maxima[1] == 9 && indices[1] == 0 ? 0 : 1;
}

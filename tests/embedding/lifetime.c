// A host that loads the library by itself, closes it, and still reduces as the process ends.
#include <cubefold/c/cubefold.h>

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CALL(function) ((__typeof__(&(function)))dlsym(library, #function))

static void require(int holds, const char* otherwise) {
  if (holds) return;
  fprintf(stderr, "%s\n", otherwise);
  _exit(1);
}

/// Each operation has a kernel to compile. Of one element, each gives that element.
static void* reduce_by(void* name) {
  void* library = dlopen(CUBEFOLD_LIBRARY, RTLD_NOW);
  require(library != NULL, "the library does not load");
  cubefold_device* cpu = NULL;
  cubefold_operation* operation = NULL;
  float x = 3, y = 0;
  const cubefold_tensor input = {&x, CUBEFOLD_F32, 0, NULL, NULL}, output = {&y, CUBEFOLD_F32, 0, NULL, NULL};
  require(CALL(cubefold_device_open)("cpu", NULL, &cpu) == CUBEFOLD_OK &&
              CALL(cubefold_operation_find)(name, NULL, &operation) == CUBEFOLD_OK &&
              CALL(cubefold_reduce)(cpu, operation, &input, 1, &output, 1, NULL, NULL) == CUBEFOLD_OK,
          CALL(cubefold_last_error)());
  require(y == x, "the result is wrong");
  CALL(cubefold_operation_destroy)(operation);
  return library;
}

static void at_the_end(void) { reduce_by("max"); }

int main(void) {
  atexit(at_the_end);  // first, so that it runs after whatever the library registers
  // A thread that has called the library would keep it loaded, until it ends.
  pthread_t thread;
  void* library = NULL;
  pthread_create(&thread, NULL, reduce_by, "sum");
  pthread_join(thread, &library);
  dlclose(library);
  require(dlopen(CUBEFOLD_LIBRARY, RTLD_NOW | RTLD_NOLOAD) != NULL, "the library was unloaded");
  return 0;
}

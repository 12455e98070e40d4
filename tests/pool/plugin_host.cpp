// Loads a library that uses weft, calls it from two threads, unloads it and exits, all while weft's threads live.

#include <dlfcn.h>

#include <cstdio>
#include <future>

int main(int count, char** arguments) {
  if (count != 2) return 2;
  for (int round = 0; round != 3; ++round) {
    void* const plugin = dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL);
    if (plugin == nullptr) {
      std::puts(dlerror());  // NOLINT(concurrency-mt-unsafe): no other thread loads libraries
      return 1;
    }
    auto* const sum_below = reinterpret_cast<long (*)(long)>(dlsym(plugin, "sum_below"));
    auto elsewhere = std::async(std::launch::async, sum_below, 1000);
    if (sum_below(1'000'000) != 499'999'500'000 || elsewhere.get() != 499'500 || dlclose(plugin) != 0) return 1;
  }
}

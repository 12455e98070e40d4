// Wakes that thread after unloading the plug-in.

#include <dlfcn.h>

#include <weft/tasks.hpp>

#include <latch>

int main() {
  void* const plugin = dlopen("./plugin.so", RTLD_NOW);
  if (plugin == nullptr) return 1;
  reinterpret_cast<void (*)()>(dlsym(plugin, "wait_on_another_thread"))();
  dlclose(plugin);
  std::latch started(1);
  return weft::run_main([&](weft::fiber& /*root*/) {
    weft::spawn([&](weft::fiber& /*f*/) { started.count_down(); });
    started.wait();
  });
}

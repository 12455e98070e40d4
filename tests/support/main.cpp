#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#endif

#include <string_view>

#include "child_process.hpp"

int main(int count, char** arguments) {
  if (count == 3 && arguments[1] == weft::test::child_flag) return weft::test::child_program::run(arguments[2]);
  return Catch::Session().run(count, arguments);
}

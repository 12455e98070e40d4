# A user's project. It names nothing but weft.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(WEFT_URL)
  include(FetchContent)
  FetchContent_Declare(weft GIT_REPOSITORY ${WEFT_URL} GIT_TAG ${WEFT_COMMIT})
  FetchContent_MakeAvailable(weft)
else()
  find_package(weft 0.1 REQUIRED)
endif()

foreach(program IN ITEMS tutorial asio)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE weft::weft)
endforeach()

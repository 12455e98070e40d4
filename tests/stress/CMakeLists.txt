set(workloads audit.cpp channel_steps.cpp echo_traffic.cpp random_program.cpp service.cpp service_children.cpp
              task_steps.cpp)
add_library(weft_workloads STATIC ${workloads})
target_link_libraries(weft_workloads PUBLIC weft::weft)
target_compile_options(weft_workloads PUBLIC -O1 -g1)
weft_enable_warnings(weft_workloads)

weft_add_tests(stress SOURCES random_program_test.cpp USES weft_workloads)
# A sanitizer replaces the same functions as this test does.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  weft_add_tests(shortage SOURCES shortage_test.cpp USES weft_workloads ${CMAKE_DL_LIBS})
endif()

add_executable(weft_stress host.cpp main.cpp)
target_include_directories(weft_stress PRIVATE ..)
target_link_libraries(weft_stress PRIVATE weft_workloads)
weft_enable_warnings(weft_stress)

# The same program as a user would sanitize it, without the library. These are built only on request.
foreach(sanitizer address thread)
  add_executable(weft_stress_${sanitizer} EXCLUDE_FROM_ALL host.cpp main.cpp ${workloads})
  target_include_directories(weft_stress_${sanitizer} PRIVATE ..)
  target_link_libraries(weft_stress_${sanitizer} PRIVATE weft::weft -fsanitize=${sanitizer})
  target_compile_options(weft_stress_${sanitizer} PRIVATE -O1 -g1 -fsanitize=${sanitizer})
  set_target_properties(weft_stress_${sanitizer} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endforeach()

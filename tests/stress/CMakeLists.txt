add_library(weft_workloads STATIC audit.cpp channel_steps.cpp echo_traffic.cpp random_program.cpp task_steps.cpp)
target_link_libraries(weft_workloads PUBLIC weft::weft)
target_compile_options(weft_workloads PUBLIC -O1 -g1)
weft_enable_warnings(weft_workloads)

weft_add_tests(stress SOURCES random_program_test.cpp USES weft_workloads)

add_executable(weft_stress host.cpp main.cpp)
target_include_directories(weft_stress PRIVATE ..)
target_link_libraries(weft_stress PRIVATE weft_workloads)
weft_enable_warnings(weft_stress)

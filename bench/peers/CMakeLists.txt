# The peers. One whose toolchain is missing is left out, and bench/run says so beside each of its rows.

weft_add_bench(serial cpp/serial.cpp)
weft_add_bench(boost_sort cpp/boost_sort.cpp)
weft_add_bench(onetbb cpp/onetbb.cpp USES TBB::tbb)
weft_add_bench(boost_fiber cpp/boost_fiber.cpp USES Boost::fiber Boost::context)
weft_add_bench(asio cpp/asio.cpp)

# The stable sorts of Boost and of libstdc++ 12 call std::get_temporary_buffer.
set_source_files_properties(cpp/serial.cpp cpp/boost_sort.cpp PROPERTIES COMPILE_OPTIONS -Wno-deprecated-declarations)

set(peer_versions "")

# Adds the first version number that the command prints to peer_versions.
function(weft_note_version name)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE text)
  string(REGEX MATCH "[0-9]+(\\.[0-9]+)*" version "${text}")
  set(peer_versions "${peer_versions}${name} = ${version}\n" PARENT_SCOPE)
endfunction()

# weft_add_foreign_bench(<name> <arguments of add_custom_command>...), whose OUTPUT comes first.
function(weft_add_foreign_bench name keyword output)
  add_custom_command(${keyword} ${output} ${ARGN} VERBATIM)
  add_custom_target(weft_bench_build_${name} DEPENDS ${output})
  add_dependencies(weft_bench_all weft_bench_build_${name})
endfunction()

find_package(OpenMP QUIET COMPONENTS CXX)
if(OpenMP_CXX_FOUND)
  weft_add_bench(openmp cpp/openmp.cpp USES OpenMP::OpenMP_CXX)
else()
  message(STATUS "Benchmarks skip OpenMP: the compiler has no runtime for it")
endif()

find_package(Taskflow 4 QUIET CONFIG)
if(Taskflow_FOUND)
  weft_add_bench(taskflow cpp/taskflow.cpp USES Taskflow::Taskflow)
  string(APPEND peer_versions "Taskflow = ${Taskflow_VERSION}\n")
else()
  message(STATUS "Benchmarks skip Taskflow: version 4 is not on CMAKE_PREFIX_PATH")
endif()

find_program(WEFT_CARGO cargo)
set(WEFT_CRATES /usr/share/cargo/registry CACHE PATH "A directory of unpacked crates that holds Rayon and Tokio")
file(GLOB crates RELATIVE ${WEFT_CRATES} ${WEFT_CRATES}/rayon-1.* ${WEFT_CRATES}/tokio-1.*)
if(WEFT_CARGO AND crates MATCHES "rayon-([^;]+);tokio-([^;]+)")
  string(APPEND peer_versions "Rayon = ${CMAKE_MATCH_1}\nTokio = ${CMAKE_MATCH_2}\n")
  weft_note_version(Rust ${WEFT_CARGO} --version)
  file(GLOB sources rust/Cargo.toml rust/src/*.rs)
  # Cargo writes its lock file beside the manifest, so it works on a copy.
  weft_add_foreign_bench(rust
    OUTPUT ${programs_dir}/weft_bench_rayon ${programs_dir}/weft_bench_tokio
    COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR}/rust rust
    COMMAND ${WEFT_CARGO} build --quiet --release --offline --manifest-path rust/Cargo.toml --target-dir rust/target
            --config "source.crates-io.replace-with='installed'" --config "source.installed.directory='${WEFT_CRATES}'"
    COMMAND ${CMAKE_COMMAND} -E copy rust/target/release/rayon ${programs_dir}/weft_bench_rayon
    COMMAND ${CMAKE_COMMAND} -E copy rust/target/release/tokio ${programs_dir}/weft_bench_tokio
    DEPENDS ${sources})
else()
  message(STATUS "Benchmarks skip Rayon and Tokio: they need cargo, librust-rayon-dev and librust-tokio-dev")
endif()

find_program(WEFT_GO go)
if(WEFT_GO)
  weft_note_version(Go ${WEFT_GO} version)
  file(GLOB sources go/*.go)
  weft_add_foreign_bench(go
    OUTPUT ${programs_dir}/weft_bench_go
    COMMAND ${CMAKE_COMMAND} -E env CGO_ENABLED=0 ${WEFT_GO} build -o ${programs_dir}/weft_bench_go ${sources}
    DEPENDS ${sources})
else()
  message(STATUS "Benchmarks skip Go: go is not on PATH")
endif()

find_program(WEFT_ERL erl)
if(WEFT_ERL)
  weft_note_version(Erlang/OTP ${WEFT_ERL} -noshell -eval "io:put_chars(erlang:system_info(otp_release)), halt().")
  weft_add_foreign_bench(erlang
    OUTPUT ${programs_dir}/otp_peer.beam
    COMMAND ${WEFT_ERL} -compile ${CMAKE_CURRENT_SOURCE_DIR}/erlang/otp_peer.erl
    WORKING_DIRECTORY ${programs_dir}
    DEPENDS erlang/otp_peer.erl)
else()
  message(STATUS "Benchmarks skip Erlang/OTP: erl is not on PATH")
endif()

set(peer_versions "${peer_versions}" PARENT_SCOPE)

pkg_check_modules(TESTING REQUIRED IMPORTED_TARGET cmocka)

file(GLOB test_sources CONFIGURE_DEPENDS main.c support/*.c engine/*.c formats/*.c app/*.c)
add_executable(kloupe_tests ${test_sources})
target_link_libraries(kloupe_tests PRIVATE app PkgConfig::TESTING)
target_compile_definitions(kloupe_tests PRIVATE KLOUPE_SOURCE="${PROJECT_SOURCE_DIR}")
if(WITH_CUDA)
    target_sources(kloupe_tests PRIVATE gpu/rounding.cu)
    set_source_files_properties(engine/precision_test.c PROPERTIES COMPILE_DEFINITIONS KL_HAS_CUDA)
endif()

# The preset "portable" gives its program another name, so that both of test-gpu's programs can share a folder.
set(KLOUPE_TESTS_NAME kloupe_tests CACHE STRING "The test program's file name")
set_target_properties(kloupe_tests PROPERTIES OUTPUT_NAME ${KLOUPE_TESTS_NAME})

# One suite runs on every back end. A variant that this machine cannot run exits with 77.
foreach(variant cpu cpu-uneven-blocks cpu-second-isa cpu-third-isa gpu gpu-uneven-blocks gpu-48k-shared gpu-capped gpu-rounded-rows)
    add_test(NAME engine.${variant} COMMAND kloupe_tests engine ${variant})
    set_tests_properties(engine.${variant} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
add_test(NAME formats COMMAND kloupe_tests formats)
add_test(NAME app COMMAND kloupe_tests app)

if(KLOUPE_SANITIZE MATCHES "address")
    add_executable(redzones sanitizer/redzones.c)
    target_link_libraries(redzones PRIVATE app PkgConfig::TESTING)
    add_test(NAME redzones COMMAND redzones)
endif()

# It links libgomp dynamically, so that only kloupe's own allocations are wrapped.
add_executable(allocations sanitizer/allocations.c support/support.c)
target_link_libraries(allocations PRIVATE commands OpenMP::OpenMP_C PkgConfig::TESTING)
target_link_options(allocations PRIVATE
    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=posix_memalign,--wrap=strdup)
add_test(NAME allocations COMMAND allocations)

add_executable(failing_gpu driver/failing_gpu.c support/support.c)
target_link_libraries(failing_gpu PRIVATE commands OpenMP::OpenMP_C PkgConfig::TESTING)
target_link_options(failing_gpu PRIVATE LINKER:--wrap=kl_gpu_possible,--wrap=kl_gpu_open,--wrap=kl_gpu_read)
add_test(NAME failing_gpu COMMAND failing_gpu)

file(GLOB program_tests CONFIGURE_DEPENDS program/*_test.sh)
foreach(script ${program_tests})
    get_filename_component(name ${script} NAME_WE)
    string(REPLACE "_test" "" name ${name})
    add_test(NAME program.${name} COMMAND bash ${script} $<TARGET_FILE:kloupe>)
endforeach()

# ./run test puts a Python with pytest and the other programs' libraries first on the PATH.
set(programs KLOUPE=$<TARGET_FILE:kloupe> KLOUPE_SANITIZE=${KLOUPE_SANITIZE})
if(TARGET kloupe-mpi)
    list(APPEND programs KLOUPE_MPI=$<TARGET_FILE:kloupe-mpi>)
endif()
if(TARGET octave_mex)
    list(APPEND programs KLOUPE_MEX=${PROJECT_BINARY_DIR}/mex)
endif()
file(GLOB interop_tests CONFIGURE_DEPENDS interop/*_test.py)
foreach(script ${interop_tests})
    string(REGEX REPLACE ".*/(.*)_test.py" "interop.\\1" name ${script})
    add_test(NAME ${name} COMMAND python3 -m pytest -q -p no:cacheprovider --disable-warnings ${script})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${programs}")
endforeach()
set_tests_properties(interop.scale PROPERTIES COST 100) # the longest, so it starts first

if(TARGET kloupe_shared AND NOT CMAKE_CROSSCOMPILING)
    add_test(NAME python COMMAND python3 -m pytest -q -p no:cacheprovider --disable-warnings ${CMAKE_CURRENT_SOURCE_DIR}/python)
    set_tests_properties(python PROPERTIES ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
endif()

find_program(OCTAVE octave-cli)
if(TARGET octave_mex AND OCTAVE)
    add_test(NAME mex COMMAND ${OCTAVE} --norc --no-history --path ${PROJECT_BINARY_DIR}/mex --path ${CMAKE_CURRENT_SOURCE_DIR}/mex
        --eval "[passed, run] = test('mex_test', 'quiet', stdout); exit(run == 0 || passed < run)")
endif()

# Each folder of seeds has a target: the source of its name, or else files.c on the format of its name.
if(KLOUPE_SANITIZE MATCHES "fuzzer")
    add_custom_target(fuzzers)
    file(GLOB parsers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/seeds fuzz/seeds/*)
    foreach(parser ${parsers})
        if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/${parser}.c)
            add_executable(fuzz_${parser} fuzz/${parser}.c fuzz/loading.c)
        else()
            string(TOUPPER KL_${parser} format)
            add_executable(fuzz_${parser} fuzz/files.c fuzz/loading.c)
            target_compile_definitions(fuzz_${parser} PRIVATE FUZZED=${format})
        endif()
        target_link_libraries(fuzz_${parser} PRIVATE app -fsanitize=fuzzer)
        add_dependencies(fuzzers fuzz_${parser})
    endforeach()
else()
    file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*.c)
    add_library(only_linted OBJECT EXCLUDE_FROM_ALL ${fuzz_sources} sanitizer/redzones.c driver/libcuda.c)
    target_link_libraries(only_linted PRIVATE core)
    target_compile_definitions(only_linted PRIVATE FUZZED=KL_CSV)
    target_sources(only_linted PRIVATE ../sample_data/library/choose_k.c install/load_parquet.c)
    target_include_directories(only_linted PRIVATE ../engine)
endif()

if(WITH_CUDA)
    add_library(bench_peers SHARED EXCLUDE_FROM_ALL bench/peers.cu)
    set_target_properties(bench_peers PROPERTIES CUDA_VISIBILITY_PRESET default)
endif()

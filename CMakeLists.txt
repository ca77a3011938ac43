cmake_minimum_required(VERSION 3.22)
file(STRINGS engine/kloupe.h version REGEX "define KL_VERSION")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(kloupe VERSION ${version} DESCRIPTION "Counts, clusters and compares data, on a GPU or without one" LANGUAGES C)
include(GNUInstallDirs)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME main)

option(KLOUPE_CUDA "Build the CUDA back end, if nvcc is found" ON)
option(KLOUPE_LOCAL_CARDS "Unless architectures are given, compile CUDA only for this machine's cards" OFF)
option(KLOUPE_AVX "On x86-64, also build the CPU's passes for AVX2 and AVX-512" ON)
option(KLOUPE_TESTS "Build the tests" ON)
option(KLOUPE_WERROR "Treat warnings as errors" OFF)
set(KLOUPE_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)

if(KLOUPE_CUDA)
    include(kernels/cuda/toolkit.cmake)
endif()
if(WITH_CUDA)
    set(CMAKE_CUDA_STANDARD 17)
    set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
    enable_language(CXX CUDA)
    # Hopper's own matrix instructions need the target 90a, whose PTX no later card takes.
    list(TRANSFORM CMAKE_CUDA_ARCHITECTURES REPLACE "^90-real$" "90a-real")
    list(TRANSFORM CMAKE_CUDA_ARCHITECTURES REPLACE "^90$" "90a-real;90-virtual")
    message(STATUS "kloupe: building with CUDA ${CMAKE_CUDA_COMPILER_VERSION}, for ${CMAKE_CUDA_ARCHITECTURES}")
elseif(KLOUPE_CUDA)
    message(STATUS "kloupe: building for the CPU only, since no nvcc of CUDA 12 or later was found")
else()
    message(STATUS "kloupe: building for the CPU only")
endif()

find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)
include(app/package/libraries.cmake)

# Every device must round alike, so no compiler may fuse a multiplication with an addition on its own.
include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE)
add_compile_options(
    "$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wconversion;-Wshadow;-ffp-contract=off;-fno-math-errno;-fno-trapping-math>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-fmad=false;-Xcompiler=-Wall,-Wextra,-Wconversion,-ffp-contract=off>"
    $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-fno-gnu-unique>) # or objcopy could not make CUB's statics local
if(KLOUPE_WERROR)
    add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Werror>" "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings;-Xcompiler=-Werror>")
endif()
if(KLOUPE_SANITIZE)
    add_compile_options("$<$<COMPILE_LANGUAGE:C>:-fsanitize=${KLOUPE_SANITIZE};-fno-sanitize-recover=all;-fno-omit-frame-pointer>")
    add_compile_options($<$<COMPILE_LANG_AND_ID:C,Clang>:-Wno-pass-failed>) # checked loops do not vectorise
    add_link_options(-fsanitize=${KLOUPE_SANITIZE})
endif()

# All that lies below app/.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS engine/*.c formats/*.c)
add_library(core STATIC ${core_sources})
target_link_libraries(core PUBLIC Threads::Threads PkgConfig::HDF5 PkgConfig::FORMATS m ${CMAKE_DL_LIBS})
target_compile_options(core PUBLIC $<TARGET_PROPERTY:OpenMP::OpenMP_C,INTERFACE_COMPILE_OPTIONS>)
add_subdirectory(kernels)
add_subdirectory(app)
add_subdirectory(formats/arrow/module)

if(KLOUPE_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()

# The command layer, which every front end runs through. With `core` it makes libkloupe.
file(GLOB command_sources CONFIGURE_DEPENDS api/*.c commands/*.c render/*.c shell/*.c)
add_library(commands STATIC ${command_sources})
target_link_libraries(commands PUBLIC core)
if(NOT KLOUPE_SANITIZE)
    add_subdirectory(api)
    add_subdirectory(python)
endif()
if(SKBUILD) # pip wants the library alone
    return()
endif()

# The rest of the program but main, so that tests can call it.
file(GLOB app_sources CONFIGURE_DEPENDS *.c tui/*.c)
list(FILTER app_sources EXCLUDE REGEX "/main\\.c$")
add_library(app STATIC ${app_sources})

# See shorten_spinning in program.c.
string(REGEX REPLACE "\\.so$" ".a" static_gomp "${OpenMP_gomp_LIBRARY}")
target_link_libraries(app PUBLIC commands PkgConfig::TERMINAL)
if(EXISTS "${static_gomp}")
    target_link_libraries(app PUBLIC ${static_gomp})
else()
    target_link_libraries(app PUBLIC OpenMP::OpenMP_C)
endif()

set(samples ${CMAKE_INSTALL_DATADIR}/kloupe/sample_data)
file(RELATIVE_PATH samples_from_program ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/kloupe/sample_data)
set_source_files_properties(samples.c PROPERTIES COMPILE_DEFINITIONS SAMPLES_FROM_PROGRAM="${samples_from_program}")
if(NOT PROJECT_BINARY_DIR STREQUAL PROJECT_SOURCE_DIR)
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/sample_data ${PROJECT_BINARY_DIR}/sample_data SYMBOLIC)
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_executable(kloupe main.c)
target_link_libraries(kloupe PRIVATE app)
add_custom_target(product) # all that is installed
add_dependencies(product kloupe)

# Debian's mpicc can be installed without its headers, as Octave leaves it, and FindMPI then fails outright.
find_program(mpicc NAMES ${MPI_C_COMPILER} mpicc HINTS ${MPI_HOME} ENV MPI_HOME PATH_SUFFIXES bin NO_CACHE)
if(mpicc)
    execute_process(COMMAND ${mpicc} -E -include mpi.h -x c /dev/null
                    RESULT_VARIABLE lacks_headers OUTPUT_QUIET ERROR_QUIET)
endif()
if(NOT lacks_headers)
    find_package(MPI QUIET COMPONENTS C)
endif()
if(MPI_C_FOUND)
    add_executable(kloupe-mpi mpi/main.c)
    target_link_libraries(kloupe-mpi PRIVATE app MPI::MPI_C)
    add_dependencies(product kloupe-mpi)
else()
    message(STATUS "kloupe: not building kloupe-mpi, since no MPI with headers was found")
endif()

if(TARGET kloupe_static)
    include(package/install.cmake)
    if(NOT CMAKE_CROSSCOMPILING)
        add_subdirectory(mex)
    endif()
endif()

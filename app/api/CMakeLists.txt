# libkloupe, shared and static. Both hold one object: what kloupe.h's functions reach, with the CUDA runtime, in which
# every other symbol is local. So neither can clash with a caller's own CUDA, and a caller needs no toolkit.
set(header ${PROJECT_SOURCE_DIR}/engine/kloupe.h)
file(STRINGS ${header} declarations REGEX "^[a-z].*[ *]kl_[a-z_]+\\(")
string(REGEX MATCHALL "kl_[a-z_]+\\(" functions "${declarations}")
list(TRANSFORM functions REPLACE "\\(" "")
list(TRANSFORM functions PREPEND --undefined= OUTPUT_VARIABLE wanted)
list(TRANSFORM functions PREPEND --keep-global-symbol= OUTPUT_VARIABLE kept)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})

set(needs ${OpenMP_C_LIB_NAMES} m)
if(WITH_CUDA)
    set(runtime ${CUDA_RUNTIME})
    list(APPEND needs stdc++ dl rt)
endif()
list(TRANSFORM needs PREPEND -l)
list(PREPEND needs ${HDF5_LDFLAGS} ${FORMATS_LDFLAGS})
list(REMOVE_DUPLICATES needs)
add_custom_command(OUTPUT kloupe.o DEPENDS commands core VERBATIM
    COMMAND ${CMAKE_LINKER} -r -d --force-group-allocation ${wanted} -o kloupe.o
            $<TARGET_FILE:commands> $<TARGET_FILE:core> ${runtime}
    COMMAND ${CMAKE_OBJCOPY} ${kept} kloupe.o)

set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_library(kloupe_static STATIC kloupe.o)
add_library(kloupe_shared SHARED kloupe.o)
add_dependencies(kloupe_shared kloupe_static) # or both would make the object at once
set_target_properties(kloupe_static kloupe_shared PROPERTIES OUTPUT_NAME kloupe LINKER_LANGUAGE C)
set_target_properties(kloupe_shared PROPERTIES EXPORT_NAME kloupe VERSION ${PROJECT_VERSION} SOVERSION 0)
target_link_libraries(kloupe_static INTERFACE ${needs})
# A program that links the static library finds libkloupe-arrow.so by its run path.
target_link_options(kloupe_static INTERFACE "$<INSTALL_INTERFACE:LINKER:-rpath,$<INSTALL_PREFIX>/${CMAKE_INSTALL_LIBDIR}>")
target_link_libraries(kloupe_shared PRIVATE OpenMP::OpenMP_C ${needs})
target_link_options(kloupe_shared PRIVATE -Wl,--no-undefined,-z,nodelete) # OpenMP's threads outlive a dlclose

if(SKBUILD)
    return()
endif()
install(TARGETS kloupe_shared kloupe_static EXPORT kloupe INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES ${header} TYPE INCLUDE)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(kloupe-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT kloupe NAMESPACE kloupe:: FILE kloupe-config.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/kloupe)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/kloupe-config-version.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/kloupe)

list(JOIN needs " " private_libraries)
file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(kloupe.pc.in kloupe.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/kloupe.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# libkloupe-arrow.so, on the system's Apache Arrow, or else on the one in Python's package pyarrow.
option(KLOUPE_ARROW "Build the module for Parquet and Feather, if Apache Arrow is found" ON)
set(KLOUPE_PYARROW "" CACHE PATH "The folder of Python's package pyarrow, whose Arrow is then used")

# formats/arrow/loader.c looks for the module beside the program or library, and then in this folder.
file(RELATIVE_PATH libraries_from_program ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_source_files_properties(../loader.c TARGET_DIRECTORY core
    PROPERTIES COMPILE_DEFINITIONS LIBRARIES_FROM_PROGRAM="${libraries_from_program}")

if(NOT KLOUPE_ARROW OR CMAKE_CROSSCOMPILING OR KLOUPE_SANITIZE MATCHES "thread|fuzzer")
    return()
endif()

if(NOT Python_EXECUTABLE) # pip names its own
    set(Python_EXECUTABLE python3)
endif()
if(NOT EXISTS "${KLOUPE_PYARROW}")
    pkg_check_modules(ARROW QUIET IMPORTED_TARGET parquet>=21 arrow>=21)
    set(wheel "")
    if(NOT ARROW_FOUND)
        execute_process(COMMAND ${Python_EXECUTABLE} -c "import importlib.util as u; print(*u.find_spec('pyarrow').submodule_search_locations)"
                        OUTPUT_VARIABLE wheel OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    endif()
    set_property(CACHE KLOUPE_PYARROW PROPERTY VALUE "${wheel}")
endif()
file(GLOB wheel_libraries CONFIGURE_DEPENDS ${KLOUPE_PYARROW}/libparquet.so.* ${KLOUPE_PYARROW}/libarrow.so.*)
list(FILTER wheel_libraries INCLUDE REGEX "\\.so\\.(2[1-9]|[3-9][0-9])[0-9][0-9]$") # 2100 is version 21.0
if(NOT wheel_libraries AND NOT ARROW_FOUND)
    message(STATUS "kloupe: not building the module for Parquet and Feather, since no Apache Arrow or pyarrow of version 21 or later was found")
    set_property(CACHE KLOUPE_PYARROW PROPERTY VALUE "")
    return()
endif()

# Arrow does all the work, so the module is not optimised. Its flags are then the same in every build, for ccache.
enable_language(CXX)
set(CMAKE_CXX_FLAGS_RELEASE "")
set(CMAKE_CXX_FLAGS_DEBUG "")
add_library(kloupe-arrow MODULE module.cpp)
set_target_properties(kloupe-arrow PROPERTIES CXX_STANDARD 20 CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_options(kloupe-arrow PRIVATE -Wall -Wextra -Wshadow $<$<BOOL:${KLOUPE_WERROR}>:-Werror>)
target_link_libraries(kloupe-arrow PRIVATE Threads::Threads)
if(TARGET kloupe)
    add_dependencies(kloupe kloupe-arrow)
endif()
install(TARGETS kloupe-arrow DESTINATION ${CMAKE_INSTALL_LIBDIR})

if(wheel_libraries)
    target_include_directories(kloupe-arrow SYSTEM PRIVATE ${KLOUPE_PYARROW}/include)
    target_link_libraries(kloupe-arrow PRIVATE ${wheel_libraries})
    set_target_properties(kloupe-arrow PROPERTIES INSTALL_RPATH $ORIGIN/kloupe)
    file(GLOB licences ${KLOUPE_PYARROW}-*.dist-info/licenses/* ${KLOUPE_PYARROW}-*.dist-info/*E.txt)
    install(FILES ${wheel_libraries} DESTINATION ${CMAKE_INSTALL_LIBDIR}/kloupe)
    install(FILES ${licences} DESTINATION ${CMAKE_INSTALL_DOCDIR}/arrow)
else()
    target_link_libraries(kloupe-arrow PRIVATE PkgConfig::ARROW)
endif()

# The MEX gateway holds libkloupe, and so looks for the module beside itself.
if(TARGET mex)
    file(CREATE_LINK ../../libkloupe-arrow.so ${PROJECT_BINARY_DIR}/mex/private/libkloupe-arrow.so SYMBOLIC)
    add_dependencies(mex kloupe-arrow)
endif()

# AddressSanitizer can pass on C++ exceptions only if their library is there from the start.
if(KLOUPE_SANITIZE)
    target_link_libraries(core PUBLIC -Wl,--push-state,--no-as-needed,-lstdc++,--pop-state)
endif()

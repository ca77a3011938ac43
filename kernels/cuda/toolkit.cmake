# Finds nvcc, and chooses the architectures to compile for. Sets WITH_CUDA if there is a toolkit that will do.

# Sets `result` to the CUDA architectures of this machine's cards. A card that nvcc does not know, or no card at all,
# gets PTX for sm_75, which every supported card can compile. CMake's own "native" fails in both cases.
function(find_local_architectures result)
    execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader OUTPUT_VARIABLE cards ERROR_QUIET)
    execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known)
    string(REPLACE "." "" cards "${cards}")
    string(REPLACE "\n" ";" cards "${cards}")
    foreach(card ${cards})
        if(card GREATER_EQUAL 75 AND known MATCHES "sm_${card}\n")
            list(APPEND found ${card}-real)
        else()
            list(APPEND found 75-virtual)
        endif()
    endforeach()
    if(NOT found)
        set(found 75-virtual)
    endif()
    list(REMOVE_DUPLICATES found)
    set(${result} ${found} PARENT_SCOPE)
endfunction()

# CMake's own check would bury nvcc's refusal in its log.
function(check_host_compiler nvcc version)
    if(CMAKE_CUDA_HOST_COMPILER)
        set(host -ccbin ${CMAKE_CUDA_HOST_COMPILER})
    elseif(NOT "$ENV{CUDAHOSTCXX}" STREQUAL "")
        set(host -ccbin $ENV{CUDAHOSTCXX})
    endif()
    separate_arguments(flags NATIVE_COMMAND "${CMAKE_CUDA_FLAGS} $ENV{CUDAFLAGS}")
    execute_process(COMMAND ${nvcc} ${host} ${flags} -E -x cu /dev/null OUTPUT_QUIET ERROR_VARIABLE complaint)
    if(complaint MATCHES "unsupported (GNU|clang) version[^\n]*supported|unsupported clang version[^\n.]*")
        message(FATAL_ERROR "kloupe: nvcc ${version} refuses this machine's C++ compiler: ${CMAKE_MATCH_0}. "
            "Install one that it takes and name it, as in CUDAHOSTCXX=g++-12, or name a newer nvcc in CUDACXX. "
            "To build for the CPU only, use PRESET=cpu, or -DKLOUPE_CUDA=OFF.")
    endif()
endfunction()

# Only a compiler that will do is cached, so one that is installed later is found.
if(CMAKE_CUDA_COMPILER)
    set(nvcc_name ${CMAKE_CUDA_COMPILER})
elseif(NOT "$ENV{CUDACXX}" STREQUAL "")
    set(nvcc_name $ENV{CUDACXX})
endif()
if(nvcc_name)
    find_program(nvcc ${nvcc_name} NO_CACHE)
    if(NOT nvcc)
        message(FATAL_ERROR "kloupe: the CUDA compiler ${nvcc_name} was asked for, and is not there.")
    endif()
else()
    find_program(nvcc nvcc PATHS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin NO_CACHE)
endif()
if(nvcc)
    execute_process(COMMAND ${nvcc} --version OUTPUT_VARIABLE nvcc_says)
    string(REGEX MATCH "release ([0-9]+\\.[0-9]+)" nvcc_says "${nvcc_says}")
    set(nvcc_version ${CMAKE_MATCH_1})
endif()
if(NOT nvcc_version VERSION_GREATER_EQUAL 12)
    return()
endif()

if(NOT EXISTS ${CMAKE_PLATFORM_INFO_DIR}/CMakeCUDACompiler.cmake)
    check_host_compiler(${nvcc} ${nvcc_version})
endif()
set(CMAKE_CUDA_COMPILER ${nvcc} CACHE FILEPATH "nvcc" FORCE)
set(WITH_CUDA ON)

if(CMAKE_CUDA_ARCHITECTURES)
    return()
elseif(NOT "$ENV{CUDAARCHS}" STREQUAL "") # which CMake itself reads only when a build folder is new
    set(CMAKE_CUDA_ARCHITECTURES $ENV{CUDAARCHS})
elseif(KLOUPE_LOCAL_CARDS)
    find_local_architectures(CMAKE_CUDA_ARCHITECTURES)
else()
    # Code for sm_80 also runs on sm_86 and sm_89, but not on Orin's sm_87, which is a Tegra. Any card that has no
    # code here compiles sm_90's PTX when kloupe first starts, which is slow.
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 87-real 90)
    if(nvcc_version VERSION_GREATER_EQUAL 12.8)
        list(APPEND CMAKE_CUDA_ARCHITECTURES 100-real 120-real) # Blackwell
    endif()
endif()

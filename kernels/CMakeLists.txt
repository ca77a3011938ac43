target_sources(core PRIVATE device.c cpu/runtime.c)

# The CPU's passes are compiled once for each instruction set. cpu/runtime.c chooses among them.
file(GLOB_RECURSE cpu_passes CONFIGURE_DEPENDS cpu/*.c)
list(FILTER cpu_passes EXCLUDE REGEX "/runtime\\.c$")

function(add_cpu_variant name)
    add_library(cpu_${name} OBJECT ${cpu_passes})
    target_compile_definitions(cpu_${name} PRIVATE KL_ISA=${name})
    target_compile_options(cpu_${name} PRIVATE ${ARGN})
    target_link_libraries(cpu_${name} PRIVATE OpenMP::OpenMP_C)
    target_sources(core PRIVATE $<TARGET_OBJECTS:cpu_${name}>)
endfunction()

add_cpu_variant(base)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND KLOUPE_AVX)
    target_compile_definitions(core PRIVATE KL_HAS_AVX)
    add_cpu_variant(avx2 -mavx2 -mfma -mbmi2 -mtune=haswell)
    add_cpu_variant(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mbmi2 -mprefer-vector-width=512)
endif()

if(WITH_CUDA)
    file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS cuda/*.cu)
    target_sources(core PRIVATE ${cuda_sources})
    find_library(CUDA_RUNTIME cudart_static HINTS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES} REQUIRED)
    target_link_libraries(core PUBLIC ${CUDA_RUNTIME} stdc++ rt)
else()
    target_sources(core PRIVATE no_cuda.c)
endif()

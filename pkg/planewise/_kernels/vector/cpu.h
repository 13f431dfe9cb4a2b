/* What this machine offers: instruction sets and threads. */
#pragma once

#if defined(__x86_64__)
#define HAS(feature) __builtin_cpu_supports(feature)
#define BASELINE_NAME "SSE4.2"
#define RUNS_BASELINE (HAS("ssse3") && HAS("sse4.2"))
#else
#define BASELINE_NAME "NEON"
#define RUNS_BASELINE 1
#endif

/* Every CPU with AVX2 has F16C, which older Clang cannot ask about. */
#if BUILT_AVX2
#define RUNS_AVX2 (HAS("avx2") && HAS("bmi2"))
#else
#define RUNS_AVX2 0
#endif

#if BUILT_AVX512
#define RUNS_AVX512 (HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl") && HAS("avx512vbmi"))
#else
#define RUNS_AVX512 0
#endif

/* Without OpenMP, prange is a plain loop and there is one thread. */
#ifdef _OPENMP
#include <omp.h>
#define HAS_OPENMP 1
#else
#define HAS_OPENMP 0
#define omp_get_max_threads() 1
#define omp_get_num_procs() 1
#endif

cc = meson.get_compiler('c')
fs = import('fs')

# Modules that are built once.
portable = [
  '_adapters/masked', '_api/cache', '_api/call',
  '_geometry/window',
  '_pad/job', '_pad/operation',
  '_pool/engine', '_pool/job', '_pool/operation', '_pool/reductions/recipe', '_pool/results', '_pool/tiles',
  '_runtime/arena', '_runtime/job', '_runtime/operation', '_runtime/threads',
  '_simd/cpu',
  '_unpool/operation',
]
# Python modules that are compiled as they are, since reading their many keywords is much of a small call.
compiled_python = ['_api/moving', '_api/pooling', '_api/statistics']
# Modules that use vectors are built for each instruction set, into a subfolder of that name. Slowest first.
vectorized = [
  '_pool/nhwc/direct', '_pool/nhwc/stencil', '_pool/nchw/shuffle', '_pool/nchw/deinterleave', '_pool/nhwc/van_herk',
  '_pool/nhwc/scan', '_pool/nchw/tree', '_pool/nchw/lane_scan', '_pool/nchw/lane_doubling', '_pool/nchw/doubling',
  '_pool/nchw/halving',
  '_pool/rank/selection', '_pool/nhwc/moving_sum', '_pool/nchw/search', '_pool/nchw/shifted', '_pool/rank/blocks',
  '_pool/rank/network', '_pool/rank/heaps', '_pool/rank/counting', '_pool/rank/insertion',
  '_pool/reductions/convert', '_pool/reductions/divisors', '_pool/reductions/epilogue', '_pool/choose',
  '_pad/borders', '_pad/sequential', '_runtime/transfer', '_unpool/dense', '_unpool/strided', '_unpool/tiled',
]

# The wheel must stay under 5 MB. These save an eighth of the code, at a price that some loops do not notice.
compact = cc.get_supported_arguments('-fno-split-paths', '-fno-thread-jumps', '-fno-aggressive-loop-optimizations')
compacted = ['_pool/nhwc/van_herk', '_pool/choose', '_unpool/dense']
seldom_run = ['_geometry/window', '_pad/operation', '_simd/cpu', '_unpool/operation']

avx2 = ['-mavx2', '-mf16c', '-mbmi2']
known_sets = {
  'x86_64': {
    'avx512': avx2 + ['-mavx512bw', '-mavx512dq', '-mavx512vl', '-mavx512vbmi'],
    'avx2': avx2,
    'baseline': ['-msse4.2'] + compact,
  },
  'aarch64': {'fp16': ['-march=armv8.2-a+fp16'], 'baseline': []},
}
instruction_sets = {}
foreach name, flags : known_sets[host_machine.cpu_family()]
  if name in get_option('instruction_sets')
    instruction_sets += {name: flags}
  endif
endforeach

configure_file(
  input: '_build.py.in',
  output: '_build.py',
  configuration: {'version': meson.project_version(), 'instruction_sets': ' '.join(instruction_sets.keys())},
  install: true,
  install_dir: py.get_install_dir() / 'planewise',
  install_tag: 'python-runtime',
)

listing = 'import pathlib; print(*(p for end in ("py", "pyi", "typed") for p in pathlib.Path().rglob("*." + end)))'
python_sources = run_command(
  py, '-c', 'import os, sys; os.chdir(sys.argv[1]); ' + listing, meson.current_source_dir(), check: true,
).stdout().split()
py.install_sources(python_sources, subdir: 'planewise', preserve_path: true)

# The include files that call each algorithm's loop for each kind of reduction.
loop_tables = custom_target(
  output: 'lanes.pxi',
  input: '_pool/reductions/table.py',
  command: [py, '-I', '@INPUT@', '@OUTDIR@'],
)

# Directives go here, as those in a .pyx header do not reach the inline functions of a .pxd.
cython = [
  meson.get_compiler('cython').cmd_array(), '-3', '--depfile',
  '-I', meson.project_source_root() / 'pkg', '-I', meson.current_build_dir(),
  '-X', 'boundscheck=False,wraparound=False,cdivision=True,cpow=True,auto_pickle=False,freethreading_compatible=True',
  '-X', 'annotation_typing=False',
]
c_args = [
  '-ffp-contract=off',  # a fused multiply-add would round ties differently
  '-fno-strict-aliasing',
  '-fno-tree-vectorize',  # it only merges scalar stores here, which then stall the loads after them
  '-Wno-unused-function',  # Cython declares conversions that nothing calls
  '-Wno-unused-label',
  '-DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION',
  '-DNPY_TARGET_VERSION=NPY_2_0_API_VERSION',
  '-isystem', run_command(py, '-c', 'import numpy; print(numpy.get_include())', check: true).stdout().strip(),
]

# GCC's `rep stos` takes longer to start than the C library takes to clear a small struct.
if cc.get_id() == 'gcc' and host_machine.cpu_family() == 'x86_64'
  c_args += '-mstringop-strategy=libcall'
  c_args += '-fno-schedule-insns2'  # these CPUs reorder instructions anyway, and plainer code compresses better
endif

# Constant arguments specialize the loops, so inlining must follow the source and not a heuristic.
inlining = ['-DCYTHON_INLINE=inline __attribute__((always_inline))']
if cc.get_id() == 'gcc'
  inlining += [
    '-Wno-maybe-uninitialized',  # a kind sets only the numbers that it uses, which GCC sees too late
    '-fno-inline-functions-called-once',
    '-fno-schedule-insns',  # on aarch64 it overlaps the lives of vectors, which then need copies
    '-fno-unswitch-loops',
    '-fno-split-loops',
    '--param=max-completely-peeled-insns=2000',
    '--param=ira-max-loops-num=1000',  # or registers are not allocated loop by loop
    # The vector operations go in last, once their types are known. That halves the build's time and memory.
    '-DINLINE_LATE',
    '-fno-early-inlining',
    '--param=max-inline-insns-single=400',
    '--param=max-inline-insns-auto=400',
    '-fno-ipa-cp-clone',
    '--param=large-function-growth=10000',
    '--param=inline-unit-growth=10000',
  ]
endif

# A profiler needs the symbols and the unwind tables, which `-Ddebug=true` keeps.
link_args = get_option('debug') ? [] : cc.get_supported_link_arguments('-s')
inlining += get_option('debug') ? [] : ['-fno-asynchronous-unwind-tables', '-fno-unwind-tables']

openmp = dependency('openmp', language: 'c', required: get_option('openmp'))
libm = cc.find_library('m', required: false)

translated = {}
foreach path : vectorized + portable + compiled_python
  translated += {
    path: custom_target(
      output: path.underscorify() + '.c',
      input: path + (path in compiled_python ? '.py' : '.pyx'),
      depfile: path.underscorify() + '.c.dep',
      depends: path in vectorized ? [loop_tables] : [],
      command: [cython, '-X', 'binding=' + (path in compiled_python).to_string('True', 'False'), '@INPUT@', '-o', '@OUTPUT@'],
    ),
  }
endforeach

foreach path : vectorized + portable + compiled_python
  tuning = path in vectorized ? inlining : ['-O2']
  tuning += path in compacted ? compact : []
  tuning += path in seldom_run ? ['-Os'] : []
  foreach name, flags : path in vectorized ? instruction_sets : {'': []}
    py.extension_module(
      fs.name(path),
      translated[path],
      build_subdir: 'modules' / fs.parent(path) / name,
      c_args: c_args + flags + tuning,
      link_args: link_args,
      dependencies: [libm] + (path in ['_runtime/job', '_runtime/threads'] ? [openmp] : []),
      subdir: 'planewise' / fs.parent(path) / name,
      install: true,
    )
  endforeach
endforeach

cc = meson.get_compiler('c')

numpy_include = run_command(py, '-c', 'import numpy; print(numpy.get_include())', check: true).stdout().strip()
openmp = dependency('openmp', language: 'c', required: get_option('openmp'))
libm = cc.find_library('m', required: false)

# Directives go here, as those in a .pyx header do not reach the inline functions of a .pxd.
cython_args = [
  '-3',
  '-I', meson.project_source_root() / 'pkg',
  '-X', 'boundscheck=False,wraparound=False,cdivision=True,cpow=True,auto_pickle=False',
]
c_args = [
  '-ffp-contract=off',  # a fused multiply-add would round ties differently
  '-fno-strict-aliasing',
  '-Wno-unused-function',  # Cython declares conversions that nothing calls
  '-Wno-unused-label',
  '-fno-tree-vectorize',  # it only merges scalar stores here, which then stall the loads after them
  '-DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION',
  '-DNPY_TARGET_VERSION=NPY_2_0_API_VERSION',
  '-isystem', numpy_include,
]
headers = include_directories('.')

# Constant arguments specialize the loops, so inlining must follow the source and not a heuristic.
inlining = ['-DCYTHON_INLINE=inline __attribute__((always_inline))']
if cc.get_id() == 'gcc'
  inlining += [
    '-fno-inline-functions-called-once',
    '-fno-unswitch-loops',
    '--param=max-completely-peeled-insns=1000',
    # The vector operations go in last, once their types are known. That halves the build's time and memory.
    '-DINLINE_LATE',
    '-fno-early-inlining',
    '--param=max-inline-insns-single=400',
    '--param=large-function-growth=10000',
    '--param=inline-unit-growth=10000',
  ]
endif

# The vector loops come first, as they take longest to compile.
instruction_sets = {}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mf16c', '-mbmi2']
  flags = {'avx2': avx2, 'avx512': avx2 + ['-mavx512bw', '-mavx512dq', '-mavx512vl', '-mavx512vbmi']}
  foreach name : get_option('instruction_sets')
    instruction_sets += {name: flags[name]}
    c_args += '-DBUILT_@0@=1'.format(name.to_upper())
  endforeach
endif
instruction_sets += {'baseline': host_machine.cpu_family() == 'x86_64' ? ['-msse4.2'] : []}

foreach name, flags : instruction_sets
  py.extension_module(
    name,
    'loops/table.pyx',
    cython_args: cython_args + ['--module-name', 'planewise._kernels.loops.' + name],
    c_args: c_args + flags + inlining,
    include_directories: headers,
    dependencies: libm,
    subdir: 'planewise/_kernels/loops',
    install: true,
  )
endforeach

foreach folder, names : {
  '': ['call', 'codes', 'job', 'machine', 'pad', 'transfer', 'unpool'],
  'pooling': ['pool', 'sweeps'],
}
  foreach name : names
    py.extension_module(
      name,
      folder / name + '.pyx',
      cython_args: cython_args,
      c_args: c_args,
      include_directories: headers,
      dependencies: name in ['job', 'machine'] ? [openmp] : [],
      subdir: 'planewise/_kernels' / folder,
      install: true,
    )
  endforeach
endforeach

py.install_sources(
  '__init__.py',
  'call.pyi',
  'codes.pyi',
  'job.pyi',
  'machine.pyi',
  'pad.pyi',
  'unpool.pyi',
  'loops/__init__.py',
  'pooling/__init__.py',
  'pooling/pool.pyi',
  'pooling/sweeps.pyi',
  subdir: 'planewise/_kernels',
  preserve_path: true,
)

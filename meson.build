project(
  'planewise',
  'c',
  'cython',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>=1.10',
  default_options: ['buildtype=release', 'c_std=gnu11'],
)

py = import('python').find_installation(pure: false)

subdir('pkg/planewise')

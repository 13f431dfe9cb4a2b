configure_file(
  input: '_version.py.in',
  output: '_version.py',
  configuration: {'version': meson.project_version()},
  install: true,
  install_dir: py.get_install_dir() / 'planewise',
  install_tag: 'python-runtime',
)

install_subdir(
  '.',
  install_dir: py.get_install_dir() / 'planewise',
  exclude_directories: ['_kernels', '__pycache__', '_planning/__pycache__', '_planning/pooling/__pycache__'],
  exclude_files: ['meson.build', '_version.py.in'],
  install_tag: 'python-runtime',
)

subdir('_kernels')

# A wheel takes the install tags `runtime` and `python-runtime`, and so neither launcher nor man page.
tables = files('../shim/report/knobs.def', '../shim/report/reasons.def')

custom_target(
  output: 'cgshim.1',
  command: [python, '-B', files('manual.py'), 'man'],
  capture: true,
  depend_files: [
    tables,
    files(
      'cgshim/commands/compare.py',
      'cgshim/commands/demo.py',
      'cgshim/commands/doctor.py',
      'cgshim/commands/knobs.py',
      'cgshim/commands/path.py',
      'cgshim/commands/report.py',
      'cgshim/commands/run.py',
    ),
  ],
  install: true,
  install_dir: get_option('mandir') / 'man1',
  install_tag: 'man',
)

installation = import('python').find_installation(required: false)
if not installation.found()
  warning('Meson cannot inspect its Python, so the cgshim command will not be installed.')
  subdir_done()
endif

places = {
  'version': meson.project_version(),
  'python_dir': get_option('prefix') / installation.get_install_dir(pure: true),
  'library_dir': get_option('prefix') / get_option('libdir'),
  'bin_dir': get_option('prefix') / get_option('bindir'),
}
record = configure_file(input: 'installed.json.in', output: 'installed.json', configuration: places)
installation.install_sources(tables, record, subdir: 'cgshim', pure: true)
# In the package, since where pip puts a wheel's headers depends on how it is run.
installation.install_sources('../include/cgshim.h', subdir: 'cgshim/include', pure: true)

install_subdir(
  'cgshim',
  install_dir: installation.get_install_dir(pure: true),
  exclude_directories: [
    '__pycache__',
    'bisection/__pycache__',
    'commands/__pycache__',
    'report/__pycache__',
    'report/page/__pycache__',
  ],
  install_tag: 'python-runtime',
)

configure_file(
  input: 'launcher.py.in',
  output: 'cgshim',
  configuration: places,
  install_dir: get_option('bindir'),
  install_mode: 'rwxr-xr-x',
  install_tag: 'launcher',
)
